"""The settings of a closed loop, as `simulate` takes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harp.agents.toml_files import read_toml
from harp.experiments.api.settings import resolve
from harp.experiments.config.own_function import OwnFunction, Recommender
from harp.experiments.config.settings import Settings
from harp.protocols import InputError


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
