"""What shares a target's order or moment is held out with it."""

import numpy as np
import pandas as pd
import pytest

from harp.experiments import describe_dataset, known_interactions, recommend, run
from harp.experiments.api.settings import resolve
from harp.experiments.datasets import split as splitting
from harp.experiments.datasets.split import Split
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from tests.experiments.datasets.samples import choices, framed, load_text, targets

LOG = choices(each=9)
PAIRS, BASKET = LOG[["user", "item"]], LOG["step"] // 3
NUMBER = 5000 + BASKET * 100 + LOG["user"]
MAY = 1_714_953_600
AT_ONCE = {"timestamp": MAY + 3600 * BASKET}
IN_TURN = {"timestamp": MAY + 3600 * BASKET + LOG["step"]}


def pairs(frame):
    return set(zip(frame["user"].astype(str), frame["item"].astype(str), strict=True))


@pytest.mark.parametrize(
    "columns",
    [
        AT_ONCE,
        {**AT_ONCE, "line_no": LOG["step"] % 3 + 1},
        {**AT_ONCE, "Pos": LOG["step"] % 3 + 1},
        {**IN_TURN, "InvoiceNo": NUMBER},
        {"timestamp": MAY + 3600 * BASKET + (LOG["step"] == 8), "Beleg": "B" + NUMBER.astype(str)},
        {"pedido": NUMBER},
        {"session_id": NUMBER},
        {"order_id": NUMBER * 7919 % 10_007, "order_number": BASKET + 1},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_the_last_basket_is_held_out_and_the_one_before_is_the_warm_up(columns):
    dataset = framed(PAIRS.assign(**columns).sample(frac=1, random_state=0))
    assert pairs(known_interactions(dataset)) == pairs(LOG[BASKET < 2])
    assert pairs(known_interactions(dataset, before_warmup=True)) == pairs(LOG[BASKET < 1])
    assert set(targets(dataset).items()) < pairs(LOG[BASKET == 2])
    assert pairs(known_interactions(dataset, split="dev")) == pairs(LOG[BASKET < 1])


def test_orders_with_no_number_follow_the_rows():
    frame = PAIRS.assign(basket=[f"{hash((n,)) % 10**8:x}k" for n in NUMBER])
    assert pairs(known_interactions(framed(frame))) == pairs(LOG[BASKET < 2])


def test_the_earlier_clicks_of_a_session_are_history_unless_told_otherwise():
    frame = PAIRS.assign(**IN_TURN, session=NUMBER)
    assert pairs(known_interactions(framed(frame))) == pairs(LOG[LOG["step"] < 8])
    assert "data.columns.order='session'" in framed(frame).about.notes[0]
    as_orders = framed(frame, columns={"order": "session"})
    assert pairs(known_interactions(as_orders)) == pairs(LOG[BASKET < 2])


def test_users_with_few_baskets():
    baskets = {
        "one": ["abc"],
        "two": ["abc", "de"],
        "short": ["a", "bcd"],
        "three": ["a", "b", "c"],
    }
    made = [(u, i, at) for u, each in baskets.items() for at, b in enumerate(each) for i in b]
    dataset = framed(pd.DataFrame([*made, ("x", "z", 0)], columns=["user", "item", "time"]))
    split = Split(dataset, resolve({"candidates": 2}))
    cause = "has fewer than 2 items before its last basket"
    assert [user.id for user, why in split.unevaluable.items() if why == cause] == ["one", "short"]
    # With one basket left, the warm-up takes a single item of it.
    known = split.known_rows(before_warmup=True).groupby("user").size().to_dict()
    assert known == {"one": 3, "short": 4, "two": 2, "three": 1, "x": 1}


def test_a_date_does_not_part_an_order():
    frame = PAIRS.assign(**IN_TURN, order_id=NUMBER)
    dataset = framed(frame, test_from=str(MAY + 7200 + 7))
    assert pairs(known_interactions(dataset)) == pairs(LOG[BASKET < 2])


def test_a_published_format_keeps_its_protocol_and_says_how_often(tmp_path):
    times = np.where(LOG["user"] <= 10, AT_ONCE["timestamp"], IN_TURN["timestamp"])
    films = PAIRS.set_axis(["userId", "movieId"], axis=1).assign(rating=4, timestamp=times)
    published = load_text(tmp_path, films.to_csv(index=False))
    assert len(known_interactions(published)) == 40 * 8
    assert "In 10 of 40 cases (25%)" in " ".join(describe_dataset(published).notes)
    assert len(known_interactions(published, {"data.hold_out": "basket"})) == 30 * 8 + 10 * 6
    own = load_text(tmp_path, films.drop(columns="rating").to_csv(index=False))
    assert len(known_interactions(own)) == 30 * 8 + 10 * 6


def test_a_setting_gives_the_last_item_alone():
    dataset = framed(PAIRS.assign(**AT_ONCE, order_id=NUMBER), hold_out="item")
    assert len(known_interactions(dataset)) == 40 * 8


def test_a_run_shows_nothing_of_the_basket_and_then_recommends_none_of_it():
    finished = run(framed(PAIRS.assign(**AT_ONCE)), preset="popularity")
    shown = {(case.user, item) for case in finished.results() for item in case.candidates}
    assert len(shown & pairs(LOG)) == 40
    assert "80 rows" in finished.summary.notes[0]
    assert not {("1", each.item) for each in recommend(finished, "1", top=50)} & pairs(LOG)


@pytest.mark.parametrize("check", [assert_at_chance_on_random_targets, assert_blind_to_targets])
def test_both_leak_checks_cover_the_basket(check, monkeypatch):
    dataset = framed(PAIRS.assign(**AT_ONCE))
    check(dataset, preset="harp", users=8)
    check(dataset, preset="itemknn", users=8, warmup_rounds=2)
    with pytest.raises(AssertionError, match="of its test item's basket"):
        check(dataset, {"data.hold_out": "item"}, preset="itemknn", users=8)
    monkeypatch.setattr(splitting._Baskets, "starts", lambda _, rows: np.arange(len(rows)))
    with pytest.raises(AssertionError, match="of its test item's basket"):
        check(dataset, preset="itemknn", users=8)
