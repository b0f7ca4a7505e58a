"""Resolves the settings of each of a study's runs."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harp.experiments.api.settings import resolve
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import check_available
from harp.experiments.studies.study import Arm, Study, dotted
from harp.protocols import STAGES
from harp.protocols.errors import Unavailable


def settings_of(
    study: Study, arms: Sequence[Arm], given: Mapping[str, Any], config: str | Path | None
) -> list[Settings | Unavailable]:
    """Later layers win: the config file, the study's settings, the user's, the grid, the variant.

    A stage's setting that is not the variant's own goes to the runs whose stage has it: a floor
    means nothing to a rung with no gate.
    """
    given = dotted(given)
    if ignored := [k for k in given if all(k in a.overrides | a.point | a.repeat for a in arms)]:
        message = f"The study sets {', '.join(ignored)} for each run, so your value is not used."
        warnings.warn(message, stacklevel=1)
    resolved: list[Settings | Unavailable] = []
    taken: set[str] = set()
    untaken: dict[str, dict[str, Any]] = {}
    for arm in arms:
        layered = dotted(study.settings) | given | arm.point | arm.repeat | arm.overrides
        optional = [key for key in layered if _of_a_stage(key) and key not in arm.overrides]
        firm = {key: value for key, value in layered.items() if key not in optional}
        try:
            bare = resolve(firm, config)
            fitting = {key: layered[key] for key in optional if _has(bare, key)}
            taken.update(fitting)  # also by a run that is skipped, which makes it no typing error
            check_available(bare)
        except Unavailable as absent:
            resolved.append(absent)
            continue
        resolved.append(resolve(firm | fitting, config) if fitting else bare)
        untaken |= {key: firm | {key: layered[key]} for key in optional if key not in fitting}
    for key, overrides in untaken.items():
        if key not in taken:
            resolve(overrides, config)  # raises, with the nearest setting that there is
    return resolved


def _of_a_stage(key: str) -> bool:
    return key.partition(".")[0] in STAGES and key.count(".") >= 2


def _has(settings: Settings, key: str) -> bool:
    stage, slot, name, *_ = key.split(".")
    return name in getattr(settings, stage).get(slot, {})
