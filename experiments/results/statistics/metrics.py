"""Hit@k, NDCG@k and MRR, with 95% intervals. A failed case is a miss."""

import math
import statistics
from collections.abc import Sequence

from harp.protocols import Frozen

METRICS = ("hit@1", "hit@3", "hit@5", "ndcg@3", "ndcg@5", "mrr")
CATALOGUE_METRICS = ("recall@10", "recall@20", "ndcg@10", "ndcg@20")

_Z = statistics.NormalDist().inv_cdf(0.975)


class Scores(Frozen):
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


def metrics_for(whole_catalogue: bool) -> tuple[str, ...]:
    return (*METRICS, *CATALOGUE_METRICS) if whole_catalogue else METRICS


def metric_name(metric: str) -> str:
    return metric.capitalize() if metric.startswith(("hit", "recall")) else metric.upper()


def gain(metric: str, rank: int | None) -> float:
    """What one case adds to a metric. With one target, `recall@k` is `hit@k`."""
    kind, _, cutoff = metric.partition("@")
    if rank is None or (cutoff and rank > int(cutoff)):
        return 0.0
    return {"hit": 1.0, "recall": 1.0, "ndcg": 1 / math.log2(rank + 1), "mrr": 1 / rank}[kind]


def wilson(hits: float, cases: int) -> tuple[float, float]:
    """Written out, because importing statsmodels would add seconds to every run."""
    centre = (hits + _Z**2 / 2) / (cases + _Z**2)
    half = _Z * math.sqrt(hits * (cases - hits) / cases + _Z**2 / 4) / (cases + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def score(ranks: Sequence[int | None], metrics: Sequence[str] = METRICS) -> Scores:
    """Wilson intervals for rates, and normal intervals for the means."""
    means, intervals = {}, {}
    for metric in metrics if ranks else ():
        gains = [gain(metric, rank) for rank in ranks]
        mean = means[metric] = statistics.fmean(gains)
        if metric.startswith(("hit", "recall")):
            intervals[metric] = wilson(sum(gains), len(gains))
        else:
            squares = math.fsum((each - mean) ** 2 for each in gains)
            half = _Z * math.sqrt(squares / (len(gains) - 1) / len(gains)) if len(gains) > 1 else 1
            intervals[metric] = (max(0.0, mean - half), min(1.0, mean + half))
    return Scores(metrics=means, intervals=intervals)
