"""Rows whose user and item another row has too."""

import numpy as np
import pandas as pd

from harp.experiments.datasets.reviews import SetAside
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.values import Integers


def repeats(rows: pd.DataFrame, reviews: SetAside | None, published: bool) -> Mask:
    """All but the earliest of each pair.

    Between equal times the content decides. A published file has one order, so its first stays.
    """
    pairs = _pairs(rows)
    repeated = np.zeros(len(rows), dtype=bool)
    in_order = np.sort(pairs)
    twice = in_order[1:][in_order[1:] == in_order[:-1]]
    del in_order
    if not len(twice):
        return repeated
    at = np.flatnonzero(pd.Series(pairs, copy=False).isin(twice))
    keys = [rows["time"].to_numpy()[at]]  # the last key decides first
    if not published:
        keys.insert(0, -rows["rating"].to_numpy()[at])
    if reviews and not published:
        written = reviews.read(rows["review"].to_numpy()[at])
        keys.insert(0, -pd.factorize(written, sort=True)[0])
    at = at[np.lexsort(keys)]
    repeated[at] = pd.Series(pairs[at]).duplicated().to_numpy()
    return repeated


def also_in(rows: pd.DataFrame, split: str, earlier: str) -> Mask:
    """The rows of one part of a split whose pair an earlier part has."""
    pairs = _pairs(rows)
    found: Mask = pd.Series(pairs).isin(pairs[(rows["split"] == earlier).to_numpy()]).to_numpy()
    return found & (rows["split"] == split).to_numpy()


def _pairs(rows: pd.DataFrame) -> Integers:
    pairs = rows["user_code"].to_numpy().astype(np.int64)
    pairs <<= 32
    pairs += rows["item_code"].to_numpy()
    return pairs
