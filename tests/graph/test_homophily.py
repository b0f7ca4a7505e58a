import pytest
from hypothesis import given
from hypothesis import strategies as st

from harp.graph import ChannelWeights, HomophilyGate, echoes, homophily
from harp.graph.homophily import channel_scores
from harp.graph.text.phrases import echoed
from harp.protocols import ItemProfile, UserProfile
from tests.support.builders import offer
from tests.support.profiles import profiles_of

USER = UserProfile(
    primary_interests=("thai cuisine", "vegetarian"),
    secondary_interests=("live music",),
    quality_bar="high",
    context=("toronto",),
    behavior_pattern=("groups",),
)
ITEM = ItemProfile(
    serves=("thai", "noodles", "vegetarian"),
    quality_signal="average",
    context=("toronto", "takeout"),
)

word = st.sampled_from(["thai", "Thai", "bar", "bars", "barber", "live", "music", "food", "&"])
phrases = st.lists(st.lists(word, min_size=1, max_size=3).map(" ".join), max_size=4).map(tuple)
users, items = profiles_of(phrases)
unit = st.floats(0, 1)
weights = st.lists(st.floats(0.01, 1), min_size=4, max_size=4).map(
    lambda raw: ChannelWeights(
        **{name: x / sum(raw) for name, x in zip(ChannelWeights.model_fields, raw, strict=True)}
    )
)


def test_worked_example_against_an_item():
    weight = HomophilyGate().weigh(USER, offer("item:1", profile=ITEM))
    assert weight.channels == (pytest.approx(2 / 3), 0.5, 1, None)
    assert weight.homophily == pytest.approx(2 / 3)
    assert weight.score == pytest.approx(0.8)


def test_worked_example_against_a_user():
    other = UserProfile(primary_interests=("thai", "jazz"))
    weight = HomophilyGate().weigh(USER, offer("user:2", profile=other))
    assert (weight.homophily, weight.score) == pytest.approx((0.4, 0.58))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("thai", "Thai cuisine", True),
        ("bar", "barber", False),
        ("wine bars", "bar", True),
        ("comedies", "comedy", True),
        ("movies", "movie", True),
        ("sandwiches", "sandwich", True),
        ("quiches", "quiche", True),
        ("glasses", "glass", True),
        ("heroes", "hero", True),
        ("sci-fi", "Sci Fi", True),
        ("children's books", "childrens book", True),
        ("news", "new", False),
        ("live music", "live jazz music", False),
        ("&", "anything", False),
    ],
)
def test_echo(first, second, expected):
    assert echoes(first, second) is echoes(second, first) is expected


@pytest.mark.parametrize(
    ("bar", "signal", "expected"),
    [
        ("high", "high", 1),
        ("high", "average", 0.5),
        ("high", "inconsistent", 0),
        ("average", "high", 1),
    ],
)
def test_quality_levels(bar, signal, expected):
    scores = channel_scores(UserProfile(quality_bar=bar), ItemProfile(quality_signal=signal))
    assert scores[1] == expected


@pytest.mark.parametrize(
    ("cities", "city", "expected"),
    [
        (("Tampa",), "tucson", 0),
        (("Tampa", "Tucson"), "tucson", 1),
        ((), "tucson", 1),
        (("Tampa",), "", 1),
    ],
)
def test_where_both_name_a_city_the_city_decides(cities, city, expected):
    me = UserProfile(city_preference=cities, context=("lunch", "takeout"))
    assert channel_scores(me, ItemProfile(context=("takeout",), city=city))[2] == expected


def test_empty_channels_and_a_missing_profile_are_neutral():
    assert homophily(UserProfile(), ITEM) == pytest.approx(0.5)
    assert HomophilyGate().weigh(USER, offer("item:1", base=2)).score == pytest.approx(1.4)


def test_weights_must_sum_to_one():
    with pytest.raises(ValueError, match="sum to 1"):
        ChannelWeights(preference=0.9)


@given(phrases, phrases)
def test_the_index_agrees_with_comparing_every_pair(mine, theirs):
    assert echoed(mine, theirs) == [a for a in mine if any(echoes(a, b) for b in theirs)]


@given(users, items | users, weights)
def test_homophily_is_bounded(me, other, weights):
    assert 0 <= homophily(me, other, weights) <= 1


@given(users, users)
def test_homophily_between_users_is_symmetric(one, other):
    assert homophily(one, other) == homophily(other, one)


@given(users, items, unit, unit)
def test_the_gate_keeps_between_its_floor_and_the_base(me, item, base, floor):
    score = HomophilyGate(item_floor=floor).weigh(me, offer("item:1", base, item)).score
    assert base * floor - 1e-12 <= score <= base + 1e-12


@given(users, items, users, unit)
def test_a_floor_of_one_does_nothing(me, item, other, base):
    gate = HomophilyGate(item_floor=1, user_floor=1)
    assert gate.weigh(me, offer("item:1", base, item)).score == base
    assert gate.weigh(me, offer("user:1", base, other)).score == base


@given(users, items, items, unit)
def test_the_gate_is_monotone_in_homophily(me, one, other, floor):
    worse, better = sorted([one, other], key=lambda item: homophily(me, item))
    gate = HomophilyGate(item_floor=floor)
    scores = [gate.weigh(me, offer("item:1", 1, item)).score for item in (worse, better)]
    assert scores[0] <= scores[1]
