from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harp.agents.domains import Domain
from harp.graph.gates import HomophilyGate
from harp.graph.neighbours import SharedItems
from harp.graph.world import GraphWorld
from harp.protocols import Address, Description, Interaction, Offer
from tests.support import pairwise
from tests.support.profiles import profiles_of

phrase = st.lists(
    st.sampled_from(["Thai", "bar", "bars", "barber", "live"]), min_size=1, max_size=3
)
phrases = st.lists(phrase.map(" ".join), max_size=3, unique=True)
users, items = profiles_of(phrases)
histories = st.lists(st.lists(st.integers(0, 7), min_size=1, unique=True), min_size=1, max_size=70)


@given(
    histories, st.lists(users, max_size=4), st.lists(items, max_size=6), st.sampled_from([3, 200])
)
def test_the_indexed_path_gives_the_pairwise_scores(histories, users, items, shown):
    world = GraphWorld({}, Domain(name="none"), seed=7)
    edges = [(str(user), str(item)) for user, had in enumerate(histories) for item in had]
    world.join((Interaction(Address.user(u), Address.item(i)) for u, i in edges), round=0)
    profiles = {Address.user(str(at)): each for at, each in enumerate(users)}
    world.publish(profiles | {Address.item(str(at)): each for at, each in enumerate(items)}, {})
    me = world.user(Address.user("0"))
    found = SharedItems(users_per_item=shown).find(me, world)
    offers = [
        Offer(sender=sender, base=base, description=Description(), profile=world.profile(sender))
        for sender, base in found.items()
    ]
    weights = HomophilyGate().weigh_all(SimpleNamespace(me=me), offers)
    scores = {who: getattr(w, "score", w) for who, w in zip(found, weights, strict=True)}
    assert scores == pytest.approx(pairwise.gated(world, me.address, shown))
