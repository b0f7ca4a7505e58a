import asyncio
from types import SimpleNamespace

import pytest

from harp.agents import stages
from harp.agents.domains import load_domain
from harp.experiments import run
from harp.graph.gates import ChannelGate, HomophilyGate, ShuffledGate
from harp.graph.similar_text import SimilarText
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Description,
    Experience,
    Facets,
    Interaction,
    Item,
    ItemCard,
    ItemProfile,
    ItemState,
    Kept,
    Note,
    Offer,
    Pitch,
    Recollection,
    UserProfile,
    UserState,
    Write,
)
from tests.support.command import harp, harp_json

ANN = Address.user("ann")
# The method's worked example, whose channels are 2/3, 0.5, 1 and 0.5.
ME = UserProfile(
    primary_interests=("thai cuisine", "vegetarian", "live music"),
    quality_bar="high",
    context=("toronto",),
    behavior_pattern=("groups",),
)
THAI = ItemProfile(
    serves=("thai", "noodles", "vegetarian"), quality_signal="average", context=("toronto",)
)


def offer(name, profile=None, **said):
    return Offer(
        sender=Address.item(name), base=1, description=Description(**said), profile=profile
    )


def turn(**me):
    return SimpleNamespace(me=UserState(ANN, **me), seed=1, round=1)


@pytest.mark.parametrize(
    ("channel", "score"), [("preference", 0.8), ("quality", 0.7), ("context", 1), ("audience", 0.7)]
)
def test_one_channel_alone(channel, score):
    assert ChannelGate(channel=channel).weigh(ME, offer("a", THAI)).score == pytest.approx(score)


def test_the_placebo_deals_the_same_scores_to_other_neighbours():
    offers = [offer(str(n), ItemProfile(serves=ME.interests[: n % 4])) for n in range(20)]
    true, dealt = (
        [weight.score for weight in gate.weigh_all(turn(profile=ME), offers)]
        for gate in (HomophilyGate(), ShuffledGate())
    )
    assert dealt != true and sorted(dealt) == sorted(true)


def test_text_finds_a_kindred_user_with_no_item_in_common():
    titles = ["space robots", "space aliens", "robots attack", "garden roses", "garden tools"]
    listings = {str(n): Item(id=str(n), title=title) for n, title in enumerate(titles)}
    world = GraphWorld(listings, load_domain("catalogue", listings.values()), 1)
    has = {"ann": "0", "bob": "12", "cy": "34"}
    world.join((Interaction(Address.user(u), Address.item(i)) for u in has for i in has[u]), 0)
    assert SimilarText().find(world.user(ANN), world) == {"item:0": 1, "user:bob": 1}


def test_descriptions_hold_only_their_own_part():
    note = Note(text="Liked by cooks.", author=ANN, round=1, message="1/user:ann/0")
    card = ItemCard(title="Wok", categories=("kitchen",))
    item = ItemState(Address.item("w"), card, memory=(note,))
    user = UserState(ANN, [Experience(item.address, card)] * 3, memory=(note,))
    assert stages.MemoryDescription().describe(item) == Description(text="Wok", notes=(note,))
    assert stages.RawHistory(titles=2).describe(user) == Description(text="Wok; Wok")


def test_counted_facets_follow_the_gated_weights():
    kept = [Kept(offer("a", topics=("jazz", "soul")), 0.6), Kept(offer("b", topics=("soul",)), 0.2)]
    found = asyncio.run(stages.CountedFacets().find(turn(), kept))
    assert [(f.text, f.confidence) for f in found.facets] == [("soul", 1), ("jazz", 0.75)]


def test_profile_match_scores_by_homophily():
    pitches = [
        Pitch(sender=Address.item(name), card=ItemCard(title=name), profile=profile)
        for name, profile in [("bare", None), ("thai", THAI)]
    ]
    ranking = asyncio.run(stages.HomophilyRanker().rank(turn(profile=ME), pitches, Facets()))
    assert [(p.item.id, round(p.score, 3)) for p in ranking.placings] == [
        ("thai", 0.667),
        ("bare", 0.5),
    ]


@pytest.mark.parametrize(("interests", "accepted"), [(("thai", "music"), True), (("thai",), False)])
def test_the_drift_critic_wants_half_the_interests_kept(interests, accepted):
    verdict = stages.DriftCritic().judge(
        turn(profile=ME).me, UserProfile(primary_interests=interests)
    )
    assert verdict.accepted == accepted


@pytest.mark.parametrize("hit", [True, False])
def test_reflection_on_miss_leaves_a_working_profile(hit):
    async def build(*_):
        return "rebuilt"

    seen = Recollection(pick=None, target=ItemCard(title="t"), target_profile=None, hit=hit)
    asked = turn(profile=ME, warmups=(seen,)), SimpleNamespace(build=build), 0
    assert asyncio.run(stages.ReflectionOnMiss().reflect(*asked)) == (None if hit else "rebuilt")


def test_the_stages_that_ask_a_model_word_their_own_prompts(movies, server):
    chosen = {"build.item": "model", "build.user": "flat", "sync.remember": "rewrite"}
    done = run(movies, server.settings | chosen, users=1)
    items, *_ = done.record.phases
    assert server.operations()["portray"] == items.turns > 10
    assert any("whole memory" in str(body) for body in server.requests)
    payloads = [message.payload for message in done.trace(done.results()[0].user)]
    assert {each.replace for each in payloads if isinstance(each, Write)} == {True}


def test_stages_lists_implementations_with_their_settings():
    gates = {entry["name"]: entry for entry in harp_json("stages", "understand.gate")}
    assert gates["homophily"]["settings"]["item_floor"]["default"] == 0.4
    assert "similar-text" in harp("stages").stdout
    assert "Did you mean 'sync'" in harp("stages", "synk").stderr
