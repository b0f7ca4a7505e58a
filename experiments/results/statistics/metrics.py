"""Metrics of rankings, with 95% intervals. The user is the unit, and a failed case is a miss."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from harp.protocols import Frozen, Result
from harp.protocols.results import habits_first

METRICS = ("hit@1", "hit@3", "hit@5", "ndcg@3", "ndcg@5", "mrr")
CATALOGUE_METRICS = ("recall@10", "recall@20", "ndcg@10", "ndcg@20")
OF_RANKS = ("hit", "recall", "precision", "ndcg", "map", "mrr")
OF_ITEMS = ("coverage", "novelty")
"""These go by what was recommended, and not by the targets."""
USUAL_DEPTH = 10

_Z = statistics.NormalDist().inv_cdf(0.975)

Method = Literal["own", "random", "popularity", "bought_before"]


class Scores(Frozen):
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


class Ranked(NamedTuple):
    """One ranking."""

    user: str
    ranks: Sequence[int | None]
    """Of each of its targets."""
    counts: Mapping[str, int] = {}
    """Its items, best first, with how many users were known to have each."""
    measured: Mapping[str, float] = {}


@dataclass(frozen=True)
class Measures:
    """The metrics to report, and the sizes that coverage and novelty are relative to."""

    metrics: tuple[str, ...] = METRICS
    items: int = 0
    users: int = 0

    def rankings(self, results: Iterable[Result], by: Method = "own") -> Iterator[Ranked]:
        """From results in order of user and round. Those of one round share a ranking."""
        with_items = any(_kind(metric) in OF_ITEMS for metric in self.metrics)
        for (user, _), shared in groupby(results, lambda result: (result.user, result.round)):
            cases = list(shared)
            ranks = [getattr(case, "rank" if by == "own" else f"{by}_rank") for case in cases]
            counts = _in_order(cases[0], by) if with_items else {}
            yield Ranked(user, ranks, counts, cases[0].measured)

    def by_user(self, metric: str, rankings: Sequence[Ranked]) -> list[float]:
        """A figure for each user, whose mean is the metric: the mean over the user's rankings."""
        kind, cutoff = _kind(metric), int(metric.partition("@")[2] or 0)
        users = [list(theirs) for _, theirs in groupby(rankings, lambda each: each.user)]

        def top(ranked: Ranked) -> list[str]:
            return list(ranked.counts)[: cutoff or USUAL_DEPTH]

        def value(ranked: Ranked) -> float:
            if kind == "novelty":
                bits = [math.log2(self.users / max(1, ranked.counts[i])) for i in top(ranked)]
                return statistics.fmean(bits or [0])
            return gain(metric, ranked.ranks) if kind in OF_RANKS else ranked.measured[metric]

        if kind == "coverage":
            shown = [{item for ranked in theirs for item in top(ranked)} for theirs in users]
            return _coverage(shown, self.items)
        return [math.fsum(map(value, theirs)) / len(theirs) for theirs in users]

    def score(self, rankings: Sequence[Ranked]) -> Scores:
        means, intervals = {}, {}
        for metric in self.metrics if rankings else ():
            values = self.by_user(metric, rankings)
            means[metric], intervals[metric] = statistics.fmean(values), interval(metric, values)
        return Scores(metrics=means, intervals=intervals)


def metrics_for(whole_catalogue: bool) -> tuple[str, ...]:
    return (*METRICS, *CATALOGUE_METRICS) if whole_catalogue else METRICS


def metric_name(metric: str) -> str:
    if (kind := _kind(metric)) in ("ndcg", "map", "mrr"):
        return metric.upper()
    return metric.capitalize() if kind in (*OF_RANKS, *OF_ITEMS) else metric


def gain(metric: str, ranks: Sequence[int | None]) -> float:
    """What one ranking scores, as trec_eval defines it, given the places of all its targets."""
    kind, cutoff = _kind(metric), int(metric.partition("@")[2] or 0)
    found = sorted(rank for rank in ranks if rank and not 0 < cutoff < rank)
    if not found:
        return 0.0
    match kind:
        case "hit":
            return 1.0
        case "recall":
            return len(found) / len(ranks)
        case "precision":
            return len(found) / cutoff
        case "map":
            return sum(hits / rank for hits, rank in enumerate(found, 1)) / len(ranks)
        case "ndcg":
            best = range(1, min(cutoff or len(ranks), len(ranks)) + 1)
            return _discounted(found) / _discounted(best)
    return 1 / found[0]


def is_rate(metric: str, values: Iterable[float]) -> bool:
    """Whether each user is simply a hit or a miss."""
    return _kind(metric) in ("hit", "recall") and set(values) <= {0, 1}


def interval(metric: str, values: Sequence[float]) -> tuple[float, float]:
    """Wilson's for a rate, and a normal one for any other mean."""
    if is_rate(metric, values):
        return wilson(sum(values), len(values))
    mean, size = statistics.fmean(values), len(values)
    squares = math.fsum((each - mean) ** 2 for each in values)
    half = _Z * math.sqrt(squares / (size - 1) / size) if size > 1 else max(1, abs(mean))
    if _kind(metric) in (*OF_RANKS, "coverage"):
        return max(0.0, mean - half), min(1.0, mean + half)
    return mean - half, mean + half


def wilson(hits: float, cases: int) -> tuple[float, float]:
    """Written out, because importing a library for it would add seconds to every run."""
    centre = (hits + _Z**2 / 2) / (cases + _Z**2)
    half = _Z * math.sqrt(hits * (cases - hits) / cases + _Z**2 / 4) / (cases + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def for_references(metrics: Iterable[str], whole_catalogue: bool) -> tuple[str, ...]:
    """Over the whole catalogue, Random and Popularity have their targets' places and no list."""
    kinds = OF_RANKS if whole_catalogue else (*OF_RANKS, *OF_ITEMS)
    return tuple(metric for metric in metrics if _kind(metric) in kinds)


def _kind(metric: str) -> str:
    """Nothing for a user's function, even one that is called `recall`."""
    kind, at, _ = metric.partition("@")
    return kind if at or kind not in ("hit", "recall", "precision") else ""


def _discounted(ranks: Iterable[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def _in_order(result: Result, by: Method) -> dict[str, int]:
    counts = dict(zip(result.candidates, result.counts, strict=True))
    by_popularity = sorted(counts, key=lambda item: -counts[item])
    if by == "popularity":
        return {item: counts[item] for item in by_popularity}
    if by == "bought_before":
        return {item: counts[item] for item in habits_first(by_popularity, result.history)}
    return counts if by == "random" else {item: counts[item] for item in result.ranking}


def _coverage(shown: Sequence[set[str]], items: int) -> list[float]:
    """The jackknife's pseudo-values, centred on the coverage, since that is no mean over users."""
    users = Counter(item for each in shown for item in each)
    alone = [sum(users[item] == 1 for item in each) for each in shown]
    usual = statistics.fmean(alone)
    return [(len(users) + (len(shown) - 1) * (each - usual)) / items for each in alone]
