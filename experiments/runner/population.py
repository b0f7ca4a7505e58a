"""A population: it plays turns and passes barriers, and writes nothing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import ClassVar, NamedTuple

from harp.agents import barrier
from harp.agents.acts import Acts
from harp.agents.delivery.conversation import Conversation, Script
from harp.agents.delivery.host import Host
from harp.agents.delivery.snapshot import AnswerAsPerson, Snapshot
from harp.agents.delivery.withholding import Withholding
from harp.agents.domains import Domain, load_domain
from harp.agents.pipeline import Pipeline
from harp.agents.stages import BandedProfile, RuleProfile
from harp.agents.turn_graph import play
from harp.agents.visits.hosting import NO_RANKING
from harp.experiments.config import registry
from harp.experiments.config.metrics import measure, own_metrics
from harp.experiments.config.own_code.session import OwnCode, Watch
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_pipeline, own_code
from harp.experiments.datasets.exposures import Exposures
from harp.experiments.datasets.split import Split
from harp.experiments.environments.replay import Environment
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.own_recommender.roster import Roster
from harp.experiments.runner.phases import Phase, plan
from harp.experiments.runner.tally import tally
from harp.graph.edges import Edges
from harp.graph.neighbours import Friends
from harp.graph.world import FRIEND, Bystanders, GraphWorld
from harp.protocols import (
    Address,
    Artifact,
    Case,
    Event,
    InputError,
    ItemProfile,
    Link,
    Mind,
    Outcome,
    Placing,
    Result,
    Stage,
    WarmupRecord,
    keyed_hash,
)
from harp.protocols.address import item_ids
from harp.protocols.base import is_shipped
from harp.protocols.columns import Placings
from harp.protocols.errors import unknown
from harp.protocols.results import Standing
from harp.store.log import Log
from harp.store.packing import Packer

COHORT = 1024
SEATS = 128
"""How many of a cohort's turns are under way at once, where none waits for a model."""


class Built(NamedTuple):
    """What takes long to make and much room to hold, so that a worker shares the driver's."""

    split: Split
    edges: Edges
    domain: Domain


