"""What a phase wrote, as the store has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from harp.experiments.runner.phases import Phase
from harp.protocols import Artifact, Result
from harp.protocols.effects import NoteVersion, ProfileVersion
from harp.store.log import Log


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
