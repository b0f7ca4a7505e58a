"""A population whose test is replaced by rounds of offers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

from harp.agents import barrier
from harp.agents.delivery.conversation import Conversation, Exchange
from harp.agents.delivery.host import Host
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.pipeline import Pipeline
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_pipeline
from harp.experiments.environments import fidelity
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.gauge import Gauge
from harp.experiments.environments.measures import Slate
from harp.experiments.environments.users.people import Offered, Response
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.loop_plan import NEW_ITEMS, LoopPlan, is_refit_due
from harp.experiments.runner.own_recommender.recommender import Feedback
from harp.experiments.runner.phases import OFFER, Phase
from harp.experiments.runner.population import Built, Population, record_of
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Address,
    Artifact,
    Case,
    Decision,
    InputError,
    MindFailure,
    Outcome,
    Pitch,
    Ranking,
    Remark,
    Result,
    Skipped,
    Stage,
    Sync,
    WarmupRecord,
)
from harp.protocols.columns import Placings
from harp.protocols.simulated import USER_SLOT


class LoopPopulation(Population):
    def __init__(
        self, environment: ClosedLoop, settings: Settings, built: Built | None = None
    ) -> None:
        self._environment, self._loop = environment, settings.loop
        self._refit_every = settings.loop.refit_every
        super().__init__(environment, settings, built)

    def _assemble(self, built: Built | None) -> None:
        super()._assemble(built)
        environment, settings = self._environment, self.settings
        self._given = self.pipeline.stages()
        self.people = environment.meet(self.world)
        self._gauge = Gauge(environment, self.world, self.people, self._loop.measures)
        self._recorded: dict[Address, dict[str, Any]] = {}
        """What each turn under way will add to its result."""
        for each in (settings, *self.plan.due.values()):
            _check_needs(each, environment)

    def agents(self, index: int) -> Sequence[Address]:
        if self.phases[index].name == NEW_ITEMS:
            return self._listed
        agents, left = super().agents(index), self.people.left
        return [agent for agent in agents if agent not in left] if left else agents

    def artifact(self, index: int, changes: Changes) -> Artifact | None:
        if self.phases[index].name != OFFER:
            return super().artifact(index, changes)
        results, number = list(changes.results), self._number(self.phases[index].round)
        figures, data = self._gauge.read(list(map(self._slate, results)))
        summary: dict[str, Any] = {"round": number, **figures}
        if number == 1:
            agreed = [r.measured["agreed"] for r in results if "agreed" in r.measured]
            read = (len(agreed), fmean(agreed or [0])) if self.people.reads else None
            brief = fidelity.in_brief(self._environment, self.people, read)
            summary |= {"agreement": brief["agreement"], "fidelity": brief}
        return Artifact(summary, data)

    def pass_barrier(self, index: int, changes: Changes) -> None:
        if (phase := self.phases[index]).name == OFFER:
            told = []
            for result in changes.results:
                user = Address.user(result.user)
                slate = list(map(Address.item, result.ranking[: self._loop.slate]))
                taken = Address.item(result.target) if result.target else None
                self.world.exposure.update(slate)
                self.world.pass_over(user, (item for item in slate if item != taken))
                decision = Decision(taken, result.rating, result.left)
                self.people.note(user, self._number(phase.round), decision)
                if self.roster.recommenders:
                    shown, accepted = result.ranking[: self._loop.slate], result.target or None
                    told.append(Feedback(result.user, shown, accepted, result.rating, result.left))
            self.roster.hear(told)
            self.world.recalled.clear()  # a reflection looks back on the last round alone
        self.people.hear(changes.deeds)
        super().pass_barrier(index, changes)

    def prepare(self, index: int) -> None:
        if (phase := self.phases[index]).who == "item" and phase.only:
            self.world.introduce(phase.only)
        if changed := self.plan.due.get(index):
            self._take_over(changed)
        super().prepare(index)

    def _take_over(self, changed: Settings) -> None:
        self._refit_every = changed.loop.refit_every
        self.people.use(changed.loop)
        fresh, kinds = make_pipeline(changed), self.pipeline.agents
        pipeline, given = fresh, fresh.stages()
        for slot, stage in self.pipeline.stages().items():
            if slot in given and given[slot] == self._given[slot]:  # it keeps what it has learned
                pipeline = pipeline.with_stage(slot, stage)
        self._given = given
        self.use(pipeline)
        if pipeline.fit.off:
            self.world.artifact = None
        if pipeline.agents != kinds:
            barrier.join_agents(self.world, pipeline)

    def _pipelines(self) -> list[Pipeline]:
        return [self.pipeline, *map(make_pipeline, self.plan.due.values())]

    def _stages(self) -> list[Stage]:
        return [*super()._stages(), self.people.model]

    def _refits(self, index: int) -> bool:
        number = self._number(self.phases[index].round)
        return number <= 1 or is_refit_due(number, self._refit_every)

    def _plan(self) -> list[Phase]:
        self.plan = LoopPlan(self.settings, self._environment.users, super()._plan()[:-1])
        return self.plan.phases

    def _keep_lesson(self, index: int, changes: Changes) -> None:
        if self.phases[index].name != OFFER:
            super()._keep_lesson(index, changes)
        elif index < self._last_fit:
            cases = list(_cases_in(changes.results, self.settings.candidates, self._loop.slate))
            self._lessons.append(lambda: cases)

    @cached_property
    def _last_fit(self) -> int:
        return max((at for at, phase in enumerate(self.phases) if phase.kind == "fit"), default=0)

    async def _put_and_reveal(self, host: Host) -> None:
        conversation = host.conversation
        if conversation.snapshot.round < self._environment.test_round:
            return await super()._put_and_reveal(host)
        assert conversation.case is not None
        return await host.tell(await self._respond(conversation, await host.put(conversation.case)))

    async def _respond(
        self, conversation: Conversation, ranking: Ranking | None
    ) -> Outcome | Skipped:
        """What the user thinks goes to the store alone. Agents learn only what it does."""
        user, round, world, people = (
            conversation.owner,
            conversation.snapshot.round,
            self.world,
            self.people,
        )
        placed = Placings.of(ranking.placings if ranking else ())
        slate = tuple(placed.items[: self._loop.slate])
        if ranking and len(slate) < self._loop.slate:
            conversation.counted["short" if slate else "empty"] = 1
        mailbox = Mailbox(conversation, ENVIRONMENT, Exchange())

        def about(item: Address) -> tuple[Pitch, str]:
            reason = placed.reasons[slate.index(item)] if item in slate else "A friend liked it."
            return conversation.step.pitches.by(item) or Pitch(
                sender=item, card=world.card(item)
            ), reason

        def is_open(item: Address) -> bool:
            return item not in world.withdrawn and item not in world.interactions(user)

        number, measured = self._number(round), {}
        offered = Offered(slate, about, mailbox, self._environment.character(user))
        recorded = self._recorded[user] = {}
        try:
            response = await people.respond(user, number, round, offered, is_open)
            if number == 1 and people.reads and user in self._environment.split.held_out:
                measured = await fidelity.agreed(self._environment, people, user, mailbox)
        except MindFailure as failure:
            response, recorded["failure"] = Response(Decision()), mailbox.fail(USER_SLOT, failure)
        take, rating, leave = response.decision
        measured["satisfaction"] = float(f"{response.satisfaction:.4f}")
        recorded.update(rating=rating, left=leave, measured=measured)
        said = [f"The user thinks: {response.why}"] * bool(response.why) + [
            "The user leaves."
        ] * leave
        if said:
            mailbox.send(Sync, Remark(text=" ".join(said)), [STORE], [conversation.sent[-1].id])
        mailbox.close()
        if take is None:
            return Skipped(slate=slate)
        return Outcome(
            target=take, rank=slate.index(take) + 1 if take in slate else None, rating=rating
        )

    def _result(self, conversation: Conversation, case: Case) -> Result:
        return (
            super()
            ._result(conversation, case)
            .model_copy(update=self._recorded.pop(conversation.owner, None))
        )

    def _slate(self, result: Result) -> Slate:
        items, liked = result.ranking[: self._loop.slate], result.measured.get("satisfaction", 0.0)
        return Slate(result.user, items, result.target or None, result.rating, liked, result.left)

    def _number(self, round: int) -> int:
        return round - self._environment.test_round + 1


def _cases_in(results: Iterable[Result], size: int, slate: int) -> Iterator[WarmupRecord]:
    """Each item that was taken from a slate, among as many others as a warm-up case has."""
    for result in results:
        if result.target in result.ranking[:slate] and len(result.ranking) >= size:
            kept = {result.target, *[i for i in result.ranking if i != result.target][: size - 1]}
            places = [at for at, item in enumerate(result.candidates) if item in kept]
            candidates = tuple(result.candidates[at] for at in places)
            signals = tuple(result.signals[at] for at in places) if result.signals else ()
            yield record_of(
                result.model_copy(update={"candidates": candidates, "signals": signals})
            )


def _check_needs(settings: Settings, environment: ClosedLoop) -> None:
    dataset = environment.dataset
    if settings.loop.user["use"] == "truth" and dataset.truth is None:
        raise InputError("loop.user=truth needs known tastes, which only `synthetic` has.")
    if settings.agents.get("user", {}).get("use") == "word-of-mouth" and dataset.links is None:
        raise InputError(
            "agents.user=word-of-mouth needs a table of links between users. "
            "Run with --set data.files.links=FILE."
        )
