"""Two checks that a method learns nothing of a held-out interaction. Any preset can take them."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harp.agents.blocking import wait_for
from harp.experiments.api.run import Data
from harp.experiments.api.settings import resolve
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.environments.replay import Environment
from harp.experiments.gateway.ledger import Account
from harp.experiments.gateway.minds import make_mind
from harp.experiments.runner import launch
from harp.experiments.runner.population import Population
from harp.protocols import Address, Case, Mind, ReplyT, Request, Result, keyed_random
from harp.store import Store

__all__ = ["assert_at_chance_on_random_targets", "assert_blind_to_targets"]

FALSE_ALARM = 0.001
_A_YEAR = 365 * 86_400 * 10**9


def assert_at_chance_on_random_targets(
    data: Data, settings: Mapping[str, Any] | None = None, **more: Any
) -> None:
    """With each user's last item drawn at random, Hit@1 must be what guessing gives."""
    from scipy.stats import binomtest

    resolved, original = _prepare(data, settings, more)
    split, targets = original.split, {}
    for user in split.evaluable:
        draw, touched = keyed_random(resolved.seed, "leak", user), set(split.touched[user])
        while (item := draw.choice(split.catalogue)) in touched:
            pass
        targets[user] = item
    results = _observe(Environment(_retargeted(original, targets), resolved), resolved).results
    hits, chance = sum(result.rank == 1 for result in results), 1 / resolved.candidates
    if binomtest(hits, len(results), chance).pvalue < FALSE_ALARM:
        raise AssertionError(
            f"{hits} of {len(results)} random targets were ranked first; chance is {chance:.0%}."
        )


def assert_blind_to_targets(
    data: Data, settings: Mapping[str, Any] | None = None, **more: Any
) -> None:
    """With the candidates frozen, another target, time, rating and review must change nothing."""
    resolved, original = _prepare(data, settings, more)
    last, targets = original.test_round, {}
    for user in original.split.evaluable:
        candidates = original.case(user, last).candidates
        targets[user] = next(item for item in candidates if item != original.target(user, last))

    class SameCases(Environment):
        def case(self, user: Address, round: int) -> Case:
            return original.case(user, round)

    before = _observe(original, resolved)
    after = _observe(SameCases(_retargeted(original, targets), resolved), resolved)
    if before.requests != after.requests:
        differing = sorted(set(before.requests) ^ set(after.requests)) or ["(their number)"]
        raise AssertionError(f"A request to the mind depends on the target: {differing[0]:.400}")
    if before.artifacts != after.artifacts:
        raise AssertionError("What was fitted depends on the test targets.")
    for one, other in zip(before.results, after.results, strict=True):
        if (one.ranking, one.scores) != (other.ranking, other.scores):
            raise AssertionError(f"The ranking for user {one.user} depends on the target.")


def _prepare(
    data: Data, settings: Mapping[str, Any] | None, more: Mapping[str, Any]
) -> tuple[Settings, Environment]:
    resolved = resolve({**(settings or {}), **more, "split": "test"})
    return resolved, Environment(load_dataset(data, resolved.data, resolved.seed), resolved)


def _retargeted(original: Environment, targets: Mapping[Address, Address]) -> Dataset:
    rows = original.dataset.interactions.reset_index(drop=True)
    last = {(user.id, original.target(user, original.test_round).id) for user in targets}
    held = [pair in last for pair in zip(rows["user"], rows["item"], strict=True)]
    rows.loc[held, "item"] = [targets[Address.user(user)].id for user in rows.loc[held, "user"]]
    rows.loc[held, "time"] += _A_YEAR
    rows.loc[held, "rating"] = rows.loc[held, "rating"] % 4 + 1
    rows.loc[held, "review"] = "A funny, cheap and romantic surprise for children."
    return replace(original.dataset, interactions=rows)


class _Seen(NamedTuple):
    requests: list[str]
    artifacts: list[object]
    results: list[Result]


class _Recorder(Mind):
    def __init__(self, mind: Mind, requests: list[str]) -> None:
        self._mind, self._requests = mind, requests

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        self._requests.append(f"{request.operation} {request.model_dump_json()}")
        return await self._mind.ask(request)

    async def aclose(self) -> None:
        await self._mind.aclose()


def _observe(environment: Environment, settings: Settings) -> _Seen:
    population, requests = Population(environment, settings), list[str]()

    def recorded(settings: Settings, account: Account) -> Mind:
        return _Recorder(make_mind(settings, account), requests)

    with (
        tempfile.TemporaryDirectory() as folder,
        Store(Path(folder, "leak.db"), create=True) as store,
    ):
        record = launch.register(store, population, "check")
        wait_for(launch.play_through(store, record, population, None, recorded))
        log = store.log(record.id)
        artifacts: list[object] = list(map(log.artifact, log.artifact_summaries()))
        return _Seen(sorted(requests), artifacts, list(log.results(final=True)))
