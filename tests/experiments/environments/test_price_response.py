"""People heed prices as far as the log's impressions say."""

import numpy as np
import pytest

from harp.experiments import DataSettings, fidelity, from_frames, simulate
from harp.experiments.environments.users.sparse_logit import SparseLogit
from tests.support.data import shared
from tests.support.shops import panel
from tests.support.worlds import events_of

REPEATS = {"data.repeats": True}


@pytest.mark.parametrize(("slope", "nothing"), [(0.8, None), (0.0, 1.0)])
def test_a_planted_response_is_recovered_with_its_interval(slope, nothing):
    found = fidelity(panel(slope, households=120, nothing=nothing), REPEATS)
    learnt = found.price_response.per_unit
    assert learnt.low < slope < learnt.high < learnt.low + 0.6
    assert found.choice_log_loss < found.choice_log_loss_of_chance - 0.1


def test_the_logit_agrees_with_statsmodels():
    from statsmodels.discrete.conditional_models import ConditionalLogit

    draw = np.random.default_rng(0)
    terms, slates = draw.normal(size=(1200, 2)), np.arange(1200) // 3
    utilities = (terms @ [1, -0.5] + draw.gumbel(size=1200)).reshape(-1, 3)
    chosen = (utilities == utilities.max(axis=1, keepdims=True)).ravel()
    theirs = ConditionalLogit(chosen.astype(int), terms, groups=slates).fit(disp=0)
    ours = SparseLogit(terms, np.zeros(1200, int), slates, chosen, slates).estimate(0)
    assert ours.value == pytest.approx(theirs.params[0], abs=0.002)
    assert (ours.low, ours.high) == pytest.approx(theirs.conf_int()[0], abs=0.015)


def test_the_last_impression_teaches_nothing():
    log = panel()
    is_last = log["timestamp"] == log["timestamp"].max()
    altered = log.copy()
    altered.loc[is_last, "label"] = np.roll(
        log.loc[is_last, "label"].to_numpy().reshape(-1, 3), 1, 1
    ).ravel()
    first, second = fidelity(log, REPEATS), fidelity(altered)
    assert first.price_response == second.price_response
    assert first.choices == 60 and second.choice_log_loss > first.choice_log_loss + 0.5


def test_a_result_says_whether_the_response_was_learnt_and_people_see_a_new_price():
    def loop(log, **more):
        data = from_frames(log, settings=DataSettings(repeats=True))
        return simulate(data, {"preset": "popularity", "loop.slate": 3, **more}, rounds=1)

    def oaks(run):
        return sum(event.item == "item:oak" for event in events_of(run, "took"))

    steady = loop(panel(wobble=0)).summary.assumptions
    assert "price response" in steady.partition("Assumed")[2]
    usual = loop(panel())
    assert "price response" in usual.summary.assumptions.partition("Assumed")[0]
    dear = {"loop.interventions": [{"round": 1, "edit_items": [{"id": "oak", "price": 14}]}]}
    assert oaks(usual) > 5 and oaks(loop(panel(), **dear)) == 0
    assert oaks(loop(panel(), **dear, **{"loop.price_response": 0})) == oaks(usual)


@pytest.mark.parametrize(
    ("name", "logit"), [("yogurt", 0.638), ("cracker", 0.419), ("catsup", 0.755)]
)
def test_real_panels_are_foreseen_as_well_as_by_a_logit_of_price_brand_and_history(name, logit):
    assert fidelity(shared("brands") / f"{name}.csv", REPEATS).choice_log_loss < logit + 0.02
