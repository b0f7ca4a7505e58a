"""Unused columns whose values suggest that some rows, or their order, mean something else."""

import numpy as np

from harp.experiments.datasets.sampling import Column, Sample
from harp.experiments.datasets.values import signed_numbers

OF_AN_UNDOING = r"delet|cancel|refund|return|void|remov"
_OF_AN_AGE = r"\b(ago|recency)\b"


def mention_cautions(sample: Sample) -> None:
    warn, quantity = sample.reading.warn, sample.playing("quantity")
    has_returns = quantity is not None and (signed_numbers(quantity.cells) < 0).any()
    is_ordered = "time" in sample.parts or "sequence" in sample.parts
    for column in sample.free():
        name = repr(column.name)
        if not has_returns and _has_reversals(column):
            warn(
                f"{name} is negative in some rows, which count as choices. If they are returns: "
                f"--set data.columns.quantity={name}."
            )
        elif column.named(OF_AN_UNDOING) and not column.is_mostly_filled and column.is_dated:
            warn(
                f"{name} has a time in some rows, which count as choices. If they were undone, "
                "take them out of the file."
            )
        elif not is_ordered and _counts_back(column):
            warn(
                f"{name} is not used, and seems to count back in time. To use it, add a column of "
                "dates, or one of its negatives with --set data.columns.time=NAME."
            )


def _has_reversals(column: Column) -> bool:
    """A minority of negatives that mirror positives. A temperature would pass through 0."""
    if not column.cells.str.contains(r"^[-−(]\d|\d-$").any():
        return False
    values = signed_numbers(column.cells)
    below, above = values[values < 0], values[values > 0]
    return bool(
        np.isfinite(values).mean() > 0.9
        and 0 < 2 * len(below) < len(above)
        and np.isin(-below, above).mean() > 0.5
        and 10 * (values == 0).sum() < len(below)
        and not column.describes("user")
    )


def _counts_back(column: Column) -> bool:
    is_an_age = column.named(_OF_AN_AGE) and column.is_numeric
    return is_an_age and not (column.describes("user") or column.describes("item"))
