"""Peers, user-based neighbours, and the gate that learns whom to trust."""

import math

import numpy as np
import pytest

from harp.agents.stages import PeerRanker
from harp.agents.testing import check_stage
from harp.experiments import run, swap
from harp.graph import TrustGate
from harp.graph.similar_users import SimilarUsers
from harp.graph.trust import Advice, fit_trust
from harp.protocols import Enquiry, Opinion, Poll, Ranking, Votes, Weighed
from tests.support.builders import dataset, payloads

# Each user's last item is held out, and the one before joins the graph after the warm-up.
TOWN = {
    "me": ["a", "b", "c", "x"],
    "twin": ["a", "b", "c", "x", "y"],
    "cousin": ["a", "y", "p", "q", "z"],
    "stranger": ["p", "q", "z", "y"],
}
CASE = {"users": ["me"], "candidates": 5}


def last(finished, kind):
    return payloads(finished.trace("me"), kind)[-1]


def test_userknn_sums_the_cosines_of_the_nearest_users():
    def scores(**settings):
        given = {f"understand.rank.{name}": value for name, value in settings.items()}
        placings = last(run(dataset(TOWN), given, preset="userknn", **CASE), Ranking).placings
        return {p.item.id: float(p.reason.split()[-1].rstrip(".")) for p in placings}

    twin, cousin = 3 / math.sqrt(3 * 4), 1 / math.sqrt(3 * 4)
    wanted = {"x": twin, "y": cousin, "p": cousin, "q": cousin, "z": 0}
    assert scores() == pytest.approx(wanted, abs=0.001)
    alone = dict.fromkeys(wanted, 0)
    assert scores(neighbours=1) == pytest.approx(alone | {"x": twin}, abs=0.001)
    assert scores(history=1) == alone | {"x": 0.5}


def test_users_who_tie_for_the_last_seat_share_it():
    town = {"me": "abcx", "one": "axpq", "two": "aypq"}
    finished = run(
        dataset(town),
        {"understand.rank.neighbours": 1},
        preset="userknn",
        users=["me"],
        candidates=4,
    )
    reasons = {p.item.id: p.reason for p in last(finished, Ranking).placings}
    assert reasons["x"] == "userknn scores it 0.167."  # half of 1 / 3


def test_peers_answer_from_their_own_histories_and_never_of_what_they_hold_out():
    finished = run(dataset(TOWN), preset="peers", **CASE)
    messages = finished.trace("me", round=2)
    opinions = {m.sender.id: m.payload.liked for m in messages if isinstance(m.payload, Opinion)}
    # The twin's `y` and the cousin's `z` are candidates, and are their own test items.
    assert {peer: sorted(liked) for peer, liked in opinions.items()} == {
        "twin": ["item:x"],
        "cousin": ["item:p", "item:q", "item:y"],
    }
    assert opinions["cousin"]["item:q"] == round(math.exp(-3 / 15), 3)
    bases = last(finished, Enquiry).neighbours
    length = math.sqrt(4 * (1 + 0.95**2 + 0.95**4))
    assert bases["user:twin"] == pytest.approx((1 + 0.95 + 0.95**2) / length, abs=1e-6)
    assert bases["user:cousin"] == pytest.approx(0.95**2 / length, abs=1e-6)
    weights = last(finished, Weighed).weights
    twin, cousin = (weights[f"user:{peer}"].score ** 2 for peer in ("twin", "cousin"))
    assert last(finished, Votes).liked["item:x"] == pytest.approx(twin / (twin + cousin), abs=1e-5)
    assert finished.results()[0].ranking[0] == "x"
    assert swap(finished, without="user:twin").run.results()[0].ranking[0] != "x"


def test_only_those_whom_the_gate_kept_are_asked_with_either_mind(movies, server):
    room = {"k": 6, "min_users": 3, "min_items": 3}
    for mind in ({}, server.settings):
        finished = run(movies, {"transmit.neighbours": room, **mind}, preset="peers", users=["u1"])
        (poll,) = finished.trace("u1", round=2, kind=Poll.__name__)
        weighed = payloads(finished.trace("u1"), Weighed)[-1]
        assert poll.recipients == tuple(each for each in weighed.kept if each.is_user)
        assert sum(each.is_user for each in weighed.weights) > len(poll.recipients) == 3
    assert (finished.summary.failed, finished.summary.calls.made) == (0, 6)


def test_trust_falls_for_whoever_adds_bad_advice_to_good():
    """In 50 cases both advise what is chosen. The second also advises something that never is."""
    cases = np.repeat(np.arange(50), 2)
    advice = Advice(
        *(cases, np.tile([0, 1], 50), np.tile([1.0, 2.0], 50), np.ones(100)),
        *(np.full(50, 0.02), np.full(50, 10.0)),
    )
    honest, shill = fit_trust(advice, np.ones(2), pull=0.5)
    assert honest > 1 > 0.2 > shill
    assert fit_trust(advice, np.ones(2), pull=1e9) == pytest.approx([1, 1])


def test_the_gate_learns_from_the_warm_up_whose_history_foretold_it():
    fans = {f"fan{n}": ["a", "b", "good", f"t{n}"] for n in range(6)}
    advisers = {"right": ["a", "good"], "wrong": ["a", "t0"]}
    finished = run(
        dataset(fans | advisers | {"other": ["t1", "t2"]}),
        {"understand.gate": "trust"},
        preset="peers",
        candidates=6,
    )
    messages = finished.trace("fan1")
    bases, weights = (
        payloads(messages, Enquiry)[-1].neighbours,
        payloads(messages, Weighed)[-1].weights,
    )
    trust = {peer: weights[f"user:{peer}"].score / bases[f"user:{peer}"] for peer in advisers}
    assert trust["right"] > 1 > trust["wrong"]


@pytest.mark.parametrize("stage", [TrustGate(), PeerRanker(), SimilarUsers()])
def test_they_keep_the_contract(stage):
    check_stage(stage)
