"""A conditional logit of the log's impressions: each item's own pull, loyalty to it, and its price.

A price counts only as far as it differs from the item's mean price. So an item that is dear
because it is good teaches nothing wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from harp.experiments.environments.users.past import RealPast
from harp.experiments.environments.users.sparse_logit import Estimate, SparseLogit
from harp.graph.edges import Floats
from harp.protocols import Address, Past

FEWEST_CHOICES = 30
WIDEST_INTERVAL = 4
"""Of the response to a doubled price. A log that cannot tell more has taught nothing."""
_PAIR = ["user", "item"]
_PRICE, _LOYALTY, _LATEST, _PLACE, _NOTHING = range(5)


class PriceResponse(NamedTuple):
    """What an item loses in log-odds, by two forms of the logit."""

    per_unit: Estimate
    """For each unit of money."""
    relative: Estimate
    """For a rise as large as its usual price."""
    is_per_unit: bool
    """Whether that form fits better."""

    def slope(self, usual_price: float) -> float:
        if self.is_per_unit:
            return self.per_unit.value
        return self.relative.value / usual_price if usual_price else 0.0


class Choosing:
    def __init__(self, past: Past, rows: pd.DataFrame, known: pd.DataFrame) -> None:
        self._world = past.world
        takes = rows.groupby("slate")["chosen"].transform("sum")
        if (takes[takes > 0] > 1).mean() > 0.05:  # several are taken, so each row is a choice
            rows = rows.assign(slate=np.arange(len(rows)))
        rows = _with_history(rows, known)
        prices = rows["price"] if "price" in rows else pd.Series(np.nan, rows.index)
        means = prices.groupby(rows["item"]).transform("mean")
        rises = (prices - means).fillna(0).round(9)
        self._items = {item: code for code, item in enumerate(sorted(rows["item"].unique()))}
        self._mean_prices = means.groupby(rows["item"]).first().dropna().to_dict()

        self._logit, self.price_response = self._fitted(rows, rises), None
        if rises.any():
            relative = self._fitted(rows, (rises / means.where(means > 0)).fillna(0))
            found = PriceResponse(
                self._logit.estimate(_PRICE),
                relative.estimate(_PRICE),
                self._logit.loss <= relative.loss,
            )
            if found.relative.high - found.relative.low <= WIDEST_INTERVAL:
                self.price_response = found
            self._logit = self._logit if found.is_per_unit else relative

        choices = rows[rows["chosen"]]
        shows_much = rows.groupby("slate").size().mean() >= len(self._items) / 4
        self.is_a_panel = past.world.repeats and (shows_much or choices["times"].gt(0).mean() > 0.5)
        """Whether people choose again and again among the same items, so this is all of taste."""
        self.nothing = float(self._logit.weights[_NOTHING]) if (takes == 0).any() else None
        """The appeal of taking nothing, where the log shows that."""

    def appeal(self, user: Address, items: Sequence[Address]) -> Floats:
        """At their listed prices."""
        own, logit = self._world.interactions(user), self._logit
        latest = own[next(reversed(list(own)))]["time"] if own else None
        appeal = []
        for item in items:
            edge = own.get(item)
            pull = logit.weights[_LOYALTY] * _loyalty(edge["count"] if edge else 0)
            pull += logit.weights[_LATEST] * bool(edge and edge["time"] == latest)
            if item.id in self._items:
                pull += logit.constants[self._items[item.id]]
            appeal.append(pull - self._lost_to_its_price(item))
        return np.array(appeal)

    def _lost_to_its_price(self, item: Address) -> float:
        listing, mean = self._world.listings.get(item.id), self._mean_prices.get(item.id)
        if not (self.price_response and listing and listing.price and mean):
            return 0.0
        return max(0.0, self.price_response.slope(mean)) * (listing.price - float(mean))

    def _fitted(self, rows: pd.DataFrame, rises: "pd.Series[float]") -> SparseLogit:
        terms = np.zeros((len(rows), 5))
        terms[:, _PRICE], terms[:, _LATEST] = -rises, rows["is_latest"]
        terms[:, _LOYALTY] = _loyalty(rows["times"].to_numpy())
        terms[:, _PLACE] = np.log1p(rows["place"].fillna(0))
        options = rows[["slate", "user", "chosen"]].assign(item=rows["item"].map(self._items))
        slates = options.groupby(["slate", "user"])["chosen"].any().reset_index()
        if not slates["chosen"].all():
            options = pd.concat([options, slates.assign(chosen=~slates["chosen"], item=-1)])
            terms = np.vstack([terms, np.tile(np.eye(5)[_NOTHING], (len(slates), 1))])
        slate, user = (pd.factorize(options[name])[0] for name in ("slate", "user"))
        return SparseLogit(
            terms, options["item"].to_numpy(), slate, options["chosen"].to_numpy(), user
        )


def choosing_in(past: Past) -> Choosing | None:
    """`None` unless the log has enough impressions, and has prices or repeats."""
    if not isinstance(past, RealPast) or (rows := past.dataset.impressions) is None:
        return None
    if "price" not in rows and not past.world.repeats:
        return None
    split, date = past.data.split, past.dataset.about.test_from
    # What was shown beside a held-out item, or after it, is held out too.
    ends = rows["user"].map(split.unknown_rows().groupby("user")["time"].min().astype("Int64"))
    is_late = (rows["time"] >= ends).fillna(False) | (date is not None and rows["time"] >= date)
    rows = rows[~rows["slate"].isin(rows["slate"][is_late])]
    if rows["chosen"].sum() < FEWEST_CHOICES:
        return None
    return Choosing(past, rows, split.known_rows())


def panel_in(past: Past) -> Choosing | None:
    found = past.derived(choosing_in)
    return found if found and found.is_a_panel else None


def _loyalty(times: Floats | int) -> Floats:
    """The log of the user's smoothed share of purchases, less what all its items have alike."""
    return cast(Floats, np.log1p(2 * np.asarray(times)))


def _with_history(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """With the `times` that each item had been bought, and whether it was in the latest basket."""
    rows = rows.assign(time=rows.groupby("slate")["time"].transform("min"))
    rows = rows.sort_values("time", kind="stable", ignore_index=True)
    known = known[[*_PAIR, "time"]].sort_values("time", kind="stable")
    of_items = known.assign(times=known.groupby(_PAIR).cumcount() + 1)
    of_items["item_moment"] = of_items["user_moment"] = known["time"].rank(method="dense")
    of_users = of_items[["user", "time", "user_moment"]]
    for earlier, by in ((of_items.drop(columns="user_moment"), _PAIR), (of_users, ["user"])):
        rows = pd.merge_asof(rows, earlier, on="time", by=by, allow_exact_matches=False)
    is_latest = rows["item_moment"] == rows["user_moment"]
    return rows.assign(times=rows["times"].fillna(0), is_latest=is_latest)
