"""Verdicts for some of the users, and on measures that are not always defined."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, ttest_rel
from statsmodels.stats.multitest import multipletests

from harp.experiments import (
    compare,
    describe_dataset,
    from_frames,
    load_dataset,
    run,
    simulate,
    swap,
)
from harp.protocols import Environment, InputError, UserModel
from tests.support.command import harp, harp_json

COUNTRIES = {f"u{number}": ("north", "south", "east")[number % 3] for number in range(45)}


class Predictable(UserModel):
    def appeal(self, past, user, items):
        return [-int(item.id[1:]) / 10 for item in items]


LOOP = {"loop.user": Predictable, "loop.pickiness": 0.9, "preset": "random"}


@pytest.fixture(scope="module")
def log():
    """Everyone's last item is the one numbered 0, and the lower an item's number the commoner."""
    draw, odds = np.random.default_rng(0), 1 / np.arange(1, 60)
    rows = [
        (user, f"i{item}", time)
        for user in COUNTRIES
        for time, item in enumerate([*draw.choice(59, 8, False, odds / odds.sum()) + 1, 0])
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


@pytest.fixture(scope="module")
def shop(log):
    return from_frames(log.assign(Country=log.user.map(COUNTRIES)))


def lowest_first(user, items):
    return [-int(item[1:]) for item in items]


def bad_in_the_south(user, items):
    return [
        score * (-1 if COUNTRIES[user] == "south" else 1) for score in lowest_first(user, items)
    ]


def test_columns_come_from_the_log_or_a_table_and_change_no_result(log, tmp_path):
    people = pd.DataFrame({"user_id": list(COUNTRIES), "age": range(20, 65)})
    people.assign(email=people.user_id + "@example.org").to_csv("users.csv", index=False)
    devices = np.resize(["phone", "laptop"], len(log))
    log.assign(country=log.user.map(COUNTRIES), device=devices).to_csv("log.csv", index=False)
    read = load_dataset(tmp_path)
    assert not [note for note in read.about.notes if "users.csv" in note]
    assert list(read.user_columns) == ["user", "country", "age"]
    report = describe_dataset(read)
    assert (report.user_columns, report.unused) == (("country", "age"), ("device",))
    assert dict(zip(read.user_columns.user, read.user_columns.country, strict=True)) == COUNTRIES
    assert read.content == from_frames(log, domain=read.about.domain).content


@pytest.mark.filterwarnings("ignore")
def test_a_ranking_verdict_for_each_country_has_holms_correction(shop):
    a = run(shop, recommender=lowest_first, name="a")
    b = run(shop, recommender=bad_in_the_south, name="b")
    found = harp_json("compare", "a", "b", "--by", "country")["segments"]
    assert {name: each["users"] for name, each in found.items()} == dict.fromkeys(found, 15)
    expected = multipletests([binomtest(0, 15).pvalue, 1, 1], method="holm")[1][0]
    assert (found["south"]["outcome"], found["south"]["p"]) == ("worse", pytest.approx(expected))
    assert found["north"]["outcome"] == found["east"]["outcome"] == "none"
    assert "B differs in: south (worse)." in " ".join(
        harp("compare", "a", "b", "--by", "Country").stdout.split()
    )
    assert sum(each.users for each in compare(a, b, by="history").segments.values()) == 45
    with pytest.raises(InputError, match="Did you mean 'Country'"):
        compare(a, b, by="county")


class Moody(Environment):
    shut: int = 2

    def measure(self, round):
        took = sum(event.kind == "took" for event in round.events)
        return {"sales": None if round.number == self.shut else took, "never": None}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_loops_by_country_and_with_undefined_rounds_agree_with_scipy(shop):
    how = {"seeds": [1, 2, 3], "rounds": 3}
    a = simulate(shop, LOOP | {"environment": Moody}, recommender=lowest_first, name="a", **how)
    moodier = LOOP | {"environment": Moody(shut=3)}
    b = simulate(shop, moodier, recommender=bad_in_the_south, name="b", **how)

    def accepted(group):
        slates = group.to_frame()
        south = slates[slates.user.map(COUNTRIES) == "south"]
        return south.accepted.notna().groupby(south.seed).mean()

    found = compare(a, b, on="acceptance", by="country")
    gap = found.segments["south"].measures["acceptance"]
    assert (gap.a, gap.b) == pytest.approx((accepted(a).mean(), accepted(b).mean()))
    assert gap.p_alone == pytest.approx(ttest_rel(accepted(a), accepted(b)).pvalue)
    assert found.segments["north"].measures["acceptance"].difference == 0
    assert found.segments["south"].outcome == "worse"
    assert found.fails("worse")
    with pytest.raises(InputError, match="gini is a measure of the whole world"):
        compare(a, b, on="gini", by="country")

    fork = swap(a, {"recommender": bad_in_the_south}, from_round=3, name="fork")
    assert (
        fork.comparison.rounds == compare(a, "fork", by="country").segments["south"].rounds == (3,)
    )

    # Only round 1 has sales in both.
    sales = compare(a, b, on="sales")
    before, after = ([each.summary.rounds[0]["sales"] for each in side] for side in (a, b))
    assert sales.measures["sales"].p == pytest.approx(ttest_rel(before, after).pvalue)
    assert [each is None for each in sales.measures["sales"].rounds] == [False, True, True]
    assert any("sales is undefined in 3 rounds of a" in each for each in sales.warnings)
    gate = harp("compare", "a", "b", "--on", "never", "--fail-if", "worse")
    assert (gate.exit_code, "never is undefined" in gate.stderr) == (2, True)
