"""A closed loop as phases, and the settings that hold from each of them on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from harp.agents import tasks
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.pipeline import Pipeline
from harp.agents.visits.hosting import check_slate
from harp.experiments.config.loop import CHANGEABLE, Intervention
from harp.experiments.config.pacing import is_among
from harp.experiments.config.resolve import change
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import check_available, make_environment, make_pipeline
from harp.experiments.runner.phases import OFFER, OPENING, Phase, own_turns
from harp.protocols import (
    STAGES,
    STORE,
    Address,
    Build,
    Environment,
    InputError,
    RoundBegins,
    UserBuilt,
    UserProfile,
)
from harp.protocols.errors import unknown

NEW_ITEMS = "new items"
"""Those that were just listed or edited build their profiles."""
SALES = "sales"
"""Users learn of the takes that `settle` confirmed, which their visits could not tell them."""
_SETTABLE = (*STAGES, "agents", "preset", "recommender", *CHANGEABLE)


class LoopPlan:
    def __init__(self, settings: Settings, users: Sequence[Address], earlier: list[Phase]) -> None:
        self.phases, self._settings = earlier, settings
        self.due: dict[int, Settings] = {}
        """By phase, the settings that take over as it begins."""
        self.starts: dict[int, int] = {}
        """By round, the first phase that an intervention in it could change."""
        self.changes: dict[int, list[Intervention]] = {}
        """By phase, the interventions that change the world as it begins."""
        self._lasting: dict[Address, dict[str, object]] = {}
        """By user, the fields of its profile that are put back before each round."""
        changed = dict(changed_settings(settings))
        self._reflects = any(
            not make_pipeline(s).reflect.off for s in [settings, *changed.values()]
        )
        now, pipeline = settings, make_pipeline(settings)
        check_slate(now.loop.slate, pipeline.retrieve.count)
        for number in range(1, settings.loop.rounds + 1):
            round = settings.warmup_rounds + number
            self.starts[number] = len(self.phases)
            self.phases += self._interventions(number, round, users)
            fitter = pipeline.fit
            if number in changed:
                self.due[len(self.phases)] = now = changed[number]
                before, pipeline = pipeline, make_pipeline(now)
                check_slate(now.loop.slate, pipeline.retrieve.count)
                whole = any(
                    "preset" in i.set for i in settings.loop.interventions if i.round == number
                )
                self.phases += _setting_up(before, pipeline, round, whole)
            opening = own_turns(OPENING, round, pipeline, RoundBegins(after=OPENING, round=number))
            self.phases += _with_new_items(opening, pipeline)
            if again := is_refit_due(number, now.loop.refit_every):
                self.phases += [Phase("learn", "fit", round, slot=s) for s in pipeline.learners]
            # The fit that follows the warm-up came before whatever opens the first round.
            again |= number == 1 and bool(opening and now.loop.refit_every)
            if (again or pipeline.fit != fitter) and not pipeline.fit.off:
                self.phases.append(Phase("fit", "fit", round))
            self.phases.append(Phase(OFFER, "case", round))
            if number < settings.loop.rounds:
                self.phases += self._between(number, round, now, pipeline)

    def _interventions(self, number: int, round: int, users: Sequence[Address]) -> list[Phase]:
        due = [each for each in self._settings.loop.interventions if each.round == number]
        self.changes[len(self.phases)] = due
        phases = [_editing(self._lasting, round)] if any(self._lasting.values()) else []
        for each in due:
            added = [item.id for item in each.add_items]
            edited = [str(edit["id"]) for edit in each.edit_items]
            for name, ids in (("add items", added), ("edit items", edited)):
                if items := tuple(map(Address.item, dict.fromkeys(ids))):
                    phases.append(
                        Phase(name, "task", round, tasks.build_item, only=items, who="item")
                    )
            if each.profile is not None:
                if (user := Address.user(each.user)) not in users:
                    raise unknown("user", each.user, (known.id for known in users))
                fields = each.profile.model_dump(exclude_defaults=True)
                phases.append(_editing({user: fields}, round))
                kept = {k: v for k, v in self._lasting.get(user, {}).items() if k not in fields}
                self._lasting = self._lasting | {user: kept | fields if each.lasts else kept}
        return phases

    def _between(
        self, number: int, round: int, now: Settings, pipeline: Pipeline
    ) -> Iterator[Phase]:
        may_learn = not pipeline.remember.off or "user" in now.agents
        if may_learn and _overrides(now, "settle"):
            yield Phase(SALES, "task", round)
        if _overrides(now, "start", "visitors", "settle") and not pipeline.item.off:
            yield _new_items(round)
        yield from _with_new_items(own_turns(OFFER, round, pipeline), pipeline)
        if self._reflects and now.loop.reflect_every and number % now.loop.reflect_every == 0:
            yield Phase("reflect", "task", round, partial(tasks.reflect, steps_back=0))


def changed_settings(settings: Settings) -> Iterator[tuple[int, Settings]]:
    """The settings from each round at which they change. A mistake shows before the run."""
    for each in sorted(settings.loop.interventions, key=lambda each: each.round):
        for key, value in each.set.items():
            inner = (
                [f"loop.{name}" for name in value]
                if key == "loop" and isinstance(value, dict)
                else [key]
            )
            if outside := [name for name in inner if not is_settable(name)]:
                raise InputError(
                    f"A running loop can change its preset, stages, agents and "
                    f"{', '.join(CHANGEABLE)}, but not {outside[0]}. To change that, swap without "
                    "--from-round, which plays the loop from its start."
                )
        if each.set:
            before, settings = settings, change(settings, each.set)
            if (settings.activities, settings.memory_notes) != (
                before.activities,
                before.memory_notes,
            ):
                raise InputError(
                    f"{settings.preset} needs a warm-up or a size of memory of its own, so it "
                    "cannot take over a running loop. Use it from the start."
                )
            check_available(settings)
            yield each.round, settings


def is_refit_due(number: int, every: int) -> bool:
    """Before the round of this number."""
    return bool(every) and number > 1 and (number - 1) % every == 0


def is_settable(key: str) -> bool:
    return is_among(key, _SETTABLE)


def _new_items(round: int) -> Phase:
    return Phase(NEW_ITEMS, "task", round, tasks.build_item, who="item")


def _with_new_items(own_turns: Sequence[Phase], pipeline: Pipeline) -> Iterator[Phase]:
    for phase in own_turns:
        yield phase
        if not pipeline.item.off:
            yield _new_items(phase.round)


def _setting_up(before: Pipeline, after: Pipeline, round: int, whole: bool) -> Iterator[Phase]:
    """What new stages need before they can serve. A `whole` new method builds its profiles."""
    if whole and after.item != before.item and not after.item.off:
        yield Phase("build items", "task", round, tasks.build_item, who="item")
    if whole and before.user.off and not after.user.off:
        yield Phase("build users", "task", round, tasks.build_profile, builds_users=True)


def _overrides(settings: Settings, *methods: str) -> bool:
    """Whether the environment has one of these methods of its own."""
    rules = type(make_environment(settings))
    return any(getattr(rules, name) is not getattr(Environment, name) for name in methods)


def _editing(edits: Mapping[Address, Mapping[str, object]], round: int) -> Phase:
    return Phase("edit profile", "task", round, partial(_edit, edits), only=tuple(edits))


async def _edit(edits: Mapping[Address, Mapping[str, object]], mailbox: Mailbox) -> None:
    before = mailbox.conversation.snapshot.world.user(mailbox.me).profile
    profile = (before or UserProfile()).model_copy(update=edits[mailbox.me])
    if profile != before:
        mailbox.send(Build, UserBuilt(profile=profile), to=[STORE])
