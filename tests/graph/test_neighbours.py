import pytest

from harp.agents.domains import Domain
from harp.graph.neighbours import SharedItems, keep
from harp.graph.world import GraphWorld
from harp.protocols import Address, Interaction, Kept
from harp.protocols.columns import Gated
from tests.support.builders import offer

ME = Address.user("me")


def found(histories, seed=42, **settings):
    world = GraphWorld({}, Domain(name="none"), seed)
    edges = [(user, item) for user, items in histories.items() for item in items]
    world.join((Interaction(Address.user(u), Address.item(i)) for u, i in edges), round=0)
    return SharedItems(**settings).find(world.user(ME), world)


def kept(scores, text="", **room):
    gated = [Kept(offer(sender, text=text), score) for sender, score in scores.items()]
    heard = Gated.of(list(gated))
    places = keep(heard.offers.said, heard.scores, SharedItems(**room), 42, ME)
    return heard.among(places).offers.senders


def test_base_scores_by_hand():
    scores = found({"me": "abcde", "three": "abcx", "four": "abcd", "none": "xy"})
    assert scores == pytest.approx(
        {"item:a": 0.2, "item:b": 0.4, "item:c": 0.6, "item:d": 0.8, "item:e": 1.0}
        | {"user:three": 3 / 5, "user:four": 1.8 * 4 / 5}
    )


def test_only_recent_items_count():
    scores = found({"me": "abcd", "old": "ab", "new": "d"}, items=2)
    assert scores == {"item:c": 0.5, "item:d": 1.0, "user:new": 0.25}


def test_a_hub_shows_a_keyed_sample_of_its_users():
    histories = {"me": "a", **{str(user): "a" for user in range(300)}}
    first, reordered, reseeded = (
        {each for each in found(given, seed, users=500, users_per_item=20) if each.is_user}
        for given, seed in [(histories, 1), (dict(reversed(histories.items())), 1), (histories, 2)]
    )
    assert len(first) in (19, 20)
    assert first == reordered != reseeded


def test_the_least_numbers_of_users_and_items_are_kept():
    scores = {f"item:{n}": 10.0 + n for n in range(30)} | {f"user:{n}": n / 10 for n in range(8)}
    expected = [f"item:{n}" for n in range(29, 17, -1)] + [f"user:{n}" for n in (7, 6, 5, 4)]
    assert kept(scores) == expected
    flipped = kept({sender: 100 - score for sender, score in scores.items()}, k=10)
    assert sum(sender.is_item for sender in flipped) == 6


def test_a_small_k_keeps_both_kinds():
    scores = {f"item:{n}": 1.0 + n for n in range(9)} | {f"user:{n}": 0.1 for n in range(9)}
    assert [sender.is_user for sender in kept(scores, k=4)] == [False, False, True, True]


def test_the_token_budget_holds():
    assert len(kept({f"item:{n}": 1.0 + n for n in range(16)}, text="x" * 800)) == 1800 // 200


def test_ties_follow_neither_ids_nor_arrival():
    scores = {f"item:{n:02}": 1.0 for n in range(40)}
    chosen = kept(scores)
    assert chosen == kept(dict(reversed(scores.items())))
    assert sorted(chosen) not in (list(scores)[:16], list(scores)[-16:])
