"""Checks what a recommender returns. What could only be read by a guess is refused."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from harp.agents.guards import InvalidOutput
from harp.experiments.runner.own_recommender.ids import KnownIds
from harp.graph.matrix import Floats
from harp.protocols import Address

LARGEST_SCORE = 1e100
FEWEST_FOR_AN_ORDER = 5
FEWEST_IN_A_CHANCE_ORDER = 10
"""So many rows are in order by chance once in three million cases."""


def as_items(given: Any, known: KnownIds) -> list[Address]:
    """Of a function that lists items."""
    wanted = "instead of a list of item ids, best first"
    if isinstance(given, Set) and not isinstance(given, type({}.keys())):
        raise InvalidOutput(f"a set, which has no order, {wanted}")
    if isinstance(given, pd.Series) and _is_by_item(given, known):
        raise InvalidOutput(f"a Series of figures by item {wanted}: return its index")
    has_scores = isinstance(given, Mapping) and any(each is not None for each in given.values())
    if has_scores or isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable):
        raise InvalidOutput(f"{given!r:.60} {wanted}")
    items = [each if isinstance(each, Address) else Address.item(str(each)) for each in given]
    if strange := [item.id for item in items if not (item.is_item and known.has_item(item.id))]:
        raise _unknown(strange, len(items), known)
    return items


def as_scores(given: Any, ids: Sequence[str], known: KnownIds) -> Floats:
    """Of a function that scores items. NaN where there is none."""
    if isinstance(given, pd.Series) and _is_labelled(given, ids):
        given = given.to_dict()
    elif isinstance(given, pd.Series) and _has_an_order_of_its_own(given, ids):
        raise InvalidOutput("a Series in another order than the items: index it by their ids")
    elif isinstance(given, np.ma.MaskedArray):
        given = np.where(np.ma.getmaskarray(given), np.nan, given.data)
    elif hasattr(given, "detach"):  # a tensor that is part of a model's graph
        given = given.detach().cpu().double()
    listed = _looked_up(given, ids, known) if isinstance(given, Mapping) else given
    wrong = InvalidOutput(f"{given!r:.60} instead of a score for each of {len(ids)} items")
    try:
        if np.asarray(listed).dtype.kind in "US":
            raise wrong
        scores: Floats = np.asarray(_within_a_float(listed), float).reshape(len(ids))
    except (TypeError, ValueError):
        raise wrong from None
    if len(ids) < len(known.items) and _are_the_ids_reordered(listed, ids):
        raise InvalidOutput(f"the ids themselves, {given!r:.60}, instead of a score for each")
    return bounded(scores)


def bounded(scores: Floats) -> Floats:
    """Minus infinity is no score."""
    return np.where(scores == -np.inf, np.nan, np.minimum(scores, LARGEST_SCORE))


def check_order_kept(given: Any, asked: Sequence[str], left: Sequence[str]) -> None:
    """Scores with no ids could belong to the list as it was handed over, or as it was left."""
    has_ids = isinstance(given, pd.Series) and _is_labelled(given, asked)
    if left != asked and not (has_ids or isinstance(given, Mapping)):
        raise InvalidOutput(
            "scores after changing the list of items: change a copy, or return a dict"
        )


def is_all_nan(given: Any, scores: Floats) -> bool:
    """A mapping that leaves the items out says that it has no score, which NaN need not mean."""
    if not np.isnan(scores).all():
        return False
    if isinstance(given, Mapping):
        return bool(given) and all(each is None or each != each for each in given.values())
    return bool(np.isnan(np.asarray(given, float)).any())


def refuse_all_nan(given: Any, known: KnownIds) -> None:
    if is_all_nan(given, as_scores(given, known.items, known)):
        raise InvalidOutput(
            f"{given!r:.60}: no score is a number (for a user that it cannot score, return {{}})"
        )


def _within_a_float(listed: Any) -> Any:
    """Whole numbers as large as times in nanoseconds would tie, so they count from the least."""
    values = np.asarray(listed)
    is_huge = values.dtype.kind in "iu" and values.size and values.min() > 2**53
    return values - values.min() if is_huge else values


def _looked_up(given: Mapping[Any, Any], ids: Sequence[str], known: KnownIds) -> list[Any]:
    if not all(type(key) is str for key in given):
        given = {key.id if isinstance(key, Address) else str(key): x for key, x in given.items()}
    found = [given.get(id) for id in ids]
    if any(each is None for each in found):
        strange = [key for key in given if not known.has_item(key)]
        if strange and (len(strange) == len(given) or any(map(known.misspelt_item, strange))):
            raise _unknown(strange, len(given), known)
    return found


def _unknown(strange: Sequence[str], among: int, known: KnownIds) -> InvalidOutput:
    first = next(filter(known.misspelt_item, strange), strange[0])
    like = known.misspelt_item(first) or known.items[0]
    return InvalidOutput(
        f"{len(strange):,} of {among:,} ids that are no known item, such as {first!r:.60} (ids are "
        f"text, as {like!r} is)"
    )


def _is_labelled(series: "pd.Series[Any]", ids: Sequence[str]) -> bool:
    """Whether its index holds the items, and not the numbers of rows."""
    if isinstance(series.index, pd.RangeIndex) and len(series) == len(ids):
        return False
    labels = {str(label).removesuffix(".0") for label in series.index}
    is_text = not pd.api.types.is_numeric_dtype(series.index)
    return is_text or len(series) != len(ids) or labels == set(ids)


def _has_an_order_of_its_own(series: "pd.Series[Any]", ids: Sequence[str]) -> bool:
    """As one has that was sorted by score, or cut out of a longer table with `isin`."""
    if len(series) < FEWEST_IN_A_CHANCE_ORDER or series.nunique() < 2:
        return False
    rows = series.index.to_numpy()
    if not series.index.is_monotonic_increasing:
        is_sorted = series.is_monotonic_increasing or series.is_monotonic_decreasing
        return is_sorted and sorted(rows) == list(range(len(rows)))
    has_gaps = rows[-1] - rows[0] >= len(rows)
    return bool(has_gaps and series.index.is_unique and list(ids) != sorted(ids))


def _is_by_item(series: "pd.Series[Any]", known: KnownIds) -> bool:
    """As `value_counts()` is. Its counts could pass for ids."""
    is_named = series.index.name is not None or not pd.api.types.is_numeric_dtype(series.index)
    is_named = is_named or series.name in ("count", "proportion")
    is_numeric = pd.api.types.is_numeric_dtype(series)
    return is_named and is_numeric and all(known.has_item(str(each)) for each in series.index)


def _are_the_ids_reordered(listed: Any, ids: Sequence[str]) -> bool:
    if len(ids) < FEWEST_FOR_AN_ORDER or not isinstance(listed, list):
        return False
    as_text = list(map(str, listed))
    return as_text != list(ids) and sorted(as_text) == sorted(ids)