class Population:
    sees_later_changes: ClassVar[bool] = False
    """Whether objects from Python are taken as they are now, and not as they were handed over."""

    def __init__(
        self, environment: Environment, settings: Settings, built: Built | None = None
    ) -> None:
        self.environment, self.settings = environment, settings
        self.code = OwnCode(sees_later_changes=self.sees_later_changes)
        """Whatever calls on the population does so with this in use."""
        with self.code.in_use():
            # All of it is loaded before any has run.
            self._own = {k: registry.find("metrics", n) for k, n in own_code(settings).items()}
            self._assemble(built)
            self.prepare(0)

    def _assemble(self, built: Built | None) -> None:
        environment, settings = self.environment, self.settings
        self.pipeline = make_pipeline(settings)
        self.phases = self._plan()
        self._own_metrics = own_metrics(settings.metrics)
        dataset = environment.dataset
        if built is None:
            domain = load_domain(
                settings.domain or dataset.about.domain, environment.listings.values()
            )
            built = Built(environment.split, Edges(), domain)
            built.edges.add(environment.split.known(), round=0)
        self.built = built
        self.world = GraphWorld(environment.listings, built.domain, settings.seed, built.edges)
        if (exposures := dataset.training_exposures()) is not None:
            self.world.exposures = Exposures(exposures, settings.seed).before
        if (links := dataset.links) is not None:
            ends = (map(Address.user, links[end].tolist()) for end in ("source", "target"))
            self.world.link(map(Link, *ends, repeat(FRIEND), links["weight"].tolist()))
        elif isinstance(self.pipeline.neighbours, Friends):
            raise InputError(
                "transmit.neighbours=friends needs a table of links between users. "
                "Run with --set data.files.links=FILE."
            )
        barrier.join_agents(self.world, self.pipeline)
        self._without = Withholding(settings.without)
        for stranger in self.world.strangers(sorted(self._without.silent)):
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
        self.roster = Roster(environment, self.world, self._pipelines(), settings)
        for each in self.roster.recommenders.values():
            environment.warnings += each.warnings
        self._has_grown = False
        """Whether the graph has, since the recommenders were last prepared."""

    def agents(self, index: int) -> Sequence[Address]:
        """Those who take a turn in a phase."""
        phase = self.phases[index]
        if phase.only is not None or phase.kind not in ("task", "case"):
            return phase.only or ()
        if phase.who == "item":
            self._items = self._items or self.environment.items_met()
            return self._items
        return self.environment.users if phase.who == "user" else self.world.agents(phase.who)

    def waits(self, index: int) -> bool:
        """Whether a phase is one pass with a number of seats, so that no slot for a call idles."""
        settings = self.settings
        has_mind = settings.uses_chat or bool(settings.mind)
        return has_mind and self.phases[index].who == "user" and not settings.cohort

    def passes(self, index: int, agents: Sequence[Address]) -> list[Sequence[Address]]:
        """The agents in cohorts, each of which is one pass through the turn graph."""
        size = self.settings.cohort or (len(agents) or 1 if self.waits(index) else COHORT)
        return [agents[start : start + size] for start in range(0, len(agents), size)]

    def rule_built_phase(self) -> int | None:
        """That in which the items first build their profiles, if they do it by HARP's rules."""
        first = next((at for at, each in enumerate(self.phases) if each.kind != "join"), 0)
        is_by_rule = type(self.pipeline.item) is RuleProfile
        return first if is_by_rule and self.phases[first].name == "build items" else None

    def run_ahead(self, index: int) -> bool:
        """Lets users begin the next phase while items take this one, where that changes nothing.

        An item that is asked before its turn then builds its profile on the spot.
        """
        if self.roster.recommenders:  # they are prepared at the barrier
            return False
        builder, world, later = self.pipeline.item, self.world, self.phases[index + 1 : index + 2]
        if index != self.rule_built_phase() or self.settings.without or later[0].who != "user":
            return False
        assert isinstance(builder, RuleProfile)
        items = set(self.agents(index))

        def build(item: Address) -> ItemProfile | None:
            if item not in items:
                return None
            return builder.assemble(dossier := world.dossier(item), dossier.phrases)

        world.ahead = build
        return True

    async def play(
        self,
        index: int,
        agents: Sequence[Address],
        mind: Mind,
        packer: Packer,
        seats: int | None = None,
    ) -> None:
        """One pass through the turn graph."""
        phase, script = self.phases[index], self._script(index)

        def begin(agent: Address) -> Conversation:
            case = self.environment.case(agent, phase.round) if phase.kind == "case" else None
            conversation = self.conversation(index, agent, mind, case)
            conversation.script = script
            return conversation

        done, at_once = partial(self._pack, packer), seats or self.settings.cohort or SEATS
        await play(map(begin, agents), phase.opening, done, at_once, when_idle=bool(seats))

    def conversation(
        self, index: int, agent: Address, mind: Mind, case: Case | None = None
    ) -> Conversation:
        if index not in self._snapshots:
            round, hops = self.phases[index].round, self.settings.most_hops
            self._snapshots[index] = Snapshot(
                self.world,
                self.pipeline,
                index,
                round,
                hops,
                self._without,
                partial(self.agents, index),
                self._answer_as_person,
            )
        conversation = Conversation(self._snapshots[index], agent, mind, case)
        if agent.is_user:
            conversation.instruction = self.environment.instruction(
                agent, final=bool(case and case.final)
            )
            conversation.persona = self.environment.persona(agent)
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
        if phase.kind == "observe":
            self._lessons.append(partial(self.environment.unranked, phase.round))
            for user in self.environment.users:
                world.recall(user, None, self.environment.target(user, phase.round))
        elif phase.reveals:
            self._lessons.append(lambda: (record_of(r) for r in changes.results if r.target))
            for each in (result for result in changes.results if result.target):
                pick = Address.item(each.ranking[0]) if each.ranking else None
                world.recall(Address.user(each.user), pick, Address.item(each.target))
        if phase.reveals:
            world.join(self.environment.edges(phase.round, changes.results), phase.round)
            self._has_grown = True
        if phase.builds_users and self.settings.bystanders == "rule" and not world.bystanders:
            builder = self.pipeline.user
            rule = (builder if isinstance(builder, BandedProfile) else BandedProfile()).by_rule
            world.profile_bystanders(Bystanders(set(self.environment.users), rule))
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

    def _pipelines(self) -> list[Pipeline]:
        return [self.pipeline]

    def _stages(self) -> list[Stage]:
        return list(self.pipeline.stages().values())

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
        await host.tell(
            self.environment.reveal(conversation.owner, conversation.snapshot.round, ranking)
        )

    def _plan(self) -> list[Phase]:
        environment = self.environment
        *phases, test = plan(self.settings, self.pipeline, environment.dataset.links is not None)
        rounds = enumerate(environment.test_turns(), test.round)
        return [*phases, *(replace(test, round=round, only=users) for round, users in rounds)]

    def _pack(self, packer: Packer, conversation: Conversation) -> None:
        counts = tally(conversation)
        if conversation.case:
            counts["seconds"] = round(conversation.seconds, 4)
            counts["gate_seconds"] = round(conversation.gate_seconds, 5)
        results = [self._result(conversation, conversation.case)] if conversation.case else []
        traced = self._is_traced(conversation.owner)
        unstored = self.world.bystanders.include if self.world.bystanders else None
        turn = conversation.snapshot.phase, conversation.owner, conversation.transcript
        packer.add(*turn, counts, results, traced=traced, unstored=unstored)
        packer.add_events(conversation.snapshot.phase, conversation.owner, conversation.events)

    def _result(self, conversation: Conversation, case: Case) -> Result:
        user, round, world = conversation.owner, conversation.snapshot.round, self.world
        step, candidates = conversation.step, conversation.step.candidates
        placings: Sequence[Placing] = step.ranking.placings if step.ranking else ()
        placed = Placings.of(placings)
        signals = {} if placed is placings else {p.item: p.signals for p in placings if p.signals}
        revealed = step.told.target.id if isinstance(step.told, Outcome) else ""
        targets = (
            [t.id for t in self.environment.targets(user, round)] if case.final else [revealed]
        )
        standings: Sequence[Standing | None] = [None] * len(targets)
        if case.final and not case.candidates:
            standings = self.environment.standings(user, world)
        ranking = item_ids(placed.items)
        return Result(
            user=user.id,
            round=round,
            final=case.final,
            target=targets[0],
            candidates=item_ids(candidates),
            counts=tuple(map(world.count, candidates)),
            ranking=ranking,
            scores=tuple(placed.scores),
            failure="" if step.ranking else step.failure or NO_RANKING,
            history=item_ids(world.interactions(user)) if case.final else (),
            instruction=conversation.instruction,
            signals=tuple(signals.get(item, {}) for item in candidates) if signals else (),
            packed_heard="" if case.final else barrier.heard_in(conversation),
            standing=standings[0],
            others=tuple(zip(targets[1:], standings[1:], strict=True)),
            measured=measure(self._own_metrics, ranking, targets) if case.final else {},
        )

    def _is_traced(self, agent: Address) -> bool:
        share = self.settings.trace_share
        return share == 1 or keyed_hash(self.settings.seed, "trace", agent) < share * 2**64


def record_of(result: Result) -> WarmupRecord:
    return WarmupRecord(
        user=Address.user(result.user),
        round=result.round,
        candidates=tuple(map(Address.item, result.candidates)),
        pick=Address.item(result.ranking[0]) if result.ranking else None,
        target=Address.item(result.target),
        signals=result.signals,
        packed_heard=result.packed_heard,
    )
