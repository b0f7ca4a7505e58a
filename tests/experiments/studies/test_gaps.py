"""Gaps that tie, and measures and slates that only one of two loops has."""

import numpy as np
import pytest
from scipy.stats import t

from harp.experiments import LoopComparison, compare, export_page, swap
from harp.experiments.results.analysis.gaps import gaps_of, with_tests
from harp.experiments.results.analysis.loops import _with_no_claim
from harp.experiments.results.analysis.replays import moved
from harp.protocols import Agent, Environment, InputError, Sync, Tip
from tests.support.worlds import listing, play

NOISE = np.array([[0.0], [1], [3]])


def judged(a, b):
    """Beside two measures that wander."""
    wandering = (NOISE, np.array([[1.0], [0], [4]]))
    figures = {"tied": (np.array(a, float), np.array(b, float)), "x": wandering, "y": wandering}
    return with_tests(gaps_of(figures, []), None)["tied"]


def test_means_that_tie_by_chance_have_the_spread_of_their_rounds():
    gap = judged(np.zeros((3, 4)), [[0, 1, 0, -5], [0, 1, 0, -5], [0, -1, 0, -3]])
    # Two of four rounds have a variance of 4/3. A seed's mean has 1/6, and that of three 1/18.
    error = (1 / 18) ** 0.5
    assert (gap.low, gap.high) == pytest.approx(t.interval(0.95, 2, -1, error))
    assert gap.p_alone == pytest.approx(2 * t.sf(1 / error, 2))
    assert gap.p == pytest.approx(3 * gap.p_alone)


def test_a_tie_is_corrected_unless_luck_has_no_part_in_the_measure():
    assert judged(NOISE, NOISE + 1).p == pytest.approx(3 * 2 / 4**3)
    assert judged(np.zeros((3, 1)), np.ones((3, 1))).p == pytest.approx(2 / 4**3)


class Counting(Environment):
    def measure(self, round):
        return {"callers": len(round.visitors)}


def test_a_measure_that_one_side_lacks_is_named():
    a = play(recommender=listing("a0"), name="plain")
    b = swap(a, {"environment": Counting}, name="counted").run
    assert "Only counted has callers, so that is not compared." in compare(a, b).warnings
    with pytest.raises(InputError, match="Only counted has callers"):
        compare(a, b, on="callers")


class Critic(Agent):
    after: tuple[str, ...] = ("opening",)

    def join(self, world):
        yield "critic:one"

    async def receive(self, turn, inbox):
        turn.send(Sync, Tip(item="item:a1"), ["user:u0"])


def test_where_no_tip_was_sent_none_was_taken():
    a = play(recommender=listing("b0"))
    b = swap(a, {"agents.critic": Critic}).run
    found = compare(a, b, on="Tips taken")
    assert (found.measures["tipped"].a, found.measures["tipped"].b) == (0, 0.5)
    assert any("falls where a tip is taken" in each for each in found.warnings)
    assert [line.get("tipped_by") for line in b.export()] == ["critic:one", None]
    with pytest.raises(InputError, match="critic:one is another kind of agent"):
        export_page(b, ["critic:one"], "page.html")


def test_a_gap_that_only_the_correction_hides_is_not_said_to_need_more_seeds():
    gaps = {"x": [4, 5, 8], "y": [1, -1, 2], "z": [1, -2, 2]}  # Alone, x has t = 4.71 and p = .042.
    figures = {name: (np.zeros((3, 1)), np.array([each], float).T) for name, each in gaps.items()}
    measures = with_tests(gaps_of(figures, []), None)
    found = LoopComparison.model_construct(on=None, seeds=(1, 2, 3), measures=measures)
    verdict = _with_no_claim(found).verdict
    assert "only one tested (p = 0.042)" in verdict and "would take" not in verdict


class Paging(Environment):
    pages: int = 1

    async def visit(self, session):
        for _ in range(self.pages):
            await session.choose(await session.recommend(count=1))


def test_visits_are_compared_step_by_step():
    a = play({"environment": Paging}, users=1, recommender=listing("b0", "b1"))
    with a.traced() as ours, swap(a, {"environment.pages": 2}).run.traced() as theirs:
        (change,) = moved(ours, theirs)
    assert (change.step, change.before, change.after) == (2, (), ("b1",))
