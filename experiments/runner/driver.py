"""Takes a run through its phases. It alone writes to the store."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from harp.agents import barrier
from harp.agents.delivery.lulls import WAVE
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.steps import reporting_steps
from harp.experiments.gateway.usage import Usage
from harp.experiments.runner.executors.local import Executor
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Progress, Watcher
from harp.protocols import Address
from harp.store import Store
from harp.store.log import Log
from harp.store.packing import Batch, Packer
from harp.store.runs import RunRecord


def replay(population: Population, log: Log) -> None:
    """Takes a new population through every barrier of a finished run."""
    for index in range(len(population.phases)):
        population.pass_barrier(index, population.changes(log, index))


@dataclass
class Driver:
    store: Store
    record: RunRecord
    population: Population
    executor: Executor
    watch: Watcher | None = None
    usage: Callable[[], Usage] | None = None
    waits: bool = False
    """Whether this process plays every turn, and will idle while a model answers."""

    async def drive(self) -> None:
        """Replays the barriers already passed, then plays whatever is left."""
        population, log = self.population, self.store.log(self.record.id)
        for index in range(len(population.phases)):
            is_new = index >= self.record.phases_done
            if is_new and self.waits and self._may_run_ahead(index, log):
                await self._play_ahead(index, log)
            elif is_new:
                await self._play(index, log)
            changes = population.changes(log, index)
            if is_new:
                with reporting_steps(partial(self._report, index)):
                    changes = replace(changes, artifact=population.artifact(index, changes))
                evicted = self._evicted(index, log) if changes.written else []
                self.store.journal(self.record.id).publish(index, evicted, changes.artifact)
            population.pass_barrier(index, changes)

    def _may_run_ahead(self, index: int, log: Log) -> bool:
        """Not where every turn is stored already: a profile is quicker read than built again."""
        has_turns_left = log.turn_count(index) < self.record.phases[index].turns
        return has_turns_left and self.population.run_ahead(index)

    def _evicted(self, index: int, log: Log) -> list[tuple[Address, str]]:
        seed, room = self.population.settings.seed, self.population.settings.memory_notes
        crowded = log.states(index + 1, seed).crowded(room)
        gone = (each for notes in crowded for each in barrier.overflow(notes, seed, room))
        return [(each.agent, each.note.message) for each in gone]

    async def _play(self, index: int, log: Log) -> None:
        agents, staged = self.population.agents(index), set[str](log.agents(index))
        journal = self.store.journal(self.record.id)

        def deliver(batch: Batch) -> None:
            journal.stage(batch)
            staged.update(batch.agents())
            self._report(index, len(staged), len(agents))

        deliver(Batch())
        await self.executor.play(index, [agent for agent in agents if agent not in staged], deliver)

    async def _play_ahead(self, index: int, log: Log) -> None:
        """Items take their turns in the idle moments of the next phase."""
        staged, journal = set(log.agents(index)), self.store.journal(self.record.id)
        left, packer = [a for a in self.population.agents(index) if a not in staged], Packer()

        async def items() -> None:
            for cohort in self.population.passes(index, left):
                await self.population.play(index, cohort, EmbeddedMind(), packer, WAVE)
                journal.stage(packer.take())

        users = asyncio.ensure_future(self._play(index + 1, log))
        try:
            await items()  # even if the users stop, since their messages refer to the profiles
        except BaseException:
            users.cancel()
            await asyncio.gather(users, return_exceptions=True)
            raise
        await users

    def _report(self, index: int, done: int, total: int) -> None:
        if self.watch:
            name, usage = self.record.phases[index].name, self.usage() if self.usage else None
            later = sum(phase.turns for phase in self.record.phases[index + 1 :])
            self.watch(Progress(self.record.name, index, name, done, total, later, usage))
