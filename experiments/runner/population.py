"""A population in memory: it plays turns and passes barriers, and knows nothing of a store."""

import time
from collections.abc import Sequence
from functools import partial

from harp.agents.domains import load_domain
from harp.agents.mailbox import Mailbox
from harp.agents.pipeline import Pipeline, blame, expect
from harp.agents.speakers import Speakers
from harp.agents.turn import TurnContext, play
from harp.agents.user import UserAgent, carrying
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_pipeline
from harp.experiments.environments.replay import Environment
from harp.experiments.runner.barrier import Changes, merge_notes
from harp.experiments.runner.phases import Phase, plan
from harp.experiments.runner.tally import tally
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Artifact,
    Case,
    Enquiry,
    Failure,
    Message,
    Mind,
    Outcome,
    Ranking,
    Result,
    WarmupRecord,
    keyed_hash,
)
from harp.store.packing import Packer

ITEMS_IN_A_PASS = 64


class Population:
    def __init__(self, environment: Environment, settings: Settings) -> None:
        self.environment = environment
        self.settings = settings
        self.pipeline = make_pipeline(settings)
        self.phases = self._plan()
        dataset = environment.dataset
        domain = load_domain(settings.domain or dataset.about.domain, dataset.items.values())
        self.world = GraphWorld(dataset.items, domain, settings.seed)
        self.world.join(environment.split.known(), round=0)
        self.speakers = Speakers(self.world, self.pipeline)
        self._items: list[Address] | None = None

    def agents(self, index: int) -> Sequence[Address]:
        """Those who take a turn in a phase."""
        kind, only = self.phases[index].kind, self.phases[index].only
        if only is not None:
            return only
        if kind == "items":
            self._items = self._items or self.environment.items_met()
            return self._items
        return self.environment.users if kind in ("task", "case") else ()

    def passes(self, index: int, agents: Sequence[Address]) -> list[Sequence[Address]]:
        """The agents, grouped by pass through the turn graph."""
        size = ITEMS_IN_A_PASS if self.phases[index].kind == "items" else 1
        return [agents[start : start + size] for start in range(0, len(agents), size)]

    async def play(self, index: int, agents: Sequence[Address], mind: Mind, packer: Packer) -> None:
        """One pass through the turn graph."""
        if self.phases[index].kind == "items":
            for item, messages in (await self.build_items(index, agents, mind)).items():
                packer.add(item, messages, tally(messages), traced=self._is_traced(item))
        else:
            await self._play_user(index, agents[0], mind, packer)

    async def build_items(
        self, index: int, items: Sequence[Address], mind: Mind
    ) -> dict[Address, list[Message]]:
        mailboxes = [Mailbox(item, index, self.phases[index].round, mind) for item in items]
        said: dict[Address, list[Message]] = {item: [] for item in items}
        for message in await play(TurnContext(self.world, self.speakers, items=mailboxes)):
            said[message.sender].append(message)
        return said

    def user_agent(self, index: int, user: Address, mind: Mind, *, final: bool) -> UserAgent:
        round = self.phases[index].round
        return UserAgent(
            me=self.world.user(user),
            seed=self.settings.seed,
            round=round,
            final=final,
            instruction=self.environment.instruction(user, final=final),
            persona=self.environment.persona(user),
            artifact=self.world.artifact,
            mailbox=Mailbox(user, index, round, mind),
            pipeline=self.pipeline,
            _speakers=self.speakers,
        )

    def artifact(self, index: int, changes: Changes) -> Artifact | None:
        """What a phase leaves for the whole population, once its turns are played."""
        if self.phases[index].kind != "fit":
            return None
        records = [
            record for user in sorted(self.world.records) for record in self.world.records[user]
        ]
        with blame("sync.fit", self.pipeline.fit, "the population"):
            return expect(self.pipeline.fit.fit(self.world, records), Artifact)

    def pass_barrier(self, index: int, changes: Changes) -> list[tuple[Address, str]]:
        """Publishes what a phase wrote. Returns the (agent, message) of each note evicted."""
        phase, world = self.phases[index], self.world
        memories, evicted = merge_notes(world, changes.notes, self.settings.memory_notes)
        observed = phase.kind == "observe"
        taken = (_record(result) for result in changes.results if result.target)
        records = self.environment.unranked(phase.round) if observed else taken
        world.publish({each.agent: each.profile for each in changes.profiles}, memories, records)
        if phase.reveals:
            world.join(self.environment.edges(phase.round, changes.results), phase.round)
        if phase.kind == "fit":
            world.artifact = changes.artifact
        self.speakers = Speakers(world, self.pipeline)
        return evicted

    def use(self, pipeline: Pipeline) -> None:
        """Puts other stages in the slots, from the next turn on."""
        self.pipeline, self.speakers = pipeline, Speakers(self.world, pipeline)

    def _plan(self) -> list[Phase]:
        return plan(self.settings, self.pipeline)

    async def _play_user(self, index: int, user: Address, mind: Mind, packer: Packer) -> None:
        phase, started = self.phases[index], time.perf_counter()
        case = self.environment.case(user, phase.round) if phase.kind == "case" else None
        agent = self.user_agent(index, user, mind, final=bool(case and case.final))
        reveal = partial(self.environment.reveal, user, phase.round) if phase.reveals else None
        messages = await play(
            TurnContext(self.world, self.speakers, agent, case, reveal, phase.task)
        )
        counts: dict[str, float] = {**tally(messages)}
        if case:
            counts["seconds"] = round(time.perf_counter() - started, 4)
            counts["gate_seconds"] = round(agent.gate_seconds, 5)
        result = self._result(agent, case, messages) if case else None
        packer.add(user, messages, counts, result, traced=self._is_traced(user))

    def _result(self, agent: UserAgent, case: Case, messages: Sequence[Message]) -> Result:
        user, world = agent.me.address, self.world
        candidates = next(iter(carrying(Enquiry, messages).values())).candidates
        rankings = list(carrying(Ranking, messages).values())
        placings = rankings[-1].placings if rankings else ()
        signals = {placing.item: placing.signals for placing in placings if placing.signals}
        failures = [f"{each.slot}: {each.cause}" for each in carrying(Failure, messages).values()]
        revealed = [outcome.target for outcome in carrying(Outcome, messages).values()]
        targets = [self.environment.target(user, agent.round)] if case.final else revealed
        whole_catalogue = case.final and not case.candidates
        return Result(
            user=user.id,
            round=agent.round,
            final=case.final,
            target=targets[0].id if targets else "",
            candidates=tuple(item.id for item in candidates),
            counts=tuple(map(world.count, candidates)),
            ranking=tuple(placing.item.id for placing in placings),
            scores=tuple(placing.score for placing in placings),
            failure="" if rankings else failures[0],
            history=tuple(item.id for item in world.graph.neighbors(user)) if case.final else (),
            instruction=agent.instruction,
            signals=tuple(signals.get(item, {}) for item in candidates) if signals else (),
            standing=self.environment.standing(user, world) if whole_catalogue else None,
        )

    def _is_traced(self, agent: Address) -> bool:
        share = self.settings.trace_share
        return share == 1 or keyed_hash(self.settings.seed, "trace", agent) < share * 2**64


def _record(result: Result) -> WarmupRecord:
    return WarmupRecord(
        user=Address.user(result.user),
        round=result.round,
        candidates=tuple(map(Address.item, result.candidates)),
        pick=Address.item(result.ranking[0]) if result.ranking else None,
        target=Address.item(result.target),
        signals=result.signals,
    )
