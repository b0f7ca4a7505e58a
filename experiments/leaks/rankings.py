"""The checks of a ranking run, and of the warm-up of a loop."""

from itertools import chain

import pandas as pd

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.split import Split
from harp.experiments.environments.replay import Replay
from harp.experiments.leaks.watching import (
    FALSE_ALARM,
    Baskets,
    PhaseSeen,
    Replaced,
    label_of,
    observe,
    retargeted,
)
from harp.protocols import (
    Address,
    Case,
    Outcome,
    Ranking,
    Skipped,
    keyed_random,
)
from harp.store import Store


def at_chance(dataset: Dataset, resolved: Settings, store: Store) -> None:
    from scipy.stats import binomtest

    if resolved.negatives == "shipped":  # a random item is in no given list
        resolved = resolved.model_copy(update={"negatives": "uniform"})
    original = Replay(dataset, resolved)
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
    dataset, split = retargeted(original, targets, resolved)
    baskets = _rest_of_baskets(original, resolved)
    results = observe(store, Replay(dataset, resolved, split), resolved, baskets).results
    chance = 1 / resolved.candidates
    for round in range(original.test_round, 0, -1):
        hits = [r.rank == 1 for r in results if min(r.round, original.test_round) == round]
        if not hits:
            continue
        if binomtest(sum(hits), len(hits), chance).pvalue < FALSE_ALARM / original.test_round:
            raise AssertionError(
                f"{sum(hits)} of {len(hits)} random {label_of(original, round)} targets were "
                f"ranked first; chance is {chance:.0%}."
            )


def blind(dataset: Dataset, resolved: Settings, store: Store) -> None:
    original = Replay(dataset, resolved)

    class SameCases(Replay):
        def __init__(self, dataset: Dataset, split: Split) -> None:
            vars(self).update(vars(original), dataset=dataset, split=split)
            self.split.evaluable = original.split.evaluable

        def case(self, user: Address, round: int) -> Case:
            return original.case(user, round)

        def reveal(self, user: Address, round: int, ranking: Ranking | None) -> Outcome | Skipped:
            return original.reveal(user, round, ranking)

    baskets = _rest_of_baskets(original, resolved)
    before = observe(store, original, resolved, baskets)
    for round in range(original.test_round, 0, -1):
        others = _other_targets(original, round, baskets)
        changed = SameCases(*retargeted(original, others, resolved, round))
        after = observe(store, changed, resolved, {}, round if round < original.test_round else 0)
        for phase, expected in zip(after.seen, before.seen, strict=False):
            _assert_alike(phase, expected, label_of(original, round))


def _assert_alike(phase: PhaseSeen, expected: PhaseSeen, label: str) -> None:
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
