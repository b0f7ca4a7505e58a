"""The simulator's own verdicts, checked against a truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harp.experiments import FittedUser, compare, fidelity, simulate, swap
from harp.experiments.results.analysis.verdict_check import Tried, verdicts_on
from harp.experiments.studies import verdict_check
from harp.protocols import InputError, UserModel, keyed_random
from tests.support.command import harp, harp_json
from tests.support.data import shared

USERS, ITEMS = 120, 40
DAY = pd.Timedelta(days=1)
COAT = {"data.columns": {"user": 1, "item": 2, "rating": 3}}


@pytest.fixture(autouse=True)
def one_round(monkeypatch, request):
    if "coat" not in request.node.name:
        monkeypatch.setattr(verdict_check, "ENOUGH_VISITS", 1)


@pytest.fixture
def tables():
    """Everyone rated everything. The log has ten of each one's, mostly of the worse items."""
    draw, rows = np.random.default_rng(0), []
    quality, odds = np.linspace(1.5, 4.5, ITEMS), np.linspace(3, 1, ITEMS) ** 2
    for user in range(USERS):
        logged = draw.choice(ITEMS, 10, False, odds / odds.sum()).tolist()
        ratings = np.clip(np.round(quality + draw.normal(0, 0.7, ITEMS)), 1, 5)
        order = [*logged, *(item for item in range(ITEMS) if item not in logged)]
        rows += [(f"u{user}", f"i{item}", at, ratings[item]) for at, item in enumerate(order)]
    table = pd.DataFrame(rows, columns=["user", "item", "time", "rating"])
    table[table.time < 10].to_csv("log.csv", index=False)
    table[table.time >= 10].drop(columns="time").to_csv("truth.csv", index=False)
    return table


class Contrary(FittedUser):
    def liking(self, past, user, items):
        return [1 - each for each in super().liking(past, user, items)]


class Follower(UserModel):
    def appeal(self, past, user, items):
        return [np.log1p(len(past.world.interactions(item))) for item in items]


class Aimless(UserModel):
    def appeal(self, past, user, items):
        return [keyed_random(0, "aimless", user, item).random() for item in items]


def best_first(user, world, count):
    return [f"i{item}" for item in reversed(range(ITEMS))]


def test_pairs_by_hand():
    high, low = np.array([1.0, 0.8] * 10), np.array([0.0, 0.1] * 10)
    tried = {
        "a": Tried(high, 0.5, 0.1),
        "twin": Tried(high[::-1], 0.1, 0.1),
        "b": Tried(low, 0.3, 0.1),
    }
    found = verdicts_on(tried, "a table", 1, "")
    assert (found.pairs, found.agreed, found.offline, found.passed) == (2, 1, 0, None)
    assert found.wrong == (("twin", "b"),)


def test_the_check_passes_and_a_verdict_then_carries_it(tables):
    how = {"rounds": 1, "seeds": [1, 2], "users": 20}
    a, b = (simulate("log.csv", preset=p, name=p, **how) for p in ("random", "popularity"))
    assert "harp fidelity DATA --verdicts" in compare(a, b).caption()
    own = f"{__file__}:best_first"
    words = "fidelity", "log.csv", "--truth", "truth.csv", "--verdicts", "--recommender", own
    found = harp_json(*words, "--plot", "check.svg")["verdicts"]
    assert found["passed"] and found["pairs"] > 25 and found["agreed"] > found["offline"]
    best = tables[tables.time >= 10].iloc[::-1].groupby("user").head(5)
    assert found["recommenders"][own]["real"] == pytest.approx((best.rating >= 4).mean())
    assert f"{found['agreed']} of {found['pairs']} pairs" in Path("check.svg").read_text()
    assert compare(a, b).check.agreed == found["agreed"]
    assert "The check passed" in " ".join(harp("compare", a.name, b.name).stdout.split())
    same = simulate("log.csv", {"data.files.truth": "truth.csv"}, preset="random", **how)
    assert compare(same, same).check.passed
    fork = swap(a, {"loop.user": "fixed"}, from_round=1).run
    assert compare(fork, fork).check is None
    other = simulate("log.csv", {"loop.user": "fixed"}, preset="random", **how)
    assert compare(other, other).check is None


