"""How well simulated people foresee what real ones chose at their last impression."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from harp.agents.guards import stage_errors
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.users.choosing import PriceResponse
from harp.experiments.environments.users.simulator import UserSimulator
from harp.experiments.results.analysis.fidelity import Interval, LearntResponse
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.populate import populate
from harp.protocols import Address
from harp.protocols.simulated import USER_SLOT

FEWEST_IMPRESSIONS = 3


def check_choices(dataset: Dataset, settings: Settings) -> dict[str, Any]:
    """Fields of a `Fidelity`. The people are fitted afresh, on all the other impressions."""
    if (shown := dataset.impressions) is None or settings.loop.user["use"] == "recorded":
        return {}
    slates = shown.groupby(["user", "slate"], as_index=False)["time"].min()
    slates = slates[slates.groupby("user")["slate"].transform("size") >= FEWEST_IMPRESSIONS]
    last = slates.sort_values(["time", "slate"]).drop_duplicates("user", keep="last")
    trimmed = _held_out_from(dataset, last.set_index("user")["time"].astype("Int64"))
    parts = trimmed.interactions.groupby("user")["split"]
    known = parts.agg(lambda own: (own == "train").sum())
    if not ((known > settings.warmup_rounds) & (known < parts.size())).any():
        return {}
    population = populate(trimmed, settings.model_copy(update={"users": None, "split": "test"}))
    assert isinstance(population, LoopPopulation)
    people, may_skip = population.people, not shown.groupby("slate")["chosen"].any().all()
    if people.reads:  # its `appeal` is not what it chooses by
        return {}
    scored = shown[shown["slate"].isin(last["slate"]) & shown["user"].isin(known.index[known > 0])]
    losses = [_loss(people, slate, may_skip) for _, slate in scored.groupby("slate")]
    return {
        "choice_log_loss": fmean(losses),
        "choice_log_loss_of_chance": fmean(np.log(scored.groupby("slate").size() + may_skip)),
        "choices": len(losses),
        "price_response": _described(people.prices.learnt()),
    }


def _held_out_from(dataset: Dataset, times: "pd.Series[int]") -> Dataset:
    """Without all that each user was shown from its time on. What it chose then is the test."""

    def is_late(rows: pd.DataFrame) -> "pd.Series[bool]":
        return (rows["time"] >= rows["user"].map(times)).fillna(False).astype(bool)

    rows, shown, passed = dataset.interactions, dataset.impressions, dataset.exposures
    assert shown is not None and passed is not None
    return replace(
        dataset,
        about=dataset.about.model_copy(update={"test_from": None}),
        interactions=rows.assign(split=is_late(rows).map({True: "test", False: "train"})),
        impressions=shown[~is_late(shown)],
        exposures=passed.assign(held_out=is_late(passed)),
        judged=None,
    )


def _loss(people: UserSimulator, slate: pd.DataFrame, may_skip: bool) -> float:
    """At the prices of that day. Where several items were chosen, it is their mean."""
    user, items = Address.user(slate["user"].iloc[0]), list(map(Address.item, slate["item"]))
    with stage_errors(USER_SLOT, people.model, f"user {user.id}"):
        appeal = np.array(people.margin(user, items))
    if "price" in slate:
        usual = np.array([people.prices.usual(item) for item in items], float)
        appeal -= np.nan_to_num(slate["price"].to_numpy() - usual) * people.price_slopes(items)
    chosen = slate["chosen"].to_numpy()
    if may_skip:
        appeal, chosen = np.append(appeal, 0), np.append(chosen, not chosen.any())
    return -float(log_softmax(appeal)[chosen].mean())


def _described(learnt: PriceResponse | None) -> LearntResponse | None:
    if learnt is None:
        return None
    return LearntResponse(
        per_unit=Interval(**learnt.per_unit._asdict()),
        relative=Interval(**learnt.relative._asdict()),
        used="per_unit" if learnt.is_per_unit else "relative",
    )
