"""The slates that a log says were shown: as lists to rank, and for people to learn from."""

import numpy as np
import pandas as pd

from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.values import numbers, texts

MOST_ROWS = 500_000
"""Of a longer log, a sample of whole slates is kept as impressions."""


def slates_in(
    table: Table, rows: pd.DataFrame, chosen: Mask, parts: dict[str, str], repeats: bool
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """`Dataset.candidates` and `Dataset.impressions`.

    A slate is a user's rows that share an impression, or else a time. A time alone is no proof
    that they were shown together, so people learn from it only with positions or prices.
    """
    name = parts.get("impression") or parts.get("time")
    if name is None or chosen.all() or not chosen.any():
        return None, None
    places = numbers(table.frame[parts["position"]]) if "position" in parts else np.nan
    cells = texts(table.frame[name]).array
    shown = rows[["user", "item", "time"]].assign(slate=cells, chosen=chosen, place=places)
    shown = shown.assign(**{each: rows[each] for each in ("price", "split") if each in rows})
    shown = shown[shown["slate"] != ""]
    is_sure = "impression" in parts or "position" in parts or "price" in rows
    return _candidates(shown, repeats), _impressions(shown) if is_sure else None


def _candidates(shown: pd.DataFrame, repeats: bool) -> pd.DataFrame | None:
    """The slates in which some items were chosen and some were not."""
    # The earliest list that holds a test item is the one in which it is ranked.
    shown = shown.sort_values(["time", "slate"], kind="stable", ignore_index=True)
    slates = shown.groupby(["user", "slate"], sort=False)
    mixed = slates["chosen"].transform("nunique") > 1
    # With repeats, only its time tells a test item's list from those of earlier purchases.
    columns = ["user", "item", "list", "chosen", *(["time"] if repeats else [])]
    lists = shown.assign(list=slates.ngroup())[columns]
    return lists[mixed].reset_index(drop=True) if mixed.any() else None


def _impressions(shown: pd.DataFrame) -> pd.DataFrame | None:
    if "split" in shown:
        shown = shown[shown["split"] == "train"].drop(columns="split")
    lots = pd.util.hash_pandas_object(shown[["user", "slate"]], index=False)
    shown = shown.assign(slate=lots, place=shown["place"].rank(method="dense") - 1)
    shown = shown[lots % (len(shown) // MOST_ROWS + 1) == 0]
    return shown.sort_values(["slate", "place", "item"], ignore_index=True) if len(shown) else None
