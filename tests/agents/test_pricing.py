"""Sellers who learn from what they sold."""

import math
from statistics import fmean

import pytest
from scipy.optimize import brentq

from harp.agents.minds.chat.prompt import Prompts
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.pricing import NewTerms, RepriceRequest, Takings
from harp.experiments import DataSettings, from_frames, simulate
from harp.protocols import Address, Environment, Pitch
from tests.support.builders import payloads
from tests.support.shops import two_teas
from tests.support.worlds import events_of

QUICK = {"preset": "popularity", "loop.user": "fixed", "loop.slate": 2, "users": 3}


@pytest.fixture(scope="module")
def teas():
    return from_frames(two_teas(4), settings=DataSettings(repeats=True))


class Logit(Environment):
    """Ten thousand needs, each met by either tea or by nothing, with no luck."""

    def visitors(self, round):
        return []

    def settle(self, round):
        odds = {id: math.exp(1 - each.price / 10) / 2 for id, each in round.world.listings.items()}
        for id, own in odds.items():
            units = int(10_000 * own / (1 + sum(odds.values())))
            round.record("took", round.people[0], Address.item(id), quantity=units)


def best_price(own_teas, cost=0):
    """Where the margin is 10 / (1 - the seller's share of needs)."""

    def excess(price):
        odds = math.exp(1 - price / 10)
        return (price - cost) * (1 - own_teas / 2 * odds / (1 + odds)) - 10

    return brentq(excess, 1, 50)


@pytest.mark.parametrize(("owners", "cost"), [("one", 0), ("each", 0), ("one", 0.5)])
def test_a_lone_seller_nears_the_best_price_and_rivals_end_lower(teas, owners, cost):
    seller = {"use": "pricing", "owners": owners, "cost": cost}
    run = simulate(teas, QUICK | {"environment": Logit, "agents.seller": seller}, rounds=31)
    last = fmean(event.values["changes"]["price"] for event in events_of(run, "edited")[-4:])
    assert best_price(1) < 0.85 * best_price(2)
    assert last == pytest.approx(best_price(2 if owners == "one" else 1, 10 * cost), rel=0.06)


class Rewording(EmbeddedMind):
    async def ask(self, request):
        if isinstance(request, RepriceRequest):
            sold = request.rounds[-1].sold
            return NewTerms(price=12.5, description=f"Smoky tea, {sold} sold.", reason="Why not.")
        return await super().ask(request)


def test_a_minds_price_and_wording_reach_the_ranker(teas):
    given = {"environment": "shop", "agents.seller": "pricing-by-mind", "mind": Rewording}
    run = simulate(teas, QUICK | given | {"users": None, "environment.days": 28}, rounds=2)
    sold = sum(e.quantity for e in events_of(run, "took") if (e.round, e.item) == (1, "item:tea0"))
    user = events_of(run, "shown")[-1].agent
    card = [each.card for each in payloads(run.trace(user.id), Pitch) if each.sender.id == "tea0"][
        -1
    ]
    assert sold and (card.price, card.blurb) == (12.5, f"Smoky tea, {sold} sold.")


def test_the_embedded_mind_turns_back_from_a_change_that_did_not_pay():
    rounds = Takings(price=10, sold=10), Takings(price=8, sold=11)
    request = RepriceRequest(
        title="Tea", description="Now at a lower price.", cost=0, rounds=rounds
    )
    reply = EmbeddedMind.answering[RepriceRequest](request)
    assert (reply.price, reply.description) == (8.4, "")
    assert (
        '[{"price":10.0,"sold":10},{"price":8.0,"sold":11}]' in Prompts().render(request, "").text
    )
    with pytest.raises(ValueError, match="from 4 to 16"):
        request.check(reply.model_copy(update={"price": 17}))
