import math
import random

import pytest
import pytrec_eval
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from harp.experiments.results.statistics.metrics import Measures, Ranked, wilson
from harp.protocols import Result


def score(ranks):
    return Measures().score([Ranked(str(user), [rank]) for user, rank in enumerate(ranks)])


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


@pytest.mark.parametrize("most_targets", [1, 6])
@pytest.mark.parametrize("k", [1, 3, 10, 50])
def test_metrics_agree_with_trec_eval(most_targets, k):
    draw, items = random.Random(k), [f"i{n}" for n in range(30)]
    lists = {f"u{n}": draw.sample(items, 20) for n in range(40)}
    targets = {user: draw.sample(items, draw.randint(1, most_targets)) for user in lists}
    names = {"hit": "success", "recall": "recall", "precision": "P", "ndcg": "ndcg_cut"}
    names = {
        f"{ours}@{k}": f"{theirs}_{k}" for ours, theirs in (names | {"map": "map_cut"}).items()
    }
    names |= {"mrr": "recip_rank", "map": "map", "ndcg": "ndcg"}
    judge = pytrec_eval.RelevanceEvaluator(
        {user: dict.fromkeys(each, 1) for user, each in targets.items()}, set(names.values())
    )
    expected = judge.evaluate({u: {i: -at for at, i in enumerate(r)} for u, r in lists.items()})
    rankings = [
        Ranked(user, [each.index(t) + 1 if t in each else None for t in targets[user]])
        for user, each in lists.items()
    ]
    for ours, theirs in names.items():
        figures = [expected[user][theirs] for user in lists]
        assert Measures().by_user(ours, rankings) == pytest.approx(figures), ours


def test_coverage_and_novelty_by_hand():
    rankings = [Ranked("a", [1], {"x": 8, "y": 2, "z": 1}), Ranked("b", [1], {"x": 8, "w": 0})]
    found = Measures(("coverage@2", "novelty@2"), items=10, users=8).score(rankings)
    assert found.metrics == pytest.approx({"coverage@2": 3 / 10, "novelty@2": (0 + 2 + 0 + 3) / 4})


def test_a_user_with_many_cases_counts_once():
    found = Measures(("hit@1",)).score([*[Ranked("a", [1])] * 9, Ranked("b", [2])])
    assert found.metrics == {"hit@1": 0.5}
    assert found.intervals["hit@1"] == pytest.approx(proportion_confint(1, 2, method="wilson"))
