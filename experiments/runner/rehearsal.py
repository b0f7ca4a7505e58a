"""Plays stored turns again, to bring a user's code to where it was and to see that it agrees."""

from collections.abc import Sequence
from dataclasses import dataclass

from harp.experiments.results.summary import HOW_TO_KEEP_STATE
from harp.experiments.runner.executors.local import Executor
from harp.experiments.runner.phases import OFFER
from harp.experiments.runner.population import Population
from harp.protocols import Address, Artifact, InputError
from harp.protocols.base import is_shipped
from harp.store.log import Log
from harp.store.packing import Batch
from harp.store.runs import RunRecord

SAMPLE = 200
"""How many turns of a ranking run's phase are enough to see that the code is what it was."""


class Diverged(InputError):
    """The user's code no longer does what it did in a stored run."""


@dataclass
class Rehearsal:
    """Nothing that it plays is stored."""

    population: Population
    record: RunRecord
    log: Log
    is_whole: bool
    """Every stored turn is played. Otherwise it is a sample of the latest rankings."""
    in_order: bool
    """The code keeps state, so not even a turn that failed can be left out."""

    def covers(self, index: int) -> bool:
        return self.is_whole or index in self._sampled()

    async def play(self, index: int, executor: Executor) -> bool:
        """Whether all was as stored."""
        stored, failed = set(self.log.agents(index)), self.log.failing(index)
        agents = [each for each in self.population.agents(index) if each in stored]
        played = agents if self.in_order else [each for each in agents if each not in failed]
        # In a loop all must be played, or state that nobody saw would be restored for only some.
        if not (self.is_whole or self.population.settings.loop.rounds):
            played = played[:SAMPLE]
        if not played:
            return True
        then = self.log.outcomes(index, self._round(index))
        now = await _outcomes(executor, index, played)
        return now == then if len(played) == len(stored) else now <= then

    def redoes_barrier(self, index: int) -> bool:
        """Whether the user's code has a part in what the phase leaves for the whole population."""
        phase, pipeline = self.population.phases[index], self.population.pipeline
        fitter = pipeline.learners[phase.slot] if phase.slot else pipeline.fit
        is_own_fit = phase.kind == "fit" and not is_shipped(fitter)
        return self.is_whole and (phase.name == OFFER or is_own_fit)

    def agrees(self, index: int, then: Artifact | None, now: Artifact | None) -> bool:
        """A round's measures must. A fitted model shows in the rankings that follow."""
        is_round = self.population.phases[index].name == OFFER
        return not (is_round and then and now) or then.summary.items() <= now.summary.items()

    def refusal(self, index: int) -> Diverged:
        phase = self.population.phases[index]
        number = phase.round - self.population.settings.warmup_rounds
        where = f"round {number}" if phase.name == OFFER else f"the phase {phase.name!r}"
        return Diverged(
            f"Your code no longer gives what it gave in {where} of this run, so the run cannot be "
            "carried on with it. It reads something that has changed, draws numbers that the seed "
            f"does not decide, or keeps state where HARP cannot see it. {HOW_TO_KEEP_STATE} "
            "Otherwise start a new run: model calls that are the same come from the cache."
        )

    def _sampled(self) -> list[int]:
        """The last phase of rankings that was finished, and the one that was under way."""
        done, phases = self.record.phases_done, self.population.phases
        ranked = [at for at, phase in enumerate(phases[: done + 1]) if phase.kind == "case"]
        return ranked[-2:] if done in ranked else ranked[-1:]

    def _round(self, index: int) -> int | None:
        phase = self.population.phases[index]
        return phase.round if phase.kind == "case" else None


async def _outcomes(executor: Executor, index: int, agents: Sequence[Address]) -> set[int]:
    found: set[int] = set()

    def note(batch: Batch) -> None:
        found.update(batch.outcomes())

    await executor.play(index, agents, note)
    return found
