"""A method as a list of phases, each of which ends at a barrier."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from harp.agents import tasks
from harp.agents.pipeline import Pipeline
from harp.agents.turn_graph import Opening
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_stage
from harp.protocols import Activity, Address, Cue, InputError
from harp.protocols.errors import unknown

BUILT_IN = ("build", "warm-up", "observe", "fit", "reflect", "test")
OFFER = "offer"
"""A round of a closed loop."""
OPENING = "opening"
"""Its start, once any interventions are made, and before anything is fitted for it."""


@dataclass(frozen=True)
class Phase:
    name: str
    kind: Literal["task", "case", "observe", "fit", "join"]
    """A turn for each agent, without or with a case; or no turns at all."""
    round: int
    opening: Opening = None
    reveals: bool = False
    """Whether the round's targets join the graph at its barrier."""
    only: tuple[Address, ...] | None = None
    """Those who take a turn, where it is not everyone."""
    who: str = "user"
    """The kind of agent that takes the turns."""
    slot: str = ""
    """The `Learner` that is fitted, where it is not `sync.fit`."""
    builds_users: bool = False
    """Whether users have profiles after it, so that bystanders get theirs."""


def plan(settings: Settings, pipeline: Pipeline, has_links: bool) -> list[Phase]:
    names = settings.phases
    if names[-1:] != ("test",) or names.count("test") > 1:
        raise InputError("The setting phases must end with 'test', and have it once.")
    if names.count("warm-up") + names.count("observe") != 1:
        raise InputError("The setting phases must have one of 'warm-up' and 'observe', once.")
    followed = [*names[:-1], OPENING, OFFER]
    for kind, agent in pipeline.agents.items():
        if strange := [name for name in agent.after if name not in (*followed, *BUILT_IN[:-1])]:
            raise unknown(f"phase in agents.{kind}.after:", strange[0], followed)
    phases = [Phase("join", "join", 0)] if has_links or settings.agents else []
    for name in names:
        for phase in _expand(name, phases[-1].round if phases else 0, settings, pipeline):
            phases += [phase, *([] if name == "build" else own_turns(name, phase.round, pipeline))]
        round = phases[-1].round if phases else 0
        if name == "build":
            phases += own_turns(name, round, pipeline)
        if name in ("warm-up", "observe"):
            phases += (Phase("learn", "fit", round, slot=slot) for slot in pipeline.learners)
    return phases


def own_turns(after: str, round: int, pipeline: Pipeline, cue: Cue | None = None) -> list[Phase]:
    """A phase for each kind of agent that takes a turn after another phase."""
    return [
        Phase(f"{kind} turns", "task", round, cue or Cue(after=after), who=kind)
        for kind, agent in pipeline.agents.items()
        if after in agent.after
    ]


def _expand(name: str, round: int, settings: Settings, pipeline: Pipeline) -> Iterator[Phase]:
    """A name's phases: none where its stage is off, several where it repeats."""
    build_users = Phase("build users", "task", round, tasks.build_profile, builds_users=True)
    warmups = range(1, settings.warmup_rounds + 1)
    match name:
        case "build":
            if not pipeline.item.off:
                yield Phase("build items", "task", round, tasks.build_item, who="item")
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
                task = partial(tasks.reflect, steps_back=steps_back)
                yield Phase(name, "task", round, task, builds_users=not pipeline.user.off)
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
