"""Two checks that a method learns nothing of a held-out interaction. Any preset can take them."""

from collections.abc import Mapping
from typing import Any

from harp.experiments.api.run import Data
from harp.experiments.api.settings import resolve
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.environments.given_lists import suited
from harp.experiments.leaks import rankings, visits
from harp.experiments.runner.temporary import scratch_store

__all__ = ["assert_at_chance_on_random_targets", "assert_blind_to_targets"]


def assert_at_chance_on_random_targets(
    data: Data, settings: Mapping[str, Any] | None = None, **more: Any
) -> None:
    """With each held-out item drawn at random, Hit@1 must be what guessing gives, in each round.

    In a loop, the item must come no sooner than others with just the same attributes.
    """
    dataset, resolved = _prepare(data, {**(settings or {}), **more})
    with scratch_store() as store:
        if resolved.loop.rounds:
            visits.at_chance(dataset, resolved, store)
        rankings.at_chance(dataset, _without_loop(resolved), store)


def assert_blind_to_targets(
    data: Data, settings: Mapping[str, Any] | None = None, **more: Any
) -> None:
    """With the candidates frozen, another target, basket, time, rating and review change nothing.

    Each round is tried in turn: up to the moment at which its outcome is revealed. In a loop,
    another item with the same attributes changes nothing until one of the two is shown.
    """
    dataset, resolved = _prepare(data, {**(settings or {}), **more})
    with scratch_store() as store:
        if resolved.loop.rounds:
            visits.blind(dataset, resolved, store)
        rankings.blind(dataset, _without_loop(resolved), store)


def _prepare(data: Data, given: Mapping[str, Any]) -> tuple[Dataset, Settings]:
    given = {**given, "split": "test", "trace_share": 1}
    if (settings := resolve(given)).loop.rounds or settings.environment["use"] != "slates":
        # From its second round on, a loop rightly knows what people took in the first.
        settings = resolve({**given, "loop.rounds": 1, "loop.interventions": []})
    dataset = load_dataset(data, settings.data, settings.seed)
    return dataset, suited(settings, dataset)


def _without_loop(settings: Settings) -> Settings:
    return settings.model_copy(update={"loop": settings.loop.model_copy(update={"rounds": 0})})
