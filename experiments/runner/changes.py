"""What a phase wrote, as the store has it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from harp.experiments.runner.phases import OFFER, Phase
from harp.graph.states import Memories, Profiles, Source
from harp.graph.world import GraphWorld
from harp.protocols import Address, Artifact, Cue, Event, Result, SentAct
from harp.store.log import Log

MOST_HELD = 20_000
"""More results than this are read again each time that they are needed."""


@dataclass(frozen=True)
class Changes:
    states: Source | None
    built: Sequence[Address]
    """Those with a new profile."""
    written: Sequence[Address]
    """Those with a new note."""
    results: Iterable[Result]
    artifact: Artifact | None
    profiles: Profiles = field(default_factory=dict)
    memories: Memories = field(default_factory=dict)
    """With `profiles`, what stands in for `states` on a machine that cannot reach the store."""
    deeds: Sequence[SentAct] = ()
    events: Sequence[Event] = ()
    """Of its turns."""

    @classmethod
    def read(cls, log: Log, index: int, phase: Phase, seed: int) -> Self:
        """From the store, so that a live run and a resumed one pass a barrier the same way."""
        states, results = log.states(index + 1, seed), _Results(log, phase.round)
        held: Iterable[Result] = results if phase.name == OFFER else ()
        if phase.reveals:
            held = results if log.turn_count(index) > MOST_HELD else list(results)
        deeds = log.deeds(index) if isinstance(phase.opening, Cue) else ()
        artifact, events = log.artifact(index + 1), log.turn_events(index)
        return cls(states, *states.changed(), held, artifact, deeds=deeds, events=events)

    def portable(self) -> Self:
        assert self.states is not None
        profiles, memories = self.states.profiles(self.built), self.states.memories(self.written)
        results = list(self.results)
        return replace(self, states=None, results=results, profiles=profiles, memories=memories)

    def apply(self, world: GraphWorld) -> None:
        if self.states is None:
            world.publish(self.profiles, self.memories)
        elif self.built or self.written:
            world.read_from(self.states, self.built, self.written)


@dataclass(frozen=True)
class _Results:
    log: Log
    round: int

    def __iter__(self) -> Iterator[Result]:
        return self.log.results(round=self.round, final=False)
