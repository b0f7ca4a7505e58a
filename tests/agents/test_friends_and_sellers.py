import pandas as pd
import pytest

from harp.agents.friends import WordOfMouth
from harp.agents.sellers import Sellers
from harp.agents.testing import check_stage
from harp.experiments import DataSettings, from_frames, simulate
from harp.protocols import (
    Act,
    Address,
    Edited,
    Item,
    Joined,
    Left,
    Listed,
    Rated,
    Restored,
    Sync,
    Tip,
    UserModel,
    Withdrawn,
)


class Keen(UserModel):
    stars: float = 5

    def appeal(self, past, user, items):
        return [30] * len(items)

    def skipping(self, past, user, pickiness):
        return 0

    def rating(self, past, user, items):
        return [self.stars] * len(items)


@pytest.fixture(scope="module")
def market():
    """u2 follows u1, who follows u0. Shop 7 sells `hit`, shop 8 `dud`, and nobody the rest."""
    rows = [(f"u{u}", f"p{(u + n) % 15}", n) for u in range(15) for n in range(3)]
    rows += [("other", "hit", 0), ("other", "dud", 1)]
    items = [("hit", "Hit", "7"), ("dud", "Dud", "8"), *((f"p{n}", f"P{n}", "") for n in range(15))]
    return from_frames(
        pd.DataFrame(rows, columns=["user", "item", "time"]),
        pd.DataFrame(items, columns=["item", "title", "shop_id"]),
        links=pd.DataFrame({"source": ["u1", "u2"], "target": ["u0", "u1"]}),
        settings=DataSettings(columns={"seller": "shop_id"}),
    )


def test_both_keep_the_contract():
    check_stage(WordOfMouth())
    check_stage(Sellers(), kind="seller")


@pytest.mark.parametrize(("stars", "takers"), [(99, ["u0", "u1", "u2"]), (-99, ["u0"])])
def test_what_was_liked_travels_one_link_a_round(market, stars, takers):
    finished = simulate(
        market,
        {"agents.user": "word-of-mouth", "loop.user": Keen(stars=stars), "trace_share": 0},
        rounds=4,
        recommender=lambda user, world, count: ["hit"] * (user.address == "user:u0"),
    )
    taken = [(e["round"], e["user"]) for e in finished.export() if e["accepted"] == "hit"]
    assert taken == list(enumerate(takers, 1))
    assert finished.summary.rounds[1]["tipped"] == pytest.approx((stars > 0) / 15, abs=1e-4)


def test_a_seller_copies_what_sold_and_one_that_is_starved_withdraws(market):
    def newest(user, world, count):
        late = sum(world.exposure.values()) >= 30
        return [item.id for item in world.linked("seller:7", "sells")][-1:] + ["dud"] * late

    sellers = {"use": "sellers", "patience": 2}
    settings = {
        "agents.seller": sellers,
        "loop.user": Keen,
        "preset": "random",
        "build.item": "rules",
    }
    finished = simulate(market, settings, rounds=3, recommender=newest)
    assert [e["slate"] for e in finished.export() if e["user"] == "u0"] == [
        ["hit"],
        ["hit+2"],
        ["hit+2+3"],
    ]
    assert [each["sellers"] for each in finished.summary.rounds] == [1, 1, 0.5]
    assert finished.exposure().groupby("seller")["taken"].sum().to_dict() == {
        "": 0,
        "7": 45,
        "8": 0,
    }
    with finished.opened() as (store, record):
        assert store.log(record.id).profiles([Address.item("hit+2")])


@pytest.mark.parametrize(
    ("act", "complaint"),
    [
        (Listed(item=Item(id="hit")), "not a new id"),
        (Listed(item=Item(id="same")), "1 time, first for seller:8: 'same' is not a new id"),
        (Act(), "Slates has no rule for it"),
        (Edited(item="item:hit", changes={"colour": "red"}), "the field 'colour'"),
        (Restored(items=("item:p0",)), "no `sells` link"),
        (Joined(user="user:u1"), "not a new address"),
        (Left(user="user:u1"), "did not open the account"),
        (Rated(user="user:u1", item="item:hit", rating=5), "did not open the account"),
        (Withdrawn(items=("item:p0",)), "no `sells` link"),
        (Tip(item="item:nowhere"), "not the address of a known item"),
    ],
)
def test_an_act_that_cannot_be_done_is_refused(market, act, complaint):
    class Rogue(Sellers):
        async def receive(self, turn, inbox):
            turn.send(Sync, act)

    given = {"agents.seller": Rogue, "loop.user": Keen}
    finished = simulate(market, given, rounds=2, preset="random")
    (warning,) = [each for each in finished.summary.warnings if "refused" in each]
    assert f"The act {act.kind} was refused" in warning
    assert complaint in warning
