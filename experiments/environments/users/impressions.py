"""What a log's impressions say of how often people take something, and how far they read."""

from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar

from harp.experiments.environments.users.choosing import panel_in
from harp.experiments.environments.users.past import RealPast
from harp.graph.edges import Floats
from harp.protocols import Address, Past

FEWEST_OF_A_KIND = 30
"""Of slates from which something was taken, and of those from which nothing was."""
MOST_SLATES = 5000
MOST_PLACES = 200
_LARGEST_ERROR = 0.05
"""A position bias with a larger standard error is not used."""
_NEARLY_ALL = 0.95
_CLEARLY = 4
"""In standard errors."""

Slates = list[tuple[Address, list[Address]]]


class Logged(NamedTuple):
    acceptance: float | None = None
    """The share of slates from which something was taken."""
    slates: Slates | None = None
    """A sample of them."""
    position_bias: float | None = None


def logged_in(past: Past) -> Logged:
    """Each is `None` where the log cannot tell."""
    dataset, world = cast(RealPast, past).dataset, past.world
    if (rows := dataset.impressions) is None:
        return Logged()
    if dataset.about.test_from is not None:
        rows = rows[rows["time"] < dataset.about.test_from]
    rows = rows[rows["user"].isin([user.id for user in world.agents("user")])]
    takes = rows.groupby("slate")["chosen"].sum()
    accepted = int((takes > 0).sum())
    if accepted < FEWEST_OF_A_KIND:
        return Logged()
    rate = accepted / len(takes)
    # Which item was a test item must not matter.
    taken = rows[rows["chosen"]]
    pairs = zip(map(Address.user, taken["user"]), map(Address.item, taken["item"]), strict=True)
    known = rows.drop(taken.index[[item not in world.interactions(user) for user, item in pairs]])
    has_skips, has_one_choice = len(takes) - accepted >= FEWEST_OF_A_KIND, takes.max() == 1
    if len(rows) == len(takes) and rows["place"].max() > 0:  # the ids are of rows, not of slates
        return Logged(position_bias=position_bias(known, None))
    if not has_skips:  # they may not have been logged, and then the competition is unknown
        return Logged(position_bias=None if has_one_choice else position_bias(known, None))
    bias = position_bias(known, rate if has_one_choice else None)
    return Logged(rate, _slates(rows[rows["slate"].isin(takes.index[:MOST_SLATES])], past), bias)


def position_bias(rows: pd.DataFrame, acceptance: float | None) -> float | None:
    """The likeliest, given how often each item was taken: so good items may well be put first.

    `acceptance` is given where at most one item is taken, so that those which are read compete.
    """
    if rows["place"].notna().mean() < _NEARLY_ALL:
        return None
    rows = rows[rows["place"] < MOST_PLACES]
    places, chosen = rows["place"].to_numpy(int), rows["chosen"].to_numpy()
    # Where the choice nearly always comes first, the rows were sorted by it.
    if not chosen.any() or (places[chosen] == 0).mean() > _NEARLY_ALL:
        return None
    items = pd.factorize(rows["item"])[0]

    def misfit(bias: float) -> float:
        chances = _chances_by_place(bias, places.max() + 1, acceptance)[places]
        return float(-np.log(chances[chosen] / np.bincount(items, chances)[items[chosen]]).sum())

    later = places[chosen] - (np.bincount(items, places) / np.bincount(items))[items[chosen]]
    if later.sum() > _CLEARLY * np.linalg.norm(later):  # so the places count from the bottom
        return None
    bias, step = minimize_scalar(misfit, bounds=(0, 0.95)).x, 0.01
    # An item that always has one place tells nothing, and then the misfit is flat.
    curvature = (misfit(bias) - 2 * misfit(bias + step) + misfit(bias + 2 * step)) / step**2
    return round(float(bias), 3) if curvature > _LARGEST_ERROR**-2 else None


def _chances_by_place(bias: float, size: int, acceptance: float | None) -> Floats:
    """In proportion, that an ordinary item is taken at each place."""
    reaching: Floats = np.maximum((1 - bias) ** np.arange(size), 1e-300)
    if acceptance is None:
        return reaching
    stopping, depths = reaching - np.append(reaching[1:], 0), np.arange(1, size + 1)

    def excess(odds: float) -> float:
        return float(stopping @ (depths * odds / (1 + depths * odds))) - min(acceptance, 0.999)

    odds = brentq(excess, 0, 1e6)
    chances: Floats = np.cumsum((stopping / (1 + depths * odds))[::-1])[::-1]
    return chances


def _slates(rows: pd.DataFrame, past: Past) -> Slates | None:
    """A user model has learnt from what was taken, so other items of the slate stand in for it."""
    shown: dict[tuple[int, Address], list[Address | None]] = {}
    world, columns = past.world, (rows[name].tolist() for name in ("slate", "user", "item"))
    is_a_panel = panel_in(past) is not None  # whose model has no weight for one user and item
    for slate, user_id, item_id in zip(*columns, strict=True):
        user, item = Address.user(user_id), Address.item(item_id)
        is_new = world.interactions(item) and (is_a_panel or item not in world.interactions(user))
        shown.setdefault((slate, user), []).append(item if is_new else None)
    slates = []
    for (_, user), items in shown.items():
        if others := list(filter(None, items)):
            slates.append((user, [e or others[at % len(others)] for at, e in enumerate(items)]))
    return slates or None
