"""A population whose test is replaced by rounds of offers."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from harp.agents import tasks
from harp.agents.mailbox import Mailbox
from harp.experiments.config.resolve import change
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import check_available, make_pipeline
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.measures import RECENT, entropy, head_of, measure
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.phases import OFFER, Phase, own_turns
from harp.experiments.runner.population import Built, Population
from harp.protocols import (
    STAGES,
    STORE,
    Address,
    Artifact,
    Build,
    InputError,
    Result,
    UserBuilt,
    UserProfile,
)
from harp.protocols.errors import unknown


class LoopPopulation(Population):
    def __init__(
        self, environment: ClosedLoop, settings: Settings, built: Built | None = None
    ) -> None:
        self._environment, self._loop = environment, settings.loop
        self._pipelines = dict(self._changed_settings(settings))
        super().__init__(environment, settings, built)
        self._given = self.pipeline.stages()
        if self._loop.slate > self.pipeline.retrieve.count:
            raise InputError(
                f"A slate of {self._loop.slate} needs as many candidates. "
                f"Add --set transmit.retrieve.count={self._loop.slate}."
            )
        environment.fit_choices(self.world.view)
        self._head = head_of(
            {item.id: self.world.count(item) for item in environment.split.catalogue}
        )
        self._exposure: Counter[str] = Counter()
        self._prepare(0)

    def artifact(self, index: int, changes: Changes) -> Artifact | None:
        if self.phases[index].name != OFFER:
            return super().artifact(index, changes)
        results, number = list(changes.results), self._number(self.phases[index].round)
        slates = [result.ranking[: self._loop.slate] for result in results]
        interests = {result.user: self._interests(result) for result in results}
        figures = measure(
            slates,
            accepted=sum(bool(result.target) for result in results),
            exposure=self._exposure + Counter(item for slate in slates for item in slate),
            catalogue=len(self.world.agents("item")),
            head=self._head,
            interests=list(interests.values()),
        )
        if number == 1:
            figures["agreement"] = self._environment.agreement()
        return Artifact(
            {"round": number, **{name: round(x, 5) for name, x in figures.items()}},
            json.dumps({user: round(entropy(x), 4) for user, x in interests.items()}).encode(),
        )

    def pass_barrier(self, index: int, changes: Changes) -> None:
        if self.phases[index].name == OFFER:
            self._exposure.update(i for r in changes.results for i in r.ranking[: self._loop.slate])
            for each in changes.results:
                left = (item for item in each.ranking[: self._loop.slate] if item != each.target)
                self.world.pass_over(Address.user(each.user), map(Address.item, left))
            self.world.recalled.clear()  # a reflection looks back on the last round alone
            self._lessons.clear()
        super().pass_barrier(index, changes)
        self._prepare(index + 1)

    def _prepare(self, index: int) -> None:
        """Makes the changes that are due before a phase."""
        if index == len(self.phases):
            return
        phase = self.phases[index]
        if phase.who == "item" and phase.only:
            self.world.introduce(phase.only)
        if phase.name == OFFER and (changed := self._pipelines.get(self._number(phase.round))):
            for slot, stage in make_pipeline(changed).stages().items():
                if stage != self._given[slot]:  # so that the others keep what they have learned
                    self._given[slot] = stage
                    self.use(self.pipeline.with_stage(slot, stage))

    def _plan(self) -> list[Phase]:
        *phases, test = super()._plan()
        reflect = Phase("reflect", "task", 0, partial(tasks.reflect, steps_back=0))
        pipelines = [self.pipeline, *map(make_pipeline, self._pipelines.values())]
        every = (
            0 if all(pipeline.reflect.off for pipeline in pipelines) else self._loop.reflect_every
        )
        for number in range(1, self._loop.rounds + 1):
            round = test.round + number - 1
            phases += [
                *self._interventions(number, round),
                Phase(OFFER, "case", round, reveals=True),
            ]
            if number < self._loop.rounds:
                phases += own_turns(OFFER, round, self.pipeline)
            if every and number % every == 0 and number < self._loop.rounds:
                phases.append(replace(reflect, round=round))
        return phases

    def _interventions(self, number: int, round: int) -> Iterator[Phase]:
        for each in (each for each in self._loop.interventions if each.round == number):
            if added := tuple(Address.item(item.id) for item in each.add_items):
                yield Phase("add items", "task", round, tasks.build_item, only=added, who="item")
            if each.profile is not None:
                if (user := Address.user(each.user)) not in self._environment.users:
                    raise unknown(
                        "user", each.user, (known.id for known in self._environment.users)
                    )
                yield Phase(
                    "edit profile", "task", round, partial(_edit, each.profile), only=(user,)
                )

    def _changed_settings(self, settings: Settings) -> Iterator[tuple[int, Settings]]:
        """The settings from each round at which they change. A mistake shows before the run."""
        for each in sorted(settings.loop.interventions, key=lambda each: each.round):
            if outside := [key for key in each.set if key.partition(".")[0] not in STAGES]:
                raise InputError(
                    f"An intervention can set a stage's settings, but not {outside[0]}."
                )
            if each.set:
                before, settings = settings, change(settings, each.set)
                if settings.sync["fit"] != before.sync["fit"]:
                    raise InputError("An intervention cannot set sync.fit, which acts only once.")
                check_available(settings)
                yield each.round, settings

    def _number(self, round: int) -> int:
        return round - self._environment.test_round + 1

    def _interests(self, result: Result) -> Counter[str]:
        items: Sequence[Address] = list(self.world.interactions(Address.user(result.user)))
        recent = [*items, *([Address.item(result.target)] if result.target else [])][-RECENT:]
        return Counter(each for item in recent for each in self.world.card(item).categories)


async def _edit(edits: UserProfile, mailbox: Mailbox) -> None:
    changed = edits.model_dump(exclude_defaults=True)
    profile = (mailbox.turn.me.profile or UserProfile()).model_copy(update=changed)
    mailbox.send(Build, UserBuilt(profile=profile), to=[STORE])
