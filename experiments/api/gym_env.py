"""The closed loop for a learner that speaks Gymnasium."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harp.experiments.api.run import Data
from harp.experiments.api.settings import resolve
from harp.experiments.config.slots import require_extra
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.populate import populate
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.environments.gym import LoopEnv


def gym_env(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    rounds: int = 10,
    config: str | Path | None = None,
    **more: Any,
) -> "LoopEnv":
    """An environment in which the learner is the recommender. It takes `simulate`'s settings."""
    require_extra("gym", "A Gymnasium environment")
    from harp.experiments.environments.gym import LoopEnv

    given = {"loop.rounds": rounds, **(settings or {}), **more, "preset": "random"}
    resolved = resolve(given, config)
    loop = resolved.loop
    if (
        resolved.agents
        or loop.interventions
        or resolved.environment["use"] != "slates"
        or resolved.uses_chat
        or resolved.mind
        or not loop.rounds
    ):
        raise InputError(
            "A Gymnasium environment has rounds, simulated users and their behaviours, but no "
            "other agents, environments, interventions or models. For those, give `simulate` a "
            "recommender."
        )
    population = populate(load_dataset(data, resolved.data, resolved.seed), resolved)
    assert isinstance(population, LoopPopulation)
    return LoopEnv(population.loop, population.people, resolved)
