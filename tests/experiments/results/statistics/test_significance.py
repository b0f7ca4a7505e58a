import numpy as np
import pytest
from scipy import stats

from harp.experiments.results.statistics import significance as s
from harp.experiments.results.statistics.metrics import wilson


@pytest.mark.parametrize(
    ("only_a", "only_b", "printed"),
    [
        (79, 77, 0.94),
        (51, 108, 7.2e-6),
        (104, 49, 1.0e-5),
        (43, 106, 2.5e-7),
        (62, 125, 4.8e-6),
        (108, 29, 6.7e-12),
        (0, 0, 1),
    ],
)
def test_mcnemar_gives_the_papers_values(only_a, only_b, printed):
    assert float(f"{s.mcnemar(only_a, only_b):.1e}") == printed


@pytest.mark.parametrize(
    ("hits", "cases", "printed"),
    [
        (4034, 7377, (0.5355, 0.5582)),
        (5498, 11734, (0.4595, 0.4776)),
        (3641, 5649, (0.6320, 0.6569)),
        (1782, 2950, (0.5863, 0.6216)),
    ],
)
def test_wilson_gives_the_papers_intervals(hits, cases, printed):
    assert wilson(hits, cases) == pytest.approx(printed, abs=5.1e-5)


def test_against_a_published_rate():
    assert f"{s.above_rate(4034, 7377, 0.5117):.1e}" == "8.1e-10"


def test_holm_by_hand():
    assert s.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_the_bootstrap_agrees_with_scipy():
    draw = np.random.default_rng(1)
    gaps = 1 / draw.integers(1, 9, 400) - 1 / draw.integers(1, 11, 400)
    theirs = stats.bootstrap((gaps,), np.mean, method="percentile", random_state=draw)
    ours = s.paired_bootstrap(gaps)
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval), abs=0.003)
    assert ours.p == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue, abs=0.02)


def test_three_users_who_all_gain_prove_nothing():
    assert s.paired_bootstrap([0.5, 0.5, 0.5]).p == 0.25
    assert s.detectable(3, 3) is None


def test_the_detectable_difference_is_found_four_times_in_five():
    users, flips = 1000, 150
    wins = np.random.default_rng(0).binomial(
        flips, 0.5 + s.detectable(users, flips) * users / flips / 2, 4000
    )
    assert np.mean([s.mcnemar(flips - w, w) < 0.05 for w in wins]) == pytest.approx(0.8, abs=0.02)
