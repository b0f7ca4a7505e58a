import numpy as np
import pytest

from harp.experiments.results.analysis import ladder, slices
from harp.experiments.results.analysis.misses import cause
from harp.experiments.results.analysis.rankings import _compared, difference
from harp.experiments.results.statistics.metrics import Measures, gain
from harp.protocols import ItemProfile, Result, UserProfile

ITEMS = tuple("abcdefghij")


def result(rank, user="u", gap=0.5, instruction=""):
    return Result(
        user=user,
        round=2,
        final=True,
        target=ITEMS[(rank or 1) - 1],
        candidates=ITEMS,
        counts=(1,) * 10,
        ranking=ITEMS if rank else (),
        scores=(0.9, *[0.9 - gap] * 9),
        instruction=instruction,
    )


def test_compare_names_the_users_and_counts_a_failure_as_a_miss():
    before = [result(rank, user) for user, rank in zip("wxyz", [1, 1, 2, None], strict=True)]
    after = [result(rank, user) for user, rank in zip("wxyz", [1, None, 1, 1], strict=True)]
    found = _compared([before], [after], ("a", "b"), (), Measures(("hit@1", "mrr")), "hit@1")
    assert (found.broken, found.repaired, found.p) == (("x",), ("y", "z"), 1)
    assert found.metrics["mrr"].difference == pytest.approx((3 - 2.5) / 4)


@pytest.mark.parametrize("metric", ["hit@1", "ndcg@3"])
def test_equal_methods_are_called_different_about_one_time_in_twenty(metric):
    draw, claims = np.random.default_rng(7), []
    for _ in range(200):
        ease = draw.uniform(0.2, 0.7, 600)
        gains = np.array([gain(metric, [rank]) for rank in range(11)])
        claims.append(
            difference(metric, *gains[np.minimum(draw.geometric(ease, (2, 600)), 10)].tolist()).p
        )
    assert 0.02 <= np.mean(np.array(claims) < 0.05) <= 0.08


def test_repairs_by_stage():
    triples = (
        [(2, 1, 1)] * 5 + [(2, 3, 1)] * 3 + [(1, 2, 2)] * 2 + [(1, 1, 4), (1, 2, 1), (2, 1, 2)]
    )
    assert ladder.repairs(*zip(*triples, strict=True)) == ladder.Repairs(
        gate=5, sync=3, gate_regressions=2, sync_regressions=1, net=5
    )


def test_e1_by_hand():
    # With every gap 1 in size, Wilcoxon's z is (ups - downs) / sqrt(n). The last stratum is small.
    triples = [(1, 2, 1)] * 20 + [(1, 1, 2)] * 5 + [(3, 3, 2)] * 36 + [(9, 1, 9)] * 19
    found = ladder.stratified_ranks(*zip(*triples, strict=True))
    assert found.counts == (25, 36)
    assert found.statistic == pytest.approx((5 * 3 + 6 * 6) / 61**0.5)


def test_e2_gives_the_papers_value():
    triples = [(2, 2, 1)] * 108 + [(2, 1, 2)] * 29 + [(2, 1, 1), (1, 2, 1)] * 40
    found = ladder.improved_users(*zip(*triples, strict=True))
    assert (found.counts, f"{found.p:.1e}") == ((108, 29), "6.7e-12")


def test_e3_separates_different_runs_and_not_equal_ones():
    draw = np.random.default_rng(0)
    memory, monologue, dialogue = (np.minimum(draw.geometric(p, 400), 10) for p in (0.4, 0.4, 0.6))
    assert ladder.separability(memory, monologue, dialogue).p < 0.01
    assert ladder.separability(memory, monologue, monologue) == ladder.Evidence(statistic=0.5, p=1)


def test_the_logistic_fit_agrees_with_statsmodels():
    from statsmodels.genmod import families, generalized_linear_model

    features = np.vander(np.linspace(0, 1, 8), 3)
    counts = np.random.default_rng(0).integers(20, 90, (1, 8, 2))
    theirs = generalized_linear_model.GLM(counts[0, :, ::-1], features, families.Binomial()).fit()
    assert ladder.fit_logistic(features, counts)[0] == pytest.approx(theirs.params, abs=1e-3)


@pytest.mark.parametrize(
    ("missed", "dialogue_rank", "serves", "expected"),
    [
        (result(None), 1, "jazz", "failed"),
        (result(8, instruction="some opera"), 3, "jazz", "near miss"),
        (result(8, gap=0.1, instruction="some opera"), 4, "jazz", "vocabulary"),
        (result(8, gap=0.2, instruction="Jazz, please"), 4, "jazz", "bandwidth"),
        (result(8, gap=0.31), 4, "polka", "model prior"),
        (result(8, gap=0.3), 4, "polka", "other"),
        (result(8, gap=0.6), 4, "jazz", "other"),
    ],
)
def test_the_first_rule_that_matches_explains_a_miss(missed, dialogue_rank, serves, expected):
    me, pick = UserProfile(primary_interests=("jazz",)), ItemProfile(serves=(serves,))
    assert cause(missed, dialogue_rank, me, pick) == expected


def test_bands_keep_equal_values_together():
    assert slices.bands([0, 0, 0, 0, 5, 6, 9, 20]) == {
        "0": [0, 1, 2, 3],
        "5–6": [4, 5],
        "9–20": [6, 7],
    }


def test_phrases_cluster_by_who_holds_them_and_by_their_words():
    tastes = [
        ("thai", "sushi"),
        ("jazz", "soul"),
        ("thai food",),
        ("soul", "jazz"),
        ("sushi", "thai"),
    ]
    profiles = {at: UserProfile(primary_interests=each) for at, each in enumerate(tastes)}
    assert list(slices.by_phrases(profiles, clusters=2).values()) == [[0, 2, 4], [1, 3]]


def test_profile_length_against_gain():
    profiles = {at: UserProfile(summary="word " * (at + 1)) for at in range(3)}
    before, after = [1, 0, 0], [0, 0, 1]
    assert slices.length_and_gain(profiles, before, after).r == pytest.approx(1)
    assert slices.length_and_gain(profiles, before, before) is None
