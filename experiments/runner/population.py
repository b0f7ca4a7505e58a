"""A population: it plays turns and passes barriers, and writes nothing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from harp.agents import barrier
from harp.agents.acts import Acts
from harp.agents.delivery.conversation import Conversation, Script
from harp.agents.delivery.host import Host
from harp.agents.delivery.snapshot import AnswerAsPerson, Snapshot
from harp.agents.delivery.withholding import Withholding
from harp.agents.pipeline import Pipeline
from harp.agents.stages import BandedProfile
from harp.agents.turn_graph import play
from harp.experiments.config import registry
from harp.experiments.config.own_code.session import OwnCode, Watch
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_pipeline, own_code
from harp.experiments.config.wording import round_name
from harp.experiments.environments.replay import Replay
from harp.experiments.runner.assembly import Built, build, first_world
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.own_recommender.roster import Roster
from harp.experiments.runner.phases import Phase, plan
from harp.experiments.runner.results import Recorder, record_of
from harp.experiments.runner.tally import tally
from harp.graph.world import Bystanders
from harp.protocols import (
    Address,
    Artifact,
    Case,
    Event,
    Mind,
    Result,
    Stage,
    WarmupRecord,
    keyed_hash,
)
from harp.protocols.base import is_shipped
from harp.protocols.errors import unknown
from harp.store.log import Log
from harp.store.packing import Packer

COHORT = 1024
CONCURRENCY = 256
"""How many of a cohort's turns are under way at once, where none waits for a model."""


