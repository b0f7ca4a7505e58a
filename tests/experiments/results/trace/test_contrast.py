import math

import pytest

from harp.experiments import open_run, run
from harp.experiments.results.trace.contrast import contrast
from harp.experiments.results.trace.turns import LoggedTurn
from harp.protocols import ENVIRONMENT, Address, Placing, Ranking, Result, Understand


def test_shares_by_hand():
    pick = Placing(item="item:a", score=0.7, reason="", points={"fame": 3.0, "era": -1.0})
    target = Placing(item="item:b", score=0.3, reason="", points={"fame": -1.0, "era": 1.0})
    ranking, me = Ranking(placings=(pick, target)), Address.user("u")
    sent = Understand(
        id="0/user:u/0", round=1, sender=me, recipients=(ENVIRONMENT,), payload=ranking
    )
    result = Result(user="u", round=1, final=True, target="b", candidates=(), counts=())
    shares = contrast(LoggedTurn(0, "test", 1, me, [sent]), result).shares
    assert [(each.signal, round(each.share, 9)) for each in shares] == [
        ("fame", 0.8),
        ("era", -0.4),
    ]


@pytest.mark.parametrize("preset", ["harp", "harp-plus"])
def test_the_points_are_the_whole_of_why_the_pick_won(movies, preset):
    finished = run(movies, preset=preset, users=15)
    found = [finished.contrast(r.user) for r in finished.results() if r.rank != 1]
    assert any(share.share < 0 for each in found for share in each.shares)
    for each in found:
        assert math.fsum(s.share for s in each.shares) == pytest.approx(each.gap, abs=1e-9)
        # Both rankers' scores are a softmax of the points.
        odds = math.exp(math.fsum(s.target - s.pick for s in each.shares))
        assert odds * each.pick.score == pytest.approx(each.target.score, abs=0.005)


def test_a_ranker_with_no_points_has_one_share(many_runs):
    finished = open_run("popularity", many_runs)
    missed = next(r for r in finished.results() if r.scores[r.rank - 1] < r.scores[0])
    (share,) = finished.contrast(missed.user).shares
    assert share.share == missed.scores[0] - missed.scores[missed.rank - 1]
