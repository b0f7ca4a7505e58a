"""What the ladder's runs show together: who was repaired by which stage, and E1 to E3."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harp.experiments.results.statistics.significance import mcnemar
from harp.protocols import Frozen, Result

Ranks = Sequence[int]
Array = NDArray[Any]

STRATA = (1, 3, 5)
"""The last baseline rank of each stratum; a fourth has the rest."""
SMALLEST_STRATUM = 20
FOLDS = 5
PERMUTATIONS = 1000


class Repairs(Frozen):
    """Rankings, by hit or miss under (memory, dialogue, harp)."""

    gate: int
    """(0, 1, 1)"""
    sync: int
    """(0, 0, 1)"""
    gate_regressions: int
    """(1, 0, 0)"""
    sync_regressions: int
    """(1, 1, 0)"""
    net: int


class Evidence(Frozen):
    statistic: float
    p: float
    counts: tuple[int, ...] = ()


def ranks(results: Sequence[Result], *, first_only: bool = False) -> list[int]:
    """The best placed target of each ranking, or of each user's first.

    A failed case ranks behind every candidate.
    """
    found: dict[str, dict[int, int]] = {}
    for result in results:
        rank, rounds = result.rank or len(result.candidates) + 1, found.setdefault(result.user, {})
        rounds[result.round] = min(rank, rounds.get(result.round, rank))
    return [rank for each in found.values() for rank in [*each.values()][: first_only or None]]


def repairs(memory: Ranks, dialogue: Ranks, harp: Ranks) -> Repairs:
    triples = zip(memory, dialogue, harp, strict=True)
    seen = Counter("".join(str(int(rank == 1)) for rank in triple) for triple in triples)
    return Repairs(
        gate=seen["011"],
        sync=seen["001"],
        gate_regressions=seen["100"],
        sync_regressions=seen["110"],
        net=seen["011"] + seen["001"] - seen["100"] - seen["110"],
    )


def stratified_ranks(memory: Ranks, monologue: Ranks, dialogue: Ranks) -> Evidence | None:
    """E1: Wilcoxon's z in each stratum of baseline rank, combined by Stouffer's method.

    A stratum's size is its users whose ranks differ. A positive z favours dialogue.
    """
    from scipy.stats import norm, wilcoxon

    gaps, strata = np.subtract(monologue, dialogue), np.searchsorted(STRATA, memory)
    moved = (gaps[(strata == stratum) & (gaps != 0)] for stratum in range(len(STRATA) + 1))
    if not (large := [each for each in moved if len(each) >= SMALLEST_STRATUM]):
        return None
    sizes = [len(each) for each in large]
    tests: list[Any] = [wilcoxon(each, alternative="greater", method="approx") for each in large]
    z = float(np.sqrt(sizes) @ [test.zstatistic for test in tests]) / math.sqrt(sum(sizes))
    return Evidence(statistic=z, p=float(2 * norm.sf(abs(z))), counts=tuple(sizes))


def improved_users(memory: Ranks, monologue: Ranks, dialogue: Ranks) -> Evidence:
    """E2: of memory's misses, those that dialogue alone repairs against those of monologue."""
    missed = [(a, b) for base, a, b in zip(memory, monologue, dialogue, strict=True) if base != 1]
    counts = sum(a != 1 == b for a, b in missed), sum(a == 1 != b for a, b in missed)
    return Evidence(statistic=counts[0] - counts[1], p=mcnemar(*counts), counts=counts)


def separability(memory: Ranks, monologue: Ranks, dialogue: Ranks) -> Evidence | None:
    """E3: how well a logistic regression on (r, r², r × memory's r) tells the two runs apart.

    A user's two ranks share a fold, and a permutation swaps their labels, as they are paired.
    """
    users = len(memory)
    if users < 2 * FOLDS:
        return None
    rows = np.column_stack([np.concatenate([monologue, dialogue]), np.tile(memory, 2)])
    # Users with the same ranks are fitted as one weighted row, which makes 5,000 fits quick.
    cells, cell = np.unique(rows, axis=0, return_inverse=True)
    rank, base = (cells / cells.max()).T
    features = np.column_stack([np.ones(len(cells)), rank, rank**2, rank * base])
    generator = np.random.default_rng(0)
    place = (np.tile(generator.permutation(users) % FOLDS, 2) * len(cells) + cell.ravel()) * 2

    def accuracy(swapped: Array) -> float:
        labels = np.concatenate([swapped, 1 - swapped])
        held = np.bincount(place + labels, minlength=FOLDS * len(cells) * 2).reshape(FOLDS, -1, 2)
        says_dialogue = fit_logistic(features, held.sum(axis=0) - held) @ features.T > 1e-9
        return float(np.where(says_dialogue, held[..., 1], held[..., 0]).sum()) / (2 * users)

    observed = accuracy(np.zeros(users, int))
    matched = sum(
        accuracy(generator.integers(2, size=users)) >= observed for _ in range(PERMUTATIONS)
    )
    return Evidence(statistic=observed, p=(1 + matched) / (1 + PERMUTATIONS))


def fit_logistic(features: Array, counts: Array) -> Array:
    """Coefficients for each fold, by Newton's method, from counts by (fold, row, label)."""
    from scipy.special import expit

    ridge, totals = 1e-4, counts.sum(axis=2)
    weights = np.zeros((len(counts), features.shape[1]))
    for _ in range(25):
        chance = expit(weights @ features.T)
        slope = (counts[..., 1] - totals * chance) @ features - ridge * weights
        curve = (features.T * (totals * chance * (1 - chance))[:, None]) @ features
        step = np.linalg.solve(curve + ridge * np.eye(len(curve[0])), slope[..., None])[..., 0]
        weights += step
        if np.abs(step).max() < 1e-4:
            break
    return weights
