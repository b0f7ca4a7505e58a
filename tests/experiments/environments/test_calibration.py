"""The wish to skip and position bias, fitted to what was measured."""

import numpy as np
import pandas as pd
import pytest

from harp.experiments import compare, simulate, swap
from harp.experiments.environments.users.impressions import position_bias
from harp.protocols import InputError

SMALL = {"data.synthetic": {"users": 100, "items": 120, "topics": 4}, "loop.rounds": 1}


def first(run):
    return run.summary.rounds[0]["acceptance"]


def test_the_first_round_has_the_rate_and_a_swap_keeps_the_people():
    given = SMALL | {"loop.acceptance": 0.3, "loop.position_bias": 0.2}
    ease = simulate("synthetic", given, preset="ease", seeds=[1, 2], name="ease")
    assert [first(each) for each in ease] == [0.3, 0.3]
    assert "skipping, to a first acceptance of 0.3 for ease" in ease[0].summary.assumptions
    swapped = swap(ease[0], {"preset": "random"}, workers=2).run
    named = simulate("synthetic", given | {"loop.acceptance_of": "ease"}, preset="random", seed=1)
    assert first(swapped) == first(named) < 0.25
    apart = simulate("synthetic", given, preset="random", seeds=[1, 2])
    assert "fitted anew in each" in compare(ease, apart).verdict
    assert first(swap(ease[0], {"loop.slate": 1}).run) < 0.2


def for_some(user, world, count):
    return [] if int(user.address.id[-1]) % 2 else [item.id for item in world.agents("item")]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"loop.acceptance": 1}, "less than 1"),
        ({"loop.acceptance": 0.001}, "It takes 1,000 users"),
        ({"loop.acceptance": 0.8, "loop.acceptance_of": for_some}, "nothing to offer 50 of 100"),
        ({"loop.acceptance_of": "ease"}, "needs a rate"),
    ],
)
def test_a_rate_that_cannot_be_reached_is_refused(given, complaint):
    with pytest.raises(InputError, match=complaint):
        simulate("synthetic", SMALL | given, preset="random")


def impressions(bias, at_most_one, best_first=False):
    """Random slates of five, for 300 users. After each item, reading stops with that chance."""
    draw, odds, rows = np.random.default_rng(0), np.geomspace(0.04, 0.4, 300), []
    for number in range(6000):
        items = draw.choice(300, 5, False)
        items = np.sort(items)[::-1] if best_first else items
        read = odds[items] * (draw.random() < (1 - bias) ** np.arange(5))
        clicks = draw.random(5) < read
        if at_most_one:
            clicks = np.arange(5) == draw.choice(6, p=np.append(read, 1) / (read.sum() + 1))
        for place in draw.permutation(5):
            rows.append((number % 300, items[place], number, number, place + 1, int(clicks[place])))
    return pd.DataFrame(
        rows, columns=["user", "item", "time", "impression_id", "position", "click"]
    )


@pytest.mark.parametrize(
    ("bias", "at_most_one", "best_first"),
    [(0.3, True, False), (0.2, False, True), (0, False, True)],
)
def test_a_planted_position_bias_and_rate_are_learnt(bias, at_most_one, best_first):
    log = impressions(bias, at_most_one, best_first)
    log.to_csv("log.csv", index=False)
    finished = simulate("log.csv", preset="random", rounds=1)
    learnt, rate = finished.summary.fidelity, log.groupby("impression_id").click.max().mean()
    assert learnt["learnt_position_bias"] == pytest.approx(bias, abs=0.04)
    assert learnt["fitted_acceptance"] == pytest.approx(rate, abs=0.005)
    if not best_first:  # the log's recommender was random too
        assert first(finished) == pytest.approx(rate, abs=0.06)
        given = {"loop.pickiness": 0.9, "loop.position_bias": 0, "users": 5}
        said = simulate("log.csv", given, preset="random", rounds=1).summary.assumptions
        assert said.startswith("Assumed: how often people skip (pickiness 0.9)")


def test_positions_that_mean_something_else_give_no_bias():
    log = impressions(0.3, at_most_one=True)
    rows = log.assign(place=log.position - 1.0, chosen=log.click == 1)
    assert position_bias(rows, 0.3) == pytest.approx(0.3, abs=0.05)
    by_click = rows.sort_values("click", ascending=False).groupby("impression_id").cumcount()
    for places in (by_click, 4 - rows.place, rows.place.where(rows.chosen)):
        assert position_bias(rows.assign(place=places), 0.3) is None
