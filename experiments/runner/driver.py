"""Takes a run through its phases. It alone writes to the store."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from harp.agents import barrier
from harp.agents.delivery.idle import WAVE
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.steps import reporting_steps
from harp.experiments.gateway.usage import Usage
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.executors.local import Executor
from harp.experiments.runner.head_start import give_head_start
from harp.experiments.runner.kept_state import KeptState, note_state
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Progress, Watcher
from harp.experiments.runner.rehearsal import Rehearsal
from harp.graph.threads import one_blas_thread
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

    rehearsal: Rehearsal | None = None
    in_order: bool = False
    """Whether this process alone plays every turn, from the first. Hidden state is then safe."""
    _keeps_state: bool = False

    async def drive(self) -> None:
        """Passes again the barriers already passed, then plays whatever is left."""
        population, log = self.population, self.store.log(self.record.id)
        for index in range(len(population.phases)):
            if index < self.record.phases_done:
                changes = await self._go_over(index, log)
            else:
                changes = await self._go_on(index, log)
            population.pass_barrier(index, changes)

    async def check(self) -> None:
        """Goes over what is stored, and plays nothing new."""
        population, log = self.population, self.store.log(self.record.id)
        for index in range(self.record.phases_done):
            population.pass_barrier(index, await self._go_over(index, log))
        if self.record.phases_done < len(population.phases):
            await self._rehearse(self.record.phases_done)

    async def _go_over(self, index: int, log: Log) -> Changes:
        await self._rehearse(index)
        changes, rehearsal = self.population.changes(log, index), self.rehearsal
        if not (rehearsal and rehearsal.redoes_barrier(index)):
            return changes
        artifact = self.population.artifact(index, changes)
        if not rehearsal.agrees(index, changes.artifact, artifact):
            raise rehearsal.refusal(index)
        return replace(changes, artifact=artifact)

    async def _go_on(self, index: int, log: Log) -> Changes:
        population = self.population
        if index == self.record.phases_done:
            await self._rehearse(index)
        with self._watching_state(index):
            if self.waits and self._may_run_ahead(index, log):
                await self._play_ahead(index, log)
            else:
                await self._play(index, log)
            changes = population.changes(log, index)
            events = population.conclude(index, changes)
            with reporting_steps(partial(self._report, index)):
                changes = replace(changes, artifact=population.artifact(index, changes))
        evicted = self._evicted(index, log) if changes.written else []
        self.store.journal(self.record.id).publish(index, evicted, changes.artifact, *events)
        return changes

    async def _rehearse(self, index: int) -> None:
        if self.rehearsal and self.rehearsal.covers(index):
            with self._watching_state(index), one_blas_thread():
                agrees = await self.rehearsal.play(index, self.executor)
            if not agrees:
                raise self.rehearsal.refusal(index)

    @contextmanager
    def _watching_state(self, index: int) -> Iterator[None]:
        """Notes in the run's facts that its code keeps state, before any barrier rests on that."""
        if self._keeps_state or self.population.phases[index].kind == "observe":
            yield
            return
        watch = self.population.watch()
        yield
        if changed := watch.changed():
            if not self.in_order:
                raise KeptState(changed)
            note_state(self.store, self.record, changed)
            self._keeps_state = True

    def _may_run_ahead(self, index: int, log: Log) -> bool:
        """Not where every turn is stored already: a profile is quicker read than built again."""
        has_turns_left = log.turn_count(index) < self.record.phases[index].turns
        return has_turns_left and give_head_start(self.population, index)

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
        left = [agent for agent in agents if agent not in staged]
        with one_blas_thread():
            await self.executor.play(index, left, deliver)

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
