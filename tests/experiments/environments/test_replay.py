from collections import Counter

import pytest
from scipy.stats import chisquare

from harp.experiments.api.settings import resolve
from harp.experiments.datasets.dataset import User
from harp.experiments.environments.replay import Replay
from harp.protocols import Address, InputError, Item
from tests.support.builders import dataset

ANN = Address.user("ann")
HISTORIES = {"ann": "abcde", "bob": "fg", "cy": "hij", "wide": "klmnopqrstuvwx"}


def environment(data=None, **settings):
    return Replay(data or dataset(HISTORIES), resolve({"candidates": 4, **settings}))


def known(environment, user):
    return "".join(each.item.id for each in environment.split.known() if each.user.id == user)


def test_the_last_item_is_the_test_and_the_one_before_is_the_warm_up():
    made = environment()
    assert known(made, "ann") == "abc"
    assert [made.target(ANN, round).id for round in (1, 2)] == ["d", "e"]
    assert known(made, "bob") == "fg"
    assert made.split.unevaluable == {"user:bob": "has fewer than 3 items"}


def test_the_dev_split_drops_the_test_item_and_shifts_back():
    made = environment(split="dev")
    assert known(made, "ann") == "ab"
    assert [made.target(ANN, round).id for round in (1, 2)] == ["c", "d"]
    assert "item:e" not in made.split.catalogue
    assert known(made, "cy") == "hi"
    assert "user:cy" not in made.users


def test_equal_times_follow_the_seed_and_not_the_ids():
    data = dataset({"ann": range(10, 40), "bob": range(40, 60)}, same_time=True)
    orders = [environment(data, seed=seed).split.touched[ANN] for seed in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]
    assert orders[0] != sorted(orders[0])


def test_negatives_are_uniform_over_untouched_items_with_an_interaction():
    histories = {f"u{n}": "abc" for n in range(900)} | {"rest": "defghijk"}
    made = environment(dataset(histories, items={"z": Item(id="z")}))
    cases = [made.case(user, 2).candidates for user in made.users if user != "user:rest"]
    drawn = Counter(item.id for case in cases for item in case)
    assert drawn.pop("c") == 900
    assert sorted(drawn) == list("defghijk")
    assert chisquare(list(drawn.values())).pvalue > 0.001
    assert chisquare(list(Counter(case.index("item:c") for case in cases).values())).pvalue > 0.001


def test_negatives_by_popularity_favour_popular_items():
    histories = {f"u{n}": "abc" for n in range(200)} | {f"v{n}": "d" for n in range(90)}
    made = environment(dataset(histories | {"w": "ef"}), negatives="popularity", candidates=2)
    assert sum("item:d" in made.case(user, 2).candidates for user in made.users) > 185


def test_more_warm_up_rounds_leave_the_test_cases_alone():
    assert environment().case(ANN, 2) == environment(warmup_rounds=2).case(ANN, 3)


def test_a_user_with_too_few_untouched_items_is_counted_and_not_evaluated():
    assert "catalogue" in environment(candidates=12).split.unevaluable["user:wide"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["jazz", "jazz"]),
        ({"instruction": "test"}, ["", "jazz"]),
        ({"instruction": "none"}, ["", ""]),
        ({"split": "dev"}, ["", ""]),
    ],
)
def test_where_the_instruction_is_shown(settings, expected):
    data = dataset(HISTORIES, users={"ann": User(instruction="jazz", persona="kind")})
    made = environment(data, **settings)
    assert [made.instruction(ANN, final=final) for final in (False, True)] == expected
    assert made.persona(ANN) == ""


def test_shipped_candidates_are_used_or_refused():
    data = dataset(HISTORIES, users={"ann": User(candidates=("e", "x", "k"))})
    made = environment(data, negatives="shipped", users=["ann"])
    assert sorted(item.id for item in made.case(ANN, 2).candidates) == ["e", "k", "x"]
    assert environment(data, negatives="shipped").users == [ANN]
    with pytest.raises(InputError, match="'cy' has no shipped list"):
        environment(data, negatives="shipped", users=["cy"])


@pytest.mark.parametrize(("user", "cause"), [("bob", "fewer than 3"), ("anne", "mean 'ann'")])
def test_asking_for_a_user_who_cannot_be_evaluated_says_why(user, cause):
    with pytest.raises(InputError, match=cause):
        environment(users=[user])
