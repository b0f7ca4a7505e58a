"""A shop's trade in a few figures, so that a simulated period can be set beside the real one."""

from collections.abc import Mapping

import pandas as pd

from harp.experiments.environments.measures import gini
from harp.protocols import Frozen

TITLES = {
    "orders": "Orders",
    "basket_size": "Lines in an order",
    "repeat_share": "Share of lines that are repeats",
    "revenue": "Revenue",
    "items_sold": "Items that sold",
    "sales_gini": "Gini of their lines",
    "top_tenth": "Share of revenue from their top tenth",
}


class SideBySide(Frozen):
    real: float
    simulated: float
    """The mean over the seeds."""
    error: float | None
    """Their difference, as a share of the real one."""


class TradeCheck(Frozen):
    days: float
    seeds: int
    figures: dict[str, SideBySide]


def figures_of(lines: pd.DataFrame) -> dict[str, float]:
    """Given `order`, `item`, `worth` and `repeat` for each line that was sold."""
    if lines.empty:
        return dict.fromkeys(TITLES, 0.0)
    orders, by_item = lines["order"].nunique(), lines.groupby("item")["worth"]
    revenue, best = lines["worth"].sum(), by_item.sum().nlargest(-(-by_item.ngroups // 10))
    return {
        "orders": orders,
        "basket_size": len(lines) / orders,
        "repeat_share": lines["repeat"].mean(),
        "revenue": revenue,
        "items_sold": by_item.ngroups,
        "sales_gini": gini(by_item.size().tolist()),
        "top_tenth": best.sum() / revenue if revenue else 0.0,
    }


def side_by_side(real: Mapping[str, float], simulated: pd.DataFrame) -> dict[str, SideBySide]:
    """`simulated` has a row of figures for each seed."""
    means = simulated.mean()
    return {
        name: SideBySide(
            real=value, simulated=means[name], error=means[name] / value - 1 if value else None
        )
        for name, value in real.items()
    }
