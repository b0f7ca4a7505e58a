"""The settings of a closed loop, as `simulate` takes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harp.experiments.api.settings import resolve
from harp.experiments.config.settings import Settings
from harp.protocols import InputError


def loop_settings(
    given: Mapping[str, Any],
    rounds: int | None,
    recommender: object,
    config: str | Path | None,
) -> Settings:
    overrides = {**given, **({} if rounds is None else {"loop.rounds": rounds})}
    if recommender is not None:
        overrides["recommender"] = recommender
    resolved = resolve(overrides, config)
    if not resolved.loop.rounds:
        raise InputError("Say how long to simulate, as in --rounds 10.")
    return resolved
