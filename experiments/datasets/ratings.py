"""Ratings on any scale, as numbers from 0 to 5."""

import math

import numpy as np

from harp.experiments.config.wording import counted
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import Numbers, numbers
from harp.protocols import InputError

SCALES = (1, 5, 10, 100)
WITHIN_SCALE = 0.99
"""The share of ratings that a scale must hold, so that one typing error does not change it."""
ENOUGH_TO_REACH_THE_TOP = 20
_CODES = (99, 999, 9999, -9, -99, -999, -9999)


def ratings(table: Table, name: str | None, reading: Reading) -> Numbers:
    """Out of 5, and NaN where there is none or they say nothing."""
    if name is None:
        return np.full(len(table.frame), np.nan)
    given = numbers(table.frame[name])
    coded = np.isin(given, reading.settings.unrated or _codes(given, name, reading))
    given = np.where(coded, np.nan, given) if coded.any() else given
    if (scale := _scale(given, reading)) is None:
        reading.warn(
            f"{name!r} is not used: its values are not ratings on a usual scale. If they are "
            "ratings, set data.rating_scale, and data.rating_floor if they go below 0."
        )
        return np.full(len(given), np.nan)
    low, high = scale
    usable = (given >= low) & (given <= high)
    found = np.where(usable, given if scale == (0, 5) else (given - low) * 5 / (high - low), np.nan)
    if (strays := ~usable & ~coded).any():
        reading.note(
            f"Kept with no rating: {counted(int(strays.sum()), 'row')} whose {name!r} is not a "
            f"number from {low:g} to {high:g} (first at {table.place(int(strays.argmax()))})."
        )
    if usable.sum() > 1 and np.nanmin(found) == np.nanmax(found) and not coded.any():
        reading.note("Every rating is the same, so ratings are not used.")
        return np.full(len(given), np.nan)
    if usable.any():
        _remark(given[usable], name, low, high, reading)
    return found


def _codes(given: Numbers, name: str, reading: Reading) -> list[float]:
    """Values so far from the others that they can only mean that there is no rating."""
    least, most = np.nanmin(given, initial=0), np.nanmax(given, initial=0)
    found: list[float] = []
    if least < 0 and reading.settings.rating_floor is None:
        alone = not ((given < 0) & (given > least)).any()
        if (least == -1 and alone and most > 2) or (least in _CODES and -least > 1.5 * most):
            found.append(least)
    if (
        most in _CODES
        and not reading.settings.rating_scale
        and not (given[given < most] > 20).any()
    ):
        found.append(most)
    for code in found:
        rows = counted(int((given == code).sum()), "row")
        reading.warn(f"{code:g} in {name!r} was taken to mean no rating, in {rows} (data.unrated).")
    return found


def _scale(given: Numbers, reading: Reading) -> tuple[float, float] | None:
    low, high = reading.settings.rating_floor, reading.settings.rating_scale
    rated = given[~np.isnan(given)]
    if not len(rated):
        return None
    strays = int(len(rated) * (1 - WITHIN_SCALE))
    signed = low is None and np.count_nonzero(rated < 0) > strays
    if high is None:
        sizes = np.abs(rated) if signed else rated
        high = next((s for s in SCALES if np.count_nonzero(sizes > s) <= strays), None)
        if high is None:
            return None
        top = math.ceil(sizes.max(initial=0, where=sizes <= high))
        # Among this many ratings, someone would have given one near the best.
        if signed or low or (len(rated) >= ENOUGH_TO_REACH_THE_TOP and 0 < top <= 0.7 * high):
            high = top
    low = -high if signed else low or 0
    if low >= high:
        raise InputError(f"data.rating_floor must be below the best rating, which is {high:g}.")
    return low, high


def _remark(given: Numbers, name: str, low: float, high: float, reading: Reading) -> None:
    stated, top = reading.settings.rating_scale, given.max()
    if low:
        reading.note(
            f"Ratings were taken as from {low:g} to {high:g} (data.rating_floor and "
            "data.rating_scale), and rescaled to 5."
        )
    elif high != 5:
        say = reading.note if stated or high in SCALES else reading.warn
        say(f"Ratings were taken as out of {high:g} (data.rating_scale), and rescaled to 5.")
    if not stated and top <= (0.8 if len(given) >= ENOUGH_TO_REACH_THE_TOP else 0.6) * high:
        reading.warn(
            f"No rating is above {top:g}, yet they were taken as out of {high:g}. If that is the "
            f"best possible: --set data.rating_scale={top:g}."
        )
    zeros = np.count_nonzero(given == 0)
    if zeros and not low and top > 3 and not reading.settings.unrated:
        reading.warn(
            f"0 in {name!r} counts as the worst rating, in {counted(int(zeros), 'row')}. If it "
            "means no rating: --set data.unrated=0."
        )
