"""Tests on counts and on paired scores. SciPy is imported where it is used."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ALPHA = 0.05
POWER = 0.8
RESAMPLES = 10_000
FEWEST_FLIPS = 6
"""Fewer users than this cannot reach `ALPHA`, even if all of them flip one way."""
FEWEST_EQUAL = 3
"""The seeds in all of which a gap must be the same, to be claimed for that."""
MOST_NEEDED = 10**9


class Resampled(NamedTuple):
    interval: tuple[float, float]
    p: float


def mcnemar(only_a: int, only_b: int) -> float:
    """The exact two-sided p, from the users whom just one of two runs gets right."""
    from scipy.special import bdtr

    flips = only_a + only_b
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), flips, 0.5))) if flips else 1.0


def above_rate(hits: int, cases: int, rate: float) -> float:
    """The exact one-sided p for beating a published rate, which is taken to have no error."""
    from scipy.stats import binomtest

    return float(binomtest(hits, cases, rate, alternative="greater").pvalue)


def holm(ps: Sequence[float]) -> list[float]:
    """The p values, in the order given, adjusted for there being several."""
    if len(ps) < 2:
        return list(ps)
    # Written out, since statsmodels' own is slow to import and walks the whole heap when called.
    order, adjusted = np.argsort(ps), np.empty(len(ps))
    adjusted[order] = np.maximum.accumulate(np.array(ps)[order] * np.arange(len(ps), 0, -1))
    return [min(p, 1.0) for p in adjusted.tolist()]


def paired_bootstrap(differences: Sequence[float]) -> Resampled:
    """A 95% percentile interval for the mean difference, and the two-sided p that goes with it."""
    # Ranks give few distinct differences, so a resample is one multinomial draw, whatever its size.
    values, counts = np.unique(np.round(differences, 12), return_counts=True)
    size, generator = len(differences), np.random.default_rng(0)
    draws = (generator.multinomial(size, counts / size, RESAMPLES // 20) for _ in range(20))
    means = np.round(np.concatenate([each @ values / size for each in draws]), 12)
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
    beyond = min(np.count_nonzero(means <= 0), np.count_nonzero(means >= 0))
    # A few users who all move one way resample as certainty. Chance does that 2 times in 2**moved.
    least = 2.0 ** (1 - int(counts[values != 0].sum()))
    p = max(2 * (int(beyond) + 1) / (RESAMPLES + 1), least)
    return Resampled((float(low), float(high)), min(1.0, p))


class Estimated(NamedTuple):
    mean: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """Two-sided, against a mean of 0."""


def t_test(values: Sequence[float], spread_if_tied: float = 0) -> Estimated:
    """The mean of independent values, with Student's 95% interval. One value has none.

    Values may tie by chance. `spread_if_tied` is their standard deviation by other evidence.
    """
    from scipy.special import stdtr, stdtrit

    size, mean = len(values), round(float(np.mean(values)), 12)
    if size < 2:
        return Estimated(mean)
    spread = float(np.std(values, ddof=1))
    error = (spread_if_tied if spread < 1e-12 else spread) / size**0.5
    if error < 1e-12:
        # With no spread there is no t. Between equals, a gap of a given size and sign has a chance
        # of at most 1 in 4, as when each side is 0 or 1 by a coin.
        return Estimated(mean, mean, mean, 2 * 0.25**size if mean else 1.0)
    reach = float(stdtrit(size - 1, 1 - ALPHA / 2)) * error
    return Estimated(
        mean, mean - reach, mean + reach, 2 * float(stdtr(size - 1, -abs(mean) / error))
    )


def needed(values: Sequence[float]) -> int | None:
    """How many such values the t test needs to find their mean 4 times in 5; `None` if it is 0."""
    from scipy.special import nctdtr, stdtrit

    if len(values) < 2 or not (mean := abs(round(float(np.mean(values)), 12))):
        return None
    if (spread := float(np.std(values, ddof=1))) < 1e-12:
        return FEWEST_EQUAL

    def is_enough(size: int) -> bool:
        critical = stdtrit(size - 1, 1 - ALPHA / 2)
        missed = nctdtr(size - 1, mean / spread * size**0.5, critical)
        return not missed > 1 - POWER  # far out in the tail it is NaN

    return bisect_left(range(MOST_NEEDED), True, lo=2, key=is_enough)


def detectable(users: int, flips: int) -> float | None:
    """The least gap in a hit rate that McNemar's test finds 4 times in 5, given so many flips.

    `None` where there are too few users for any gap to be found.
    """
    from scipy.special import bdtr, betaincinv

    if users < FEWEST_FLIPS:
        return None
    flips = max(flips, FEWEST_FLIPS)
    most_against = int(np.count_nonzero(2 * bdtr(np.arange(flips), flips, 0.5) < ALPHA)) - 1
    share = float(betaincinv(flips - most_against, most_against + 1, POWER))
    return max(flips * (2 * share - 1), FEWEST_FLIPS) / users


def detectable_mean(differences: Sequence[float]) -> float | None:
    """`detectable`, where each user has a share of hits and not just one or none."""
    from scipy.special import ndtri

    if len(differences) < FEWEST_FLIPS or not np.ptp(differences):
        return detectable(len(differences), 0)
    error = np.std(differences, ddof=1) / np.sqrt(len(differences))
    return float((ndtri(1 - ALPHA / 2) + ndtri(POWER)) * error)


def p_text(p: float) -> str:
    return f"{p:.2f}" if p >= 0.1 else f"{p:.3f}" if p >= 0.001 else f"{max(p, 1e-300):.1e}"


def stars(p: float) -> str:
    return "*" * sum(p < level for level in (ALPHA, 0.01, 0.001))
