"""A method as a list of phases, each of which ends at a barrier."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from harp.agents import tasks
from harp.agents.pipeline import Pipeline
from harp.agents.tasks import Task
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_stage
from harp.protocols import Activity, Address, InputError
from harp.protocols.errors import unknown

BUILT_IN = ("build", "warm-up", "observe", "fit", "reflect", "test")


@dataclass(frozen=True)
class Phase:
    name: str
    kind: Literal["items", "task", "case", "observe", "fit"]
    """A turn for each item; for each user, without or with a case; or no turns at all."""
    round: int
    task: Task | None = None
    reveals: bool = False
    """Whether the round's targets join the graph at its barrier."""
    only: tuple[Address, ...] | None = None
    """Those who take a turn, where it is not everyone."""


def plan(settings: Settings, pipeline: Pipeline) -> list[Phase]:
    names = settings.phases
    if names[-1:] != ("test",) or names.count("test") > 1:
        raise InputError("The setting phases must end with 'test', and have it once.")
    if names.count("warm-up") + names.count("observe") != 1:
        raise InputError("The setting phases must have one of 'warm-up' and 'observe', once.")
    phases: list[Phase] = []
    for name in names:
        phases += _expand(name, phases[-1].round if phases else 0, settings, pipeline)
    return phases


def _expand(name: str, round: int, settings: Settings, pipeline: Pipeline) -> Iterator[Phase]:
    """A name's phases: none where its stage is off, several where it repeats."""
    build_users = Phase("build users", "task", round, tasks.build_profile)
    warmups = range(1, settings.warmup_rounds + 1)
    match name:
        case "build":
            if not pipeline.item.off:
                yield Phase("build items", "items", round)
            if settings.profile_first and not pipeline.user.off:
                yield build_users
        case "warm-up":
            yield from (Phase(name, "case", each, reveals=True) for each in warmups)
        case "observe":
            yield from (Phase(name, "observe", each, reveals=True) for each in warmups)
        case "fit":
            if not pipeline.fit.off:
                yield Phase(name, "fit", round)
        case "reflect" if not pipeline.reflect.off:
            for steps_back in range(settings.reflection_passes):
                yield Phase(name, "task", round, partial(tasks.reflect, steps_back=steps_back))
        case "reflect":
            if not pipeline.user.off:
                yield build_users
        case "test":
            yield Phase(name, "case", settings.warmup_rounds + 1)
        case _ if name in settings.activities:
            activity = make_stage(f"activities.{name}", settings.activities[name])
            assert isinstance(activity, Activity)
            for repeat in range(activity.repeats()):
                task = partial(tasks.perform, name=name, activity=activity, repeat=repeat)
                yield Phase(name, "task", round, task)
        case _:
            raise unknown("phase", name, [*BUILT_IN, *settings.activities])
