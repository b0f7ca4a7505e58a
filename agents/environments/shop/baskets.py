"""What a customer would buy with no recommendation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harp.agents.environments.shop.demand import Customer, Demand, Floats
from harp.protocols import Address, Person, Session, World

Places = NDArray[np.intp]

SHORTLIST = 3
"""For each item that it buys for the first time, a customer comes across this many."""
_BULKS = np.geomspace(0.01, 1000, 61)


class Market(NamedTuple):
    """What has changed since the log, for each of `Demand.items`."""

    rises: Floats
    """In price."""
    is_on_offer: NDArray[np.bool_]

    @classmethod
    def of(cls, demand: Demand, world: World) -> "Market":
        listings, gone = world.listings, world.withdrawn
        prices = np.array([listings[item.id].price or 0.0 for item in demand.items])
        return cls(prices - demand.prices, np.array([item not in gone for item in demand.items]))


class Filled(NamedTuple):
    quantities: dict[Address, int]
    bulk: float
    """How many times its usual quantity a further item would be bought in."""
    chance: float
    """That one of the customer's needs ends in a purchase, at today's prices."""


def pulls_on(person: Person, demand: Demand, market: Market) -> Floats:
    """By how much each item's odds of being bought are multiplied, at today's prices."""
    changed = np.flatnonzero(market.rises)
    slopes = person.price_slopes([demand.items[place] for place in changed.tolist()])
    pulls = market.is_on_offer.astype(float)
    pulls[changed] *= np.exp(np.clip(-market.rises[changed] * slopes, -50, 50))
    return pulls


def fill(
    demand: Demand, customer: Customer, session: Session, pulls: Floats, buying: float, order: int
) -> Filled:
    """Each line is a logit choice among the customer's own items, all others, and nothing.

    `buying` is the chance of a purchase at the log's prices. Every item has luck of its own, so
    that a change to one item leaves the others' alone.
    """
    luck = np.random.default_rng(session.random("basket", order).getrandbits(64))
    lines, worth = customer.baskets[luck.integers(len(customer.baskets))]
    whims, (keeping, rounding) = luck.gumbel(size=len(pulls)), luck.random((2, len(pulls)))

    own = np.zeros(len(pulls))
    own[list(customer.bought)] = list(customer.bought.values())
    new = np.where(own > 0, 0, demand.popularity)
    repeating = demand.chance_of_a_repeat(customer, lines, session.round) if new.any() else 1.0
    own *= pulls * repeating / (own.sum() or 1)
    new *= pulls * (1 - repeating) / (new.sum() or 1)
    if not (odds := own.sum() + new.sum()):
        return Filled({}, 1.0, 0.0)
    chance = buying * odds / (1 - buying + buying * odds)

    repeats = int((luck.random(lines) < own.sum() / odds).sum())
    repeats = max(repeats, lines - int(np.count_nonzero(new)))
    again, _ = _best(own, whims, repeats)
    met, keys = _best(new, whims, SHORTLIST * (lines - len(again)))
    liking = np.maximum(session.person.liking([demand.items[at] for at in met.tolist()]), 1e-9)
    liked = met[np.argsort(-keys - np.log(liking), kind="stable")[: lines - len(again)]]

    chosen = np.concatenate([again, liked])
    bulk, quantities = _bulk_for(worth, demand, chosen), {}
    for place in chosen.tolist():
        # A line of the log stands for 1 / `buying` needs, of which more or fewer are now met.
        if needs := math.floor(chance / buying + keeping[place]):
            quantities[demand.items[place]] = needs * quantity(demand, place, bulk, rounding[place])
    usual_worth = demand.usual_quantity[chosen] @ demand.prices[chosen]
    return Filled(quantities, min(bulk, worth / usual_worth if usual_worth else 1.0), chance)


def quantity(demand: Demand, place: int, bulk: float, draw: float) -> int:
    """Rounded up or down by a uniform draw, and never more than its largest."""
    wanted = math.floor(bulk * demand.usual_quantity[place] + draw)
    return max(1, min(wanted, int(demand.largest_quantity[place])))


def surplus(chance: float, slope: float) -> float | None:
    """What a unit is worth to its buyer beyond its price, on average, by the logit's log-sum.

    A buyer who does not heed prices would pay anything, and so has none that can be told.
    """
    chance = min(max(chance, 1e-9), 1 - 1e-9)
    return -math.log1p(-chance) / chance / slope if slope > 0 else None


def _bulk_for(worth: float, demand: Demand, chosen: Places) -> float:
    """At which these items come to that worth, each within its least and largest quantity."""
    quantities = np.outer(_BULKS, demand.usual_quantity[chosen])
    worths = quantities.clip(1, demand.largest_quantity[chosen]) @ demand.prices[chosen]
    worths, firsts = np.unique(worths, return_index=True)
    return float(np.interp(worth, worths, _BULKS[firsts]))


def _best(weights: Floats, whims: Floats, count: int) -> tuple[Places, Floats]:
    """A draw by weight with no item twice, and the keys by which it was made."""
    places = np.flatnonzero(weights)
    keys = np.log(weights[places]) + whims[places]
    leading = np.argpartition(-keys, count)[:count] if count < len(keys) else np.arange(len(keys))
    leading = leading[np.argsort(-keys[leading], kind="stable")]
    return places[leading], keys[leading]
