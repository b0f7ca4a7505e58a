"""Starting a closed loop from Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harp.agents.toml_files import read_toml
from harp.experiments.api import run as running
from harp.experiments.api.settings import resolve
from harp.experiments.config.own_function import OwnFunction, Recommender
from harp.experiments.config.settings import Settings
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.runner.progress import Watcher
from harp.protocols import InputError


def simulate(
    data: running.Data,
    settings: Mapping[str, Any] | None = None,
    *,
    rounds: int | None = None,
    recommender: Recommender | str | None = None,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Run:
    """Lets a recommender and simulated users react to each other for some rounds.

    The recommender is the `preset`, or a function `(user, world, count)` that returns item ids.
    Given both, the function finds the candidates and the preset ranks them.
    """
    resolved = loop_settings({**(settings or {}), **more}, rounds, recommender, config)
    return running.run_resolved(data, resolved, name, store, watch)


def loop_settings(
    given: Mapping[str, Any],
    rounds: int | None,
    recommender: Recommender | str | None,
    config: str | Path | None,
) -> Settings:
    overrides = {**given, **({} if rounds is None else {"loop.rounds": rounds})}
    label = {}
    if recommender is not None:
        stage = OwnFunction.model_validate({"function": recommender})
        stage.recommender()
        overrides["transmit.retrieve"] = stage
        if not (overrides.get("preset") or (config and "preset" in read_toml(Path(config)))):
            # `random` has no agents, so the function's order stands.
            overrides["preset"] = "random"
            label = {"preset": stage.function.rpartition(":")[2].rpartition(".")[2].strip("<>")}
    resolved = resolve(overrides, config)
    if not resolved.loop.rounds:
        raise InputError("Say how long to simulate, as in --rounds 10.")
    return resolved.model_copy(update=label)
