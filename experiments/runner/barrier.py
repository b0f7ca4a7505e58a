"""What a phase wrote, and how it becomes each agent's next version."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from harp.experiments.runner.phases import Phase
from harp.graph.world import GraphWorld
from harp.protocols import Address, Artifact, Note, Result, keyed_hash
from harp.store.log import Log, NoteVersion, ProfileVersion


@dataclass(frozen=True)
class Changes:
    profiles: Sequence[ProfileVersion]
    notes: Sequence[NoteVersion]
    results: Sequence[Result]
    artifact: Artifact | None

    @classmethod
    def read(cls, log: Log, index: int, phase: Phase) -> Self:
        """From the store, so that a live run and a resumed one pass a barrier the same way."""
        return cls(
            log.profiles_of_version(index + 1),
            log.notes_of_version(index + 1),
            list(log.results(round=phase.round, final=False)) if phase.reveals else [],
            log.artifact(index + 1),
        )


def merge_notes(
    world: GraphWorld, written: Sequence[NoteVersion], capacity: int
) -> tuple[dict[Address, tuple[Note, ...]], list[tuple[Address, str]]]:
    """The new memories, oldest note first, and the (agent, message) of each note evicted.

    Notes of one phase are ordered by keyed hash. An agent's own come last, so they go last.
    """

    def place(each: NoteVersion) -> tuple[Address, bool, int, int]:
        author, position = each.note.author, int(each.note.message.rpartition("/")[2])
        shuffled = keyed_hash(world.seed, "notes", each.agent, author, each.note.round)
        return each.agent, author == each.agent, shuffled, position

    memories, evicted = {}, []
    for agent, group in groupby(sorted(written, key=place), lambda each: each.agent):
        news = list(group)
        notes = (*world.memory(agent), *(each.note for each in news))
        room = min(capacity, len(news)) if any(each.replaces for each in news) else capacity
        memories[agent] = notes[-room:]
        evicted += [(agent, note.message) for note in notes[:-room]]
    return memories, evicted
