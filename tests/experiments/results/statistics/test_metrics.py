import math

import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from harp.experiments.results.statistics.metrics import score, wilson
from harp.protocols import Result


def test_metrics_by_hand_with_a_failure_in_the_denominator():
    assert score([1, 2, 4, 10, None]).metrics == pytest.approx(
        {
            "hit@1": 1 / 5,
            "hit@3": 2 / 5,
            "hit@5": 3 / 5,
            "ndcg@3": (1 + 1 / math.log2(3)) / 5,
            "ndcg@5": (1 + 1 / math.log2(3) + 1 / math.log2(5)) / 5,
            "mrr": (1 + 1 / 2 + 1 / 4 + 1 / 10) / 5,
        }
    )


@pytest.mark.parametrize(("hits", "cases"), [(0, 7), (7, 7), (3, 10), (4034, 7377)])
def test_wilson_agrees_with_statsmodels(hits, cases):
    assert wilson(hits, cases) == pytest.approx(proportion_confint(hits, cases, method="wilson"))


def test_the_interval_of_a_mean_agrees_with_scipy():
    ranks = [1, 2, 3, 4, 5] * 20
    gains = [1 / rank for rank in ranks]
    expected = stats.norm.interval(0.95, sum(gains) / 100, stats.sem(gains))
    assert score(ranks).intervals["mrr"] == pytest.approx(expected)


def test_the_references_break_ties_by_the_shuffled_order():
    case = Result(
        user="u", round=2, final=True, target="c", candidates=tuple("zcab"), counts=(5, 5, 5, 9)
    )
    assert (case.random_rank, case.popularity_rank) == (2, 3)
