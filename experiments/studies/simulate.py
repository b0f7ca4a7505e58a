"""Starting a closed loop from Python, or one for each of several seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from harp.experiments.api import run as running
from harp.experiments.api.simulate import loop_settings
from harp.experiments.config.settings import Settings
from harp.experiments.results.groups import Group
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.plan import Plan
from harp.experiments.studies.steps import repeating, steps_of
from harp.experiments.studies.study import Study
from harp.protocols import InputError


@overload
def simulate(
    data: running.Data,
    settings: Mapping[str, Any] | None = None,
    *,
    seeds: None = None,
    **more: Any,
) -> Run: ...
@overload
def simulate(
    data: running.Data,
    settings: Mapping[str, Any] | None = None,
    *,
    seeds: Sequence[int],
    **more: Any,
) -> Group: ...
def simulate(
    data: running.Data,
    settings: Mapping[str, Any] | None = None,
    *,
    rounds: int | None = None,
    recommender: object = None,
    seeds: Sequence[int] | None = None,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Run | Group:
    """Lets a recommender and simulated users react to each other for some rounds.

    The recommender is the `preset`, or your own of any shape. Given both, a function that lists
    items finds the candidates, and the preset ranks them. With `seeds` there is a loop for each,
    and `name` is that of the group.
    """
    resolved = loop_settings({**(settings or {}), **more}, rounds, recommender, config)
    if seeds is None:
        return running.run_resolved(data, resolved, name, store, watch)
    return plan_seeds(data, resolved, {"seed": list(seeds)}, name, store).run_group(watch)


def plan_seeds(
    data: running.Data,
    settings: Settings,
    repeats: Mapping[str, Sequence[Any]],
    name: str | None,
    store: str | Path,
) -> Plan:
    """`repeats` has values of `seed`, of `replicate`, or of both."""
    study = Study().widened({"seed": [settings.seed], **repeats})
    if strange := [seed for seed in study.grid["seed"] if type(seed) is not int]:
        raise InputError(f"A seed is a whole number, as in --seeds 1,2,3, and not {strange[0]!r}.")
    resolved = [(arm, settings.model_copy(update=arm.repeat)) for arm in study.arms()]
    steps = steps_of(data, study, resolved, store)
    return Plan(study, steps, store, repeater=repeating(data, study, store)).as_group(name)
