"""What a study says of its winner, over several worlds."""

import pytest

from harp.experiments import Study, ablate
from harp.protocols import Environment


class Scored(Environment):
    """Its figures are the product of the variant's `skill` and the world's `sign`."""

    skill: int = 0
    sign: int = 1

    def measure(self, round):
        return dict.fromkeys(("points", "turns"), self.skill * self.sign)


def findings(skills, signs, measure):
    study = Study(
        variants={name: {"environment.skill": skill} for name, skill in skills.items()},
        worlds={name: {"environment.sign": sign} for name, sign in signs.items()},
        measures=[measure],
    )
    given = {"preset": "random", "environment": Scored, "loop.user": "truth", "users": 1}
    given["data.synthetic"] = {"users": 8, "items": 40, "history": 5}
    return ablate("synthetic", study, given, rounds=1, seeds=[1, 2, 3])


def test_a_reversal_is_named_though_no_world_has_a_clear_winner():
    found = findings({"old": 0, "twin": 0, "a": 1, "b": 1}, {"day": 1, "night": -1}, "points")
    said = found.winner_remark()
    assert said.startswith("By points, the worlds disagree.")
    assert "Against old, a is higher under day, and lower under night." in said


@pytest.mark.parametrize(("measure", "winner"), [("points", "new"), ("turns", "old")])
def test_the_winner_has_least_where_less_is_better(measure, winner):
    found = findings({"old": 1, "new": 2}, {"day": 1, "night": 2}, measure)
    assert found.winners() == {"day": (winner, True), "night": (winner, True)}
    assert "no world reverses" in found.winner_remark()
