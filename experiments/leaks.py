"""Two checks that a method learns nothing of a held-out interaction. Any preset can take them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

import pandas as pd
from pydantic_core import to_json

from harp.agents.blocking import wait_for
from harp.agents.delivery.conversation import Conversation
from harp.experiments.api.run import Data
from harp.experiments.api.settings import resolve
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.datasets.split import Split
from harp.experiments.environments.given_lists import suited
from harp.experiments.environments.replay import Replay
from harp.experiments.gateway.ledger import Account
from harp.experiments.gateway.minds import make_mind
from harp.experiments.runner import launch
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.population import Population
from harp.experiments.runner.temporary import scratch_store
from harp.protocols import (
    Address,
    Case,
    Mind,
    Outcome,
    Ranking,
    ReplyT,
    Request,
    Result,
    Skipped,
    keyed_random,
)
from harp.store import Store
from harp.store.packing import Packer

__all__ = ["assert_at_chance_on_random_targets", "assert_blind_to_targets"]

FALSE_ALARM = 0.001
_A_YEAR = 365 * 86_400 * 10**9

Replaced = dict[tuple[Address, Address], Address]
"""By a user and one of its items, the item to put in its place."""
Baskets = Mapping[Address, list[Address]]


def assert_at_chance_on_random_targets(
    data: Data, settings: Mapping[str, Any] | None = None, **more: Any
) -> None:
    """With each held-out item drawn at random, Hit@1 must be what guessing gives, in each round."""
    from scipy.stats import binomtest

    resolved, original = _prepare(data, settings, more)
    if resolved.negatives == "shipped":  # a random item is in no given list
        resolved = resolved.model_copy(update={"negatives": "uniform"})
        original = Replay(original.dataset, resolved)
    split, targets = original.split, Replaced()
    for user in split.warming:
        draw, touched = keyed_random(resolved.seed, "leak", user), set(split.touched[user])
        for held in reversed(split.held_out[user]):
            # A user with many test items may use up a small catalogue.
            if len(touched) >= len(split.pool):
                break
            while (item := draw.choice(split.pool)) in touched:
                pass
            touched.add(item)
            targets[user, held.item] = item
    dataset, split = _retargeted(original, targets, resolved)
    baskets = _rest_of_baskets(original, resolved)
    with _observer(resolved) as observer:
        results = observer.observe(Replay(dataset, resolved, split), baskets).results
    chance = 1 / resolved.candidates
    for round in range(original.test_round, 0, -1):
        hits = [r.rank == 1 for r in results if min(r.round, original.test_round) == round]
        if not hits:
            continue
        if binomtest(sum(hits), len(hits), chance).pvalue < FALSE_ALARM / original.test_round:
            raise AssertionError(
                f"{sum(hits)} of {len(hits)} random {_label(original, round)} targets were ranked "
                f"first; chance is {chance:.0%}."
            )


def assert_blind_to_targets(
    data: Data, settings: Mapping[str, Any] | None = None, **more: Any
) -> None:
    """With the candidates frozen, another target, basket, time, rating and review change nothing.

    Each round is tried in turn: up to the moment at which its outcome is revealed.
    """
    resolved, original = _prepare(data, settings, more)

    class SameCases(Replay):
        def __init__(self, dataset: Dataset, split: Split) -> None:
            vars(self).update(vars(original), dataset=dataset, split=split)
            self.split.evaluable = original.split.evaluable

        def case(self, user: Address, round: int) -> Case:
            return original.case(user, round)

        def reveal(self, user: Address, round: int, ranking: Ranking | None) -> Outcome | Skipped:
            return original.reveal(user, round, ranking)

    baskets = _rest_of_baskets(original, resolved)
    with _observer(resolved) as observer:
        before = observer.observe(original, baskets)
        for round in range(original.test_round, 0, -1):
            others = _other_targets(original, round, baskets)
            changed = SameCases(*_retargeted(original, others, resolved))
            after = observer.observe(changed, {}, round if round < original.test_round else 0)
            for phase, expected in zip(after.seen, before.seen, strict=False):
                _assert_alike(phase, expected, _label(original, round))


def _assert_alike(phase: "_PhaseSeen", expected: "_PhaseSeen", label: str) -> None:
    if sorted(phase.requests) != sorted(expected.requests):
        differing = min(set(phase.requests) ^ set(expected.requests), default="(how many)")
        raise AssertionError(
            f"A request to the mind depends on the target, in {label}: {differing:.400}"
        )
    if phase.fitted != expected.fitted:
        raise AssertionError(f"What was fitted depends on the {label} targets.")
    for agent in sorted(phase.said.keys() & expected.said.keys()):
        # An agent's threads speak in whichever order they are run.
        if sorted(phase.said[agent]) != sorted(expected.said[agent]):
            raise AssertionError(
                f"What is said or ranked in the turn of {agent} depends on the target, in {label}."
            )


def _prepare(
    data: Data, settings: Mapping[str, Any] | None, more: Mapping[str, Any]
) -> tuple[Settings, Replay]:
    resolved = resolve({**(settings or {}), **more, "split": "test", "trace_share": 1})
    dataset = load_dataset(data, resolved.data, resolved.seed)
    resolved = suited(resolved, dataset)
    return resolved, Replay(dataset, resolved)


def _label(environment: Replay, round: int) -> str:
    return "test" if round >= environment.test_round else "warm-up"


def _rest_of_baskets(environment: Replay, settings: Settings) -> Baskets:
    """What shares each test item's order or moment, by the data and not by the split.

    A published protocol, and a split that comes with the data, may leave that in the history.
    """
    about, rows = environment.dataset.about, environment.dataset.interactions
    turned_off = settings.data.hold_out == "item" and about.format == "tables"
    if "split" in rows or about.unordered or not (about.baskets or turned_off):
        return {}
    last = [held[-1] for held in environment.split.held_out.values()]
    targets = pd.DataFrame(
        [(each.user.id, each.item.id, each.time) for each in last],
        columns=["user", "target", "time"],
    )
    shared = rows.merge(targets, on=["user", "time"])
    found: dict[Address, list[Address]] = {}
    for user, item in shared.loc[shared["item"] != shared["target"], ["user", "item"]].to_numpy():
        found.setdefault(Address.user(user), []).append(Address.item(item))
    return found


def _other_targets(original: Replay, round: int, test_baskets: Baskets) -> Replaced:
    """Another of its candidates for each target of a round, and any item for those beside it."""
    split, replaced = original.split, Replaced()
    final = round == original.test_round
    baskets: dict[Address, list[Address]] = dict(test_baskets) if final else {}
    for each in () if final else split.warmup(round):
        baskets.setdefault(each.user, []).append(each.item)
    for user in split.evaluable if final else split.warming:
        taken = set(split.touched[user])
        for asked in range(round, round + (original.rankings(user) if final else 1)):
            offered = chain(original.drawn_case(user, asked).candidates, split.pool)
            others = (item for item in offered if item not in taken)
            held = dict.fromkeys([*original.targets(user, asked), *baskets.get(user, ())])
            for item, other in zip(held, others, strict=False):
                replaced[user, item] = other
                taken.add(other)
    return replaced


def _retargeted(original: Replay, replaced: Replaced, settings: Settings) -> tuple[Dataset, Split]:
    """The changed rows keep their places in the split, whatever their new times."""
    before = original.dataset.interactions
    rows = before.reset_index(drop=True)
    new = {(user.id, item.id): other.id for (user, item), other in replaced.items()}
    pairs = list(zip(rows["user"], rows["item"], strict=True))
    held = [pair in new for pair in pairs]
    rows.loc[held, "time"] += _A_YEAR
    rows.loc[held, "item"] = [new[pair] for pair in pairs if pair in new]
    rows.loc[held, "rating"] = rows.loc[held, "rating"] % 4 + 1
    rows.loc[held, "review"] = "A funny, cheap and romantic surprise for children."
    dataset = replace(original.dataset, interactions=rows)
    return dataset, Split(dataset, settings, arranged_as=before)


@dataclass
class _PhaseSeen:
    requests: list[str] = field(default_factory=list)
    said: dict[Address, list[tuple[Address, tuple[Address, ...], bytes]]] = field(
        default_factory=dict
    )
    fitted: object = None


class _Enough(Exception):
    pass


class _Watched(Population):
    """Records each phase, and stops when the outcomes of round `until` are due to be published."""

    # A copy of what the code held earlier could hide what it has got hold of since.
    sees_later_changes = True

    def __init__(
        self, environment: Replay, settings: Settings, baskets: Baskets, until: int
    ) -> None:
        super().__init__(environment, settings)
        self._baskets, self._until = baskets, until
        self.seen, self.results = [_PhaseSeen()], list[Result]()

    def pass_barrier(self, index: int, changes: Changes) -> None:
        phase, self.seen[-1].fitted = self.phases[index], changes.artifact
        if phase.kind in ("case", "observe"):
            if phase.round <= self.data.test_round:
                self._audit(phase.round)
            if phase.round == self._until:
                raise _Enough
        self.seen.append(_PhaseSeen())
        super().pass_barrier(index, changes)

    def _audit(self, round: int) -> None:
        environment = self.data
        for user, held in environment.split.held_out.items():
            for due, each in enumerate(held[round - 1 :], round):
                if each.item in self.world.interactions(user):
                    raise AssertionError(
                        f"The {_label(environment, due)} target of {user} is in the graph before "
                        "its case is ranked."
                    )
        for user, items in self._baskets.items():
            if known := [item for item in items if item in self.world.interactions(user)]:
                raise AssertionError(
                    f"The history of {user} has {known[0]}, which is of its test item's basket."
                )

    def _pack(self, packer: Packer, conversation: Conversation) -> None:
        # Each run loads a user's classes anew, so payloads are compared by what they hold.
        self.seen[-1].said[conversation.owner] = [
            (m.sender, m.recipients, to_json(m.payload)) for m in conversation.messages
        ]
        self.results += [self._result(conversation)] if conversation.case else []
        super()._pack(packer, conversation)


class _Recorder(Mind):
    def __init__(self, mind: Mind, population: _Watched) -> None:
        self._mind, self._seen = mind, population.seen

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        self._seen[-1].requests.append(f"{request.operation} {request.model_dump_json()}")
        return await self._mind.ask(request)

    async def aclose(self) -> None:
        await self._mind.aclose()


class _Observer:
    """The runs of one check share a cache and a budget."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, self._runs = store, settings, count()

    def observe(self, environment: Replay, baskets: Baskets, until: int = 0) -> _Watched:
        store, population = self._store, _Watched(environment, self._settings, baskets, until)

        def recorded(settings: Settings, account: Account) -> Mind:
            return _Recorder(make_mind(settings, account), population)

        record = launch.register(store, population, f"check-{next(self._runs)}")
        with suppress(_Enough):
            wait_for(play_through(store, record, population, None, recorded))
        spent = store.calls.spending(record.id)
        left = self._settings.budget.less(spent.tokens, spent.cost or 0)
        self._settings = self._settings.model_copy(update={"budget": left})
        failures = [result.failure for result in population.results if result.failure]
        if len(failures) * 2 > len(population.results):
            raise AssertionError(
                f"{len(failures)} of {len(population.results)} cases failed, so the check shows "
                f"nothing. The first: {failures[0]}"
            )
        return population


@contextmanager
def _observer(settings: Settings) -> Iterator[_Observer]:
    with scratch_store() as store:
        yield _Observer(store, settings)
