"""A population whose test is replaced by rounds of visits, under an environment's rules."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from statistics import fmean
from typing import Any

from harp.agents import barrier, tasks
from harp.agents.delivery.conversation import Conversation, Script
from harp.agents.delivery.host import Host
from harp.agents.pipeline import Pipeline
from harp.agents.visits import hosting
from harp.agents.visits.loop import Loop
from harp.experiments.config.metrics import label
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_environment, make_pipeline
from harp.experiments.environments import fidelity
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.measures import satisfaction, slates_of
from harp.experiments.environments.round_measures import RoundMeasures
from harp.experiments.environments.users.recorded import unrecorded
from harp.experiments.environments.watching import Watching
from harp.experiments.runner.assembly import Built
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.interventions import check_interventions, check_later_agents, intervene
from harp.experiments.runner.loop_plan import NEW_ITEMS, SALES, LoopPlan, is_refit_due
from harp.experiments.runner.own_recommender.recommender import Feedback
from harp.experiments.runner.phases import OFFER, Phase
from harp.experiments.runner.population import Population
from harp.experiments.runner.results import record_of
from harp.protocols import (
    Address,
    Artifact,
    Event,
    InputError,
    MindFailure,
    Outcome,
    Result,
    Stage,
    WarmupRecord,
)
from harp.protocols.events import Step, steps_in
from harp.protocols.simulated import USER_SLOT


class LoopPopulation(Population):
    is_measured = True
    """False where only its events are wanted."""

    def __init__(self, data: ClosedLoop, settings: Settings, built: Built | None = None) -> None:
        self._data, self._refit_every = data, settings.loop.refit_every
        super().__init__(data, settings, built)

    def _assemble(self, built: Built | None) -> None:
        super()._assemble(built)
        data, settings, world = self._data, self.settings, self.world
        self._given = self.pipeline.stages()
        world.hide_passed = settings.loop.hide_passed
        self.people = data.meet(world)
        rules, slate = make_environment(settings), settings.loop.slate
        self.loop = Loop(rules, world, self.people, data.people, slate, data.test_round)
        self.acts, self._answer_as_person = self.loop.acts, partial(hosting.answer, self.loop)
        self._measures = RoundMeasures(data, self.loop, self.people, settings.loop.measures)
        self._watching = Watching(self.loop, settings.loop)
        self._open = -1
        """The phase of the round whose visitors are known."""
        self._steps: list[Step] = []
        """Of the round that was last settled."""
        self._sales: dict[Address, list[Event]] = {}
        """By user, the takes that `settle` last confirmed."""
        self._unreflected: set[Address] = set()
        """Those who have visited since the last reflection."""
        self._agreed: dict[Address, dict[str, float]] = {}
        """For the turns under way, how a user model that reads did on the real test case."""
        course = [settings, *self.plan.due.values()]
        self._has_user_model = any(make_environment(each).has_user_model for each in course)
        for each in course:
            _check_needs(each, data)
        check_interventions(settings, world)
        check_later_agents(self._pipelines()[1:], world)

    def agents(self, index: int) -> Sequence[Address]:
        phase = self.phases[index]
        if index == self._open:
            return self.loop.visitors
        if phase.name == NEW_ITEMS:
            return list(self.acts.changed_items)
        if phase.name == SALES:
            return [user for user in self._sales if user not in self.acts.left]
        is_for_everyone = phase.kind in ("task", "case") and phase.only is None
        if phase.kind == "case" and phase.round < self._data.test_round:
            return super().agents(index)
        if is_for_everyone and phase.who == "user":
            in_loop = phase.round >= self._data.test_round
            if phase.name == "reflect" and in_loop and self.loop.environment.includes_everyone:
                return [user for user in self.loop.staying() if user in self._unreflected]
            return self.loop.staying()
        return [agent for agent in super().agents(index) if agent not in self.acts.left]

    def artifact(self, index: int, changes: Changes) -> Artifact | None:
        if self.phases[index].name != OFFER or not self.is_measured:
            return super().artifact(index, changes)
        self.conclude(index, changes)
        figures, entropies = self._measures.read(self._steps)
        figures |= self._watching.of_a_round(changes.results)
        summary: dict[str, Any] = {"round": self.loop.number, **figures}
        if self.loop.number == 1 and self._has_user_model:
            brief = fidelity.in_brief(self._data, self.people, self._agreement(changes))
            summary |= {"agreement": brief["agreement"], "fidelity": brief}
        return Artifact(summary, entropies)

    def pass_barrier(self, index: int, changes: Changes) -> None:
        phase = self.phases[index]
        self.conclude(index, changes)
        if phase.name == OFFER:
            self._unreflected.update(self.loop.visitors)
            self._close_round(index, changes)
        elif phase.name == "reflect":
            self._unreflected.clear()
        elif phase.opening is tasks.build_item and self.acts.changed_items:
            for item in self.agents(index):
                self.acts.changed_items.pop(item, None)
        super().pass_barrier(index, changes)

    def prepare(self, index: int) -> None:
        for intervention in self.plan.changes.get(index, ()):
            intervene(self.loop, intervention)
        if changed := self.plan.due.get(index):
            self._take_over(changed)
        if self.phases[index].name == OFFER:
            self.loop.open()
            self._open = index
        bystanders = self.world.bystanders
        if bystanders and len(self.loop.everyone) > len(self._data.users):
            self.world.profile_bystanders(bystanders._replace(taking_turns=self.loop.everyone))
        self._before = self.loop.take_unstored()
        super().prepare(index)

    def _settle(self, index: int, changes: Changes) -> list[Event]:
        if self.phases[index].name == OFFER:
            self.loop.settle(changes.events)
            self._steps, self._sales = steps_in(self.loop.events), {}
            settled = self.loop.take_unstored()
            for sale in (event for event in settled if event.kind == "took"):
                if not sale.values.get("unprompted"):
                    self._sales.setdefault(sale.agent, []).append(sale)
            return settled
        self.loop.events += changes.events  # what people answered in agents' own turns
        self.loop.enact(changes.deeds)
        return self.loop.take_unstored()

    def _close_round(self, index: int, changes: Changes) -> None:
        steps, self._steps = self._steps, []
        if self.roster.recommenders:
            slates = (slate for step in steps for slate in slates_of(step))
            self.roster.hear(
                [Feedback(s.user, s.items, s.accepted, s.rating, s.left) for s in slates]
            )
        if index < self._last_fit:
            size, slate = self.settings.candidates, self.settings.loop.slate
            cases = list(_cases_in(changes.results, size, slate))
            self._lessons.append(lambda: cases)
        self.loop.close(steps, partial(self._data.time_of, round=self.phases[index].round))
        self._has_grown, self._open = True, -1

    def _take_over(self, changed: Settings) -> None:
        self._refit_every = changed.loop.refit_every
        self.world.hide_passed = changed.loop.hide_passed
        self.people.use(changed.loop)
        self.loop.use(make_environment(changed))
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
        return [*super()._stages(), self.people.model, self.loop.environment]

    def _refits(self, index: int) -> bool:
        number = self.phases[index].round - self.settings.warmup_rounds
        return number <= 1 or is_refit_due(number, self._refit_every)

    def _plan(self) -> list[Phase]:
        self.plan = LoopPlan(self.settings, self._data.people, super()._plan()[:-1])
        return self.plan.phases

    @cached_property
    def _last_fit(self) -> int:
        return max((at for at, phase in enumerate(self.phases) if phase.kind == "fit"), default=0)

    def _script(self, index: int) -> Script | None:
        scripts = {OFFER: self._visit, SALES: self._tell_of_sales}
        return scripts.get(self.phases[index].name) or super()._script(index)

    async def _tell_of_sales(self, host: Host) -> None:
        for sale in self._sales[host.conversation.owner]:
            assert sale.item
            opinion = {
                name: sale.values[name] for name in ("rating", "review") if name in sale.values
            }
            await host.tell(Outcome(target=sale.item, rank=sale.place, **opinion))

    async def _visit(self, host: Host) -> None:
        line, user = hosting.HostLine(host), host.conversation.owner
        await line.play(self.loop)
        if self.loop.number == 1 and self.people.reads and self._has_user_model:
            try:
                self._agreed[user] = await fidelity.agreed(self._data, self.people, user, line)
            except MindFailure as failure:
                line.fail(USER_SLOT, failure)
        line.close()

    def _agreement(self, changes: Changes) -> tuple[int, float] | None:
        if not self.people.reads:
            return None
        agreed = [r.measured["agreed"] for r in changes.results if "agreed" in r.measured]
        return len(agreed), fmean(agreed or [0])

    def _result(self, conversation: Conversation) -> Result:
        """A visit's is the ranking that its first item was taken from, or else its first."""
        if conversation.snapshot.phase != self._open:
            return super()._result(conversation)
        events, steps = conversation.events, conversation.steps
        took = [event for event in events if event.kind == "took"]
        failures = [event.values["cause"] for event in events if event.kind == "failed"]
        item = took[0].item if took else None
        offering = [step for step in steps if item in step.candidates] if steps[1:] else []
        if steps:
            conversation.step = offering[-1] if offering else steps[0]
        measured = self._agreed.pop(conversation.owner, {}) | self._watching.of_a_visit(
            conversation
        )
        outcome = {
            "target": item.id if item else "",
            "rating": took[0].values.get("rating") if took else None,
            "left": events[-1].kind == "left",
            "failure": failures[0] if failures else "",
            "measured": measured | {"satisfaction": satisfaction(took)},
        }
        return self._recorder.result(conversation, **outcome)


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


def _check_needs(settings: Settings, data: ClosedLoop) -> None:
    dataset = data.dataset
    if make_environment(settings).repeats and not dataset.about.repeats:
        raise InputError(
            f"The environment {label(str(settings.environment['use']))} needs the log's repeats "
            "and prices, and this run was begun without them. Begin one with data.repeats=true."
        )
    if settings.loop.user["use"] == "truth" and dataset.truth is None:
        raise InputError("loop.user=truth needs known tastes, which only `synthetic` has.")
    if settings.loop.user["use"] == "recorded" and (lacking := unrecorded(dataset, data.users)):
        raise InputError(
            f"loop.user=recorded cannot play user {lacking[0].id!r}, who has judged too few items. "
            "Use it from the start, with no data.test_from."
        )
    if settings.agents.get("user", {}).get("use") == "word-of-mouth" and dataset.links is None:
        raise InputError(
            "agents.user=word-of-mouth needs a table of links between users. "
            "Run with --set data.files.links=FILE."
        )