class Population:
    sees_later_changes: ClassVar[bool] = False
    """Whether objects from Python are taken as they are now, and not as they were handed over."""

    def __init__(self, data: Replay, settings: Settings, built: Built | None = None) -> None:
        self.data, self.settings = data, settings
        self.code = OwnCode(sees_later_changes=self.sees_later_changes)
        """Whatever calls on the population does so with this in use."""
        with self.code.in_use():
            # All of it is loaded before any has run.
            self._own = {k: registry.find("metrics", n) for k, n in own_code(settings).items()}
            self._assemble(built)
            self.prepare(0)

    def _assemble(self, built: Built | None) -> None:
        data, settings = self.data, self.settings
        self.pipeline = self._first_pipeline()
        self.phases = self._plan()
        self.built = built or build(data, settings)
        self.world = first_world(data, self.built, self.pipeline, settings.seed)
        self._recorder = Recorder(data, settings.metrics)
        self._without = Withholding(settings.without)
        for stranger in self.world.strangers(sorted(self._without.silent)):
            if not self._may_join(stranger):
                known = self.world.agents(stranger.kind)
                raise unknown("agent", stranger, known, "Name one as KIND:ID, such as item:7.")
        self._snapshots: dict[int, Snapshot] = {}
        self._items: list[Address] | None = None
        self.acts = Acts(self.world)
        self._answer_as_person: AnswerAsPerson | None = None
        self._before: list[Event] = []
        """What happened before the turns of the phase under way."""
        self._concluded: tuple[int, list[Event]] = -1, []
        self._lessons: list[Callable[[], Iterable[WarmupRecord]]] = []
        """For each round whose outcomes were revealed, a way to read its cases."""
        self.roster = Roster(data, self.world, self._pipelines(), settings)
        for each in self.roster.recommenders.values():
            data.warnings += each.warnings
        self._has_grown = False
        """Whether the graph has, since the recommenders were last prepared."""

    def agents(self, index: int) -> Sequence[Address]:
        """Those who take a turn in a phase."""
        phase = self.phases[index]
        if phase.only is not None or phase.kind not in ("task", "case"):
            return phase.only or ()
        if phase.who == "item":
            self._items = self._items or self.data.items_met()
            return self._items
        return self.data.users if phase.who == "user" else self.world.agents(phase.who)

    def waits(self, index: int) -> bool:
        """Whether a phase is one pass, in which a turn that ends makes room for the next."""
        settings = self.settings
        has_mind = settings.uses_chat or bool(settings.mind)
        return has_mind and self.phases[index].who == "user" and not settings.cohort

    def passes(self, index: int, agents: Sequence[Address]) -> list[Sequence[Address]]:
        """The agents in cohorts, each of which is one pass through the turn graph."""
        size = self.settings.cohort or (len(agents) or 1 if self.waits(index) else COHORT)
        return [agents[start : start + size] for start in range(0, len(agents), size)]

    async def play(
        self,
        index: int,
        agents: Sequence[Address],
        mind: Mind,
        packer: Packer,
        calls_at_once: int | None = None,
    ) -> None:
        """One pass through the turn graph. `calls_at_once` is for turns that wait for a model."""
        phase, script = self.phases[index], self._script(index)

        def begin(agent: Address) -> Conversation:
            case = self.data.case(agent, phase.round) if phase.kind == "case" else None
            conversation = self.conversation(index, agent, mind, case)
            conversation.script = script
            return conversation

        at_once = calls_at_once or self.settings.cohort or CONCURRENCY
        done = partial(self._pack, packer)
        await play(map(begin, agents), phase.opening, done, at_once, when_idle=bool(calls_at_once))

    def conversation(
        self, index: int, agent: Address, mind: Mind, case: Case | None = None
    ) -> Conversation:
        if index not in self._snapshots:
            round, hops = self.phases[index].round, self.settings.most_hops
            is_loop = bool(self.settings.loop.rounds)
            self._snapshots[index] = Snapshot(
                self.world,
                self.pipeline,
                index,
                round,
                round_name(round, self.settings.warmup_rounds, is_loop=is_loop),
                hops,
                self._without,
                partial(self.agents, index),
                self._answer_as_person,
            )
        conversation = Conversation(self._snapshots[index], agent, mind, case)
        if agent.is_user:
            conversation.instruction = self.data.instruction(agent, final=bool(case and case.final))
            conversation.persona = self.data.persona(agent)
        return conversation

    def artifact(self, index: int, changes: Changes) -> Artifact | None:
        """What a phase leaves for the whole population, once its turns are played."""
        phase = self.phases[index]
        if phase.kind == "join":
            return barrier.census(self.world, self.pipeline)
        if phase.kind != "fit":
            return None
        records = (record for lesson in self._lessons for record in lesson())
        return barrier.fit(self.world, self.pipeline, phase.slot, records)

    def changes(self, log: Log, index: int) -> Changes:
        return Changes.read(log, index, self.phases[index], self.settings.seed)

    def conclude(self, index: int, changes: Changes) -> tuple[list[Event], list[Event]]:
        """Settles a phase's acts, once. It gives what happened before its turns, and after."""
        if self._concluded[0] != index:
            self._concluded = index, self._settle(index, changes)
        return self._before, self._concluded[1]

    def pass_barrier(self, index: int, changes: Changes) -> None:
        """Makes what a phase wrote readable."""
        phase, world = self.phases[index], self.world
        changes.apply(world)
        world.ahead = None
        self.conclude(index, changes)
        self._has_grown |= self.acts.commit(phase.round)
        if phase.reveals:
            self._reveal(phase, changes)
        if phase.builds_users and self.settings.bystanders == "rule" and not world.bystanders:
            builder = self.pipeline.user
            rule = (builder if isinstance(builder, BandedProfile) else BandedProfile()).by_rule
            world.profile_bystanders(Bystanders(set(self.data.users), rule))
        if phase.kind == "fit" and changes.artifact:
            self.use(barrier.adopt(world, self.pipeline, phase.slot, changes.artifact))
        self._snapshots = {}
        if index + 1 < len(self.phases):
            self.prepare(index + 1)

    def prepare(self, index: int) -> None:
        """Does what is due before a phase."""
        if self.phases[index].kind == "case":
            self.roster.prepare(self.pipeline, refit=self._has_grown and self._refits(index))
            self._has_grown = False

    def watch(self) -> Watch:
        """For state that the user's code keeps from now on, in any way of its own."""
        code = [each for key, each in self._own.items() if key != "mind"]
        models = [each.model for each in self.roster.recommenders.values() if each.table is None]
        stages = [each for each in self._stages() if not is_shipped(each)]
        return Watch([*filter(callable, code), *models, *stages])

    def first_round_from(self, index: int) -> int:
        """That of the first rankings in or after a phase."""
        played = [phase.round for phase in self.phases[:index] if phase.kind == "case"]
        return max(played, default=0) + 1

    def use(self, pipeline: Pipeline) -> None:
        """Puts other stages in the slots, from the next turn on."""
        self.pipeline, self._snapshots = pipeline, {}

    def _first_pipeline(self) -> Pipeline:
        return make_pipeline(self.settings)

    def _pipelines(self) -> list[Pipeline]:
        return [self.pipeline]

    def _may_join(self, agent: Address) -> bool:
        """As an account that some agent opens, or as one of a kind that an intervention adds."""
        kinds = {kind for pipeline in self._pipelines() for kind in pipeline.agents}
        if agent.is_user:
            return bool(kinds - {"user", "item"})
        return agent.kind in kinds - self.pipeline.agents.keys()

    def _stages(self) -> list[Stage]:
        return list(self.pipeline.stages().values())

    def _reveal(self, phase: Phase, changes: Changes) -> None:
        """A warm-up's targets join the graph, and the cases that users and fitters look back on."""
        data, world = self.data, self.world
        if phase.kind == "observe":
            self._lessons.append(partial(data.unranked, phase.round))
            for user in data.users:
                world.recall(user, None, data.target(user, phase.round))
        else:
            self._lessons.append(lambda: (record_of(r) for r in changes.results if r.target))
            for each in (result for result in changes.results if result.target):
                pick = Address.item(each.ranking[0]) if each.ranking else None
                world.recall(Address.user(each.user), pick, Address.item(each.target))
        world.join(data.edges(phase.round, changes.results), phase.round)
        self._has_grown = True

    def _refits(self, index: int) -> bool:
        return True

    def _settle(self, index: int, changes: Changes) -> list[Event]:
        return self.acts.settle(changes.deeds)

    def _script(self, index: int) -> Script | None:
        return self._put_and_reveal if self.phases[index].reveals else None

    async def _put_and_reveal(self, host: Host) -> None:
        conversation = host.conversation
        assert conversation.case is not None
        ranking = await host.put(conversation.case)
        await host.tell(self.data.reveal(conversation.owner, conversation.snapshot.round, ranking))

    def _plan(self) -> list[Phase]:
        *phases, test = plan(self.settings, self.pipeline, self.data.dataset.links is not None)
        rounds = enumerate(self.data.test_turns(), test.round)
        return [*phases, *(replace(test, round=round, only=users) for round, users in rounds)]

    def _pack(self, packer: Packer, conversation: Conversation) -> None:
        counts = tally(conversation)
        if conversation.case:
            counts["seconds"] = round(conversation.seconds, 4)
            counts["gate_seconds"] = round(conversation.gate_seconds, 5)
        results = [self._result(conversation)] if conversation.case else []
        traced = self._is_traced(conversation.owner)
        unstored = self.world.bystanders.include if self.world.bystanders else None
        turn = conversation.snapshot.phase, conversation.owner, conversation.transcript
        packer.add(*turn, counts, results, traced=traced, unstored=unstored)
        packer.add_events(conversation.snapshot.phase, conversation.owner, conversation.events)

    def _result(self, conversation: Conversation) -> Result:
        return self._recorder.result(conversation)

    def _is_traced(self, agent: Address) -> bool:
        share = self.settings.trace_share
        return share == 1 or keyed_hash(self.settings.seed, "trace", agent) < share * 2**64
