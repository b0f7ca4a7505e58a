import asyncio
import math

import pytest

from harp.agents.domains import Domain
from harp.agents.stages import BandedProfile, CoverageCritic, RuleProfile
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Experience,
    Interaction,
    Item,
    ItemProfile,
    Recollection,
    UserProfile,
    UserState,
)
from tests.support.builders import card

DOMAIN = Domain(
    name="food",
    fields={"categories": "preference", "city": "context", "ambience": "audience"},
    generic=("Restaurants",),
    lexicon={
        "preference": {"ice cream": ("gelato",), "cream": ()},
        "context": {"patio": ()},
        "audience": {"patio": (), "kids": ()},
    },
)


def profile_of(item, ratings=(), reviews=()):
    world, address = GraphWorld({"1": item}, DOMAIN, 0), Address.item("1")
    rows = [(rating, "") for rating in ratings] + [(None, review) for review in reviews]
    world.join((Interaction(Address.user(str(n)), address, 0, *r) for n, r in enumerate(rows)), 0)
    return asyncio.run(RuleProfile().build(world.dossier(address), None))


def test_rules_route_scan_and_keep_each_phrase_once():
    item = Item(
        id="1",
        categories=("Restaurants", "Thai"),
        attributes={"city": ("Toronto",), "ambience": ("thai", "casual")},
    )
    profile = profile_of(item, reviews=["The kids loved the ice creams on the patio."] * 2)
    assert profile.serves == ("thai", "ice cream")
    assert profile.context == ("toronto", "patio")
    assert profile.audience == ("casual", "kids")
    assert "city" in profile.sources["toronto"]
    assert "reviews" in profile.sources["ice cream"]


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [([], None), ([5] * 9, "inconsistent"), ([4] * 10, "high"), ([4] * 9 + [3.5], "average")],
)
def test_quality_bins(ratings, expected):
    assert profile_of(Item(id="1"), ratings).quality_signal == expected


def test_the_catalogues_own_statistics_are_used_as_given():
    assert profile_of(Item(id="1", rating=4.5, rating_count=200), [1]).quality_signal == "high"


REVIEW = "Eh. The soup was cold, and nobody came to the table for half an hour. More."


def history(*cards):
    return [Experience(Address.item(str(n)), c, review=REVIEW) for n, c in enumerate(cards)]


def test_three_bands():
    cards = [card(f"T{n}", f"c{n}", "all", city=f"city{n % 4}") for n in range(30)]
    bands = BandedProfile().bands(history(*cards))
    assert [seen.card.title for seen in bands.recent] == ["T25", "T26", "T27", "T28", "T29"]
    assert bands.recent[0].review == REVIEW.removesuffix(" More.")
    assert (bands.medium_size, bands.distant_size) == (10, 15)
    assert (bands.medium_categories[0].name, bands.medium_categories[0].weight) == ("all", 10)
    sizes = map(len, (bands.medium_categories, bands.medium_cities, bands.distant_categories))
    assert list(sizes) == [5, 3, 8]


def test_forgetting_weighs_by_age():
    assert BandedProfile().weights(3) == [1, 1, 1]
    expected = [0.5 + math.exp(-0.3), 0.5 + math.exp(-0.15), 1.5]
    assert BandedProfile(forgetting=True).weights(3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("proposal", "accepted"),
    [
        (UserProfile(primary_interests=("thai",), context=("toronto",)), True),
        (UserProfile(primary_interests=("thai",), context=("paris",)), False),
        (UserProfile(), False),
    ],
)
def test_the_critic_allows_the_loss_of_one_channel(proposal, accepted):
    target = ItemProfile(serves=("thai",), context=("toronto",), audience=("groups",))
    old = UserProfile(
        primary_interests=("thai",), context=("toronto",), behavior_pattern=("groups",)
    )
    warmups = (Recollection(pick=None, target=card(), target_profile=target, hit=False),)
    me = UserState(Address.user("1"), profile=old, warmups=warmups)
    assert CoverageCritic().judge(me, proposal).accepted is accepted
    assert CoverageCritic().judge(UserState(me.address, warmups=warmups), proposal).accepted
