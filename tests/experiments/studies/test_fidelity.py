import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from harp.experiments import fidelity, from_frames, simulate
from harp.experiments.results.analysis.fidelity import auc
from harp.protocols import InputError
from tests.support.command import harp, harp_json
from tests.support.data import shared

SMALL = {"data.synthetic": {"users": 120, "items": 150, "topics": 5}}


def test_auc_is_scikit_learn_s():
    draw = np.random.default_rng(0)
    real, scores = draw.integers(0, 2, 200), draw.integers(0, 9, 200)
    assert auc(real, scores) == pytest.approx(roc_auc_score(real, scores))


def test_on_coat_the_baselines_are_the_known_ones_and_fitted_beats_them():
    columns = [
        f"--set=data.columns.{name}={at}" for at, name in enumerate(["user", "item", "rating"], 1)
    ]
    log, truth = shared("coat/self-selected.csv"), shared("coat/randomly-shown.csv")
    found = harp_json("fidelity", log, "--truth", truth, *columns)
    assert found["pairs"] == 4640 - 366
    assert found["baselines"]["popularity"]["auc"] == pytest.approx(0.548, abs=0.001)
    assert found["auc"] > 0.775 and found["user_auc"] > 0.706


def test_fitted_comes_between_the_baselines_and_the_truth():
    fitted, true = (fidelity("synthetic", {**SMALL, "loop.user": u}) for u in ("fitted", "truth"))
    assert max(each.auc for each in fitted.baselines.values()) + 0.1 < fitted.auc < true.auc
    assert true.like_rate["model"] == pytest.approx(true.like_rate["real"], abs=0.03)
    assert fitted.rating_error["model"] < fitted.rating_error["user and item means"]


def test_what_is_popular_is_not_taken_to_be_liked():
    """Everyone is shown the first ten items and few click them. The rest are clicked when shown."""
    draw = np.random.default_rng(0)

    def shown(user, items):
        return [(user, item, int(draw.random() < (0.3 if item < 10 else 0.9))) for item in items]

    rows = [
        r
        for u in range(100)
        for r in shown(u, [*draw.choice(10, 8, False), *draw.choice(range(10, 60), 4, False)])
    ]
    truth = [row for user in range(100) for row in shown(user, range(20))]
    log, truth = (pd.DataFrame(each, columns=["user", "item", "label"]) for each in (rows, truth))
    found = fidelity(from_frames(log), truth=truth)
    assert found.baselines["popularity"].auc < 0.35 and found.auc > 0.7


def test_without_a_truth_it_scores_taking_as_a_loop_does(movies):
    found, brief = fidelity(movies), simulate(movies, rounds=1, preset="random").summary.fidelity
    assert found.ratios["1:1"] > found.ratios["1:9"] > found.baselines["popularity"].ratios["1:9"]
    assert found.ratios["1:9"] == pytest.approx(brief["agreement"], abs=1e-4)
    assert found.rating_error["model"] == pytest.approx(brief["rating_error"], abs=1e-4)
    assert "Kendall" in harp("fidelity", movies).stdout


def test_a_chat_model_is_scored_and_paid_once(movies, server):
    first, again = (
        fidelity(movies, {**server.settings, "loop.user": "mind"}, users=4) for _ in "12"
    )
    assert first == again and server.operations() == {"decide": 4}


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ({"user": ["u1", "u2"], "item": ["1", "2"]}, "does not say what was liked"),
        ({"user": ["x", "y"], "item": ["1", "2"], "rating": [1, 5]}, "nothing to score"),
        ({"user": ["u1", "u2"], "item": ["x", "y"], "rating": [4, 5]}, "2 of items that are not"),
    ],
)
def test_a_truth_that_cannot_score_is_refused(movies, rows, complaint):
    with pytest.raises(InputError, match=complaint):
        fidelity(movies, truth=pd.DataFrame(rows))