@pytest.mark.parametrize("model", [Contrary, Follower])
def test_the_check_fails_a_wrong_user_model(tables, model):
    found = fidelity("log.csv", {"loop.user": model}, truth="truth.csv", verdicts=True).verdicts
    assert found.passed is False and ("best rated", "worst rated") in found.wrong


def test_under_a_date_the_truth_is_what_people_took(tables):
    log = tables[tables.time < 10].assign(time=lambda t: pd.Timestamp(2024, 1, 1) + t.time * DAY)
    log.drop(columns="rating").to_csv("dated.csv", index=False)
    found = fidelity("dated.csv", {"data.test_from": "2024-01-08"}, verdicts=True).verdicts
    assert "records only what was offered" in found.limits
    # Three of the 33 items that a user lacks are taken later.
    assert found.recommenders["random"].real == pytest.approx(3 / 33, abs=0.035)
    assert found.recommenders["popularity"].real > found.recommenders["least popular"].real


def test_a_check_with_no_truth_or_another_people_s_is_refused(tables):
    tables.assign(user="x" + tables.user).to_csv("others.csv", index=False)
    with pytest.raises(InputError, match="needs a truth"):
        fidelity("log.csv", verdicts=True)
    with pytest.raises(InputError, match=r"others.csv has nothing to score.*4,800 are of users"):
        fidelity("log.csv", truth="others.csv", verdicts=True)
    with pytest.raises(InputError, match="had no score for most"):
        fidelity("log.csv", truth="truth.csv", verdicts=True, recommenders=[lambda user, items: {}])


def test_people_who_choose_by_chance_give_no_verdict(tables):
    given = {"loop.user": Aimless, "loop.rounds": 1, "users": 10}
    a, b = (simulate("log.csv", given, preset=p, seeds=[1, 2]) for p in ("random", "popularity"))
    found = compare(a, b, on="gini")
    assert "no better than chance" in found.verdict
    assert (found.conclusive, found.outcome, found.differing) == (False, None, ())


def test_recorded_people_take_and_rate_what_the_table_says(tables):
    tables[(tables.time >= 10) & (tables.user != "u0")].to_csv("most.csv", index=False)
    given = {"loop.user": "recorded", "data.files.truth": "most.csv"}
    finished = simulate("log.csv", given, preset="random", rounds=1)
    slates, real = finished.to_frame(), tables.set_index(["user", "item"]).rating
    assert len(slates) == USERS - 1 and "u0" not in set(slates.user)
    shown = pd.DataFrame(e for e in finished.events() if e.kind == "shown")
    liked = [
        real[user[5:], item[5:]] >= 4 for user, item in zip(shown.agent, shown.item, strict=True)
    ]
    pleased = shown.assign(liked=liked).groupby("agent").liked.any().mean()
    assert finished.summary.rounds[0]["satisfaction"] == pytest.approx(pleased, abs=1e-5)
    took = slates.dropna(subset="accepted")
    assert list(took.rating) == list(real[list(zip(took.user, took.accepted, strict=True))])
    tables[tables.time.between(10, 15)].to_csv("few.csv", index=False)
    with pytest.raises(InputError, match="none judged over 40%"):
        simulate("log.csv", given | {"data.files.truth": "few.csv"}, rounds=1)


def test_on_coat_the_loop_orders_real_differences_rightly():
    log, truth = shared("coat/self-selected.csv"), shared("coat/randomly-shown.csv")
    found = fidelity(log, COAT, truth=truth, verdicts=True).verdicts
    assert found.agreed >= max(0.95 * found.pairs, found.offline)


def test_on_jester_fitted_likes_as_often_as_people_did():
    found = fidelity(shared("jester/log.csv"), truth=shared("jester/truth.csv"))
    assert found.like_rate["model"] == pytest.approx(found.like_rate["real"], abs=0.05)
    assert found.rating_error["model"] < found.rating_error["user and item means"]


def test_the_loops_of_a_check_share_a_chat_model_that_is_kept_busy(server, monkeypatch):
    panel = {name: {"preset": name} for name in ("random", "popularity")}
    monkeypatch.setattr(verdict_check, "panel_for", lambda _: panel)
    given = {"loop.user": "mind", "data.synthetic": {"users": 8, "items": 40, "history": 5}}
    found = fidelity("synthetic", given | server.settings, concurrency=1, verdicts=True)
    # Each person decides once when it is scored, and once on the slate of each recommender.
    assert found.verdicts is not None
    assert server.operations()["decide"] == 8 * 3
