"""Fits the shop to the log before a date, and plays the time that really followed."""

import pandas as pd

from harp.agents.environments.shop import Shop
from harp.agents.environments.shop.demand import DAY, USUAL_DAYS
from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.results.analysis.trade import TradeCheck, figures_of, side_by_side
from harp.experiments.runner.aside import play_aside, set_aside
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.runner.temporary import scratch_store

SEEDS = 3
_LINE = ["order", "item", "worth", "repeat"]


def check_trade(
    dataset: Dataset, settings: Settings, shop: Shop, watch: Watcher | None
) -> TradeCheck:
    """No slate is shown, since the log already has whatever the real shop's recommender sold."""
    date, last = dataset.about.test_from, int(dataset.interactions["time"].max())
    assert date is not None
    days = (last - date) // DAY + 1
    rounds = max(1, round(days / (shop.days or USUAL_DAYS)))
    rules = shop.model_copy(update={"days": days / rounds, "slates": 0})
    simulated = []
    for seed in range(settings.seed, settings.seed + SEEDS):
        changes = {"loop.rounds": rounds, "seed": seed, "users": None, "agents": "off"}
        population = populate(dataset, set_aside(settings, rules, changes))
        with scratch_store() as store:
            log = play_aside(population, store, lambda *_: EmbeddedMind(), watch)
            lines = [
                (
                    f"{sale.round} {sale.values['order']} {sale.agent}",
                    *(sale.item, sale.quantity * sale.values["price"], sale.values["repeat"]),
                )
                for sale in log.barrier_events()
                if sale.kind == "took"
            ]
        simulated.append(figures_of(pd.DataFrame(lines, columns=_LINE)))
    figures = side_by_side(figures_of(_real_lines(dataset, date)), pd.DataFrame(simulated))
    return TradeCheck(days=days, seeds=SEEDS, figures=figures)


def _real_lines(dataset: Dataset, date: int) -> pd.DataFrame:
    rows = dataset.interactions
    listed = rows["item"].map({id: item.price for id, item in dataset.items.items()}).astype(float)
    prices = rows["price"].fillna(listed) if "price" in rows else listed
    first = rows.groupby(["user", "item"])["time"].transform("min")
    lines = rows.assign(worth=rows["quantity"] * prices, repeat=rows["time"] > first)
    return lines.loc[(rows["time"] >= date) & prices.notna(), _LINE]
