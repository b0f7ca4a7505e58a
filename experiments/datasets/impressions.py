"""The slates that a log says were shown, from which simulated people learn how to browse."""

import numpy as np
import pandas as pd

from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.values import numbers, texts

MOST_ROWS = 500_000
"""Of a longer log, a sample of whole slates is kept."""


def slates_shown(
    table: Table, rows: pd.DataFrame, chosen: Mask, parts: dict[str, str]
) -> pd.DataFrame | None:
    """In the shape of `Dataset.impressions`. With positions, a time will do to mark a slate."""
    name = parts.get("impression") or (parts.get("time") if "position" in parts else None)
    if name is None or chosen.all() or not chosen.any():
        return None
    places = numbers(table.frame[parts["position"]]) if "position" in parts else np.nan
    cells = texts(table.frame[name]).array
    shown = rows[["user", "item", "time"]].assign(slate=cells, chosen=chosen, place=places)
    shown = shown[(shown["slate"] != "") & (rows.get("split", "train") == "train")]
    lots = pd.util.hash_pandas_object(shown[["user", "slate"]], index=False)
    shown = shown.assign(slate=lots, place=shown["place"].rank(method="dense") - 1)
    shown = shown[lots % (len(shown) // MOST_ROWS + 1) == 0]
    return shown.sort_values(["slate", "place", "item"], ignore_index=True) if len(shown) else None
