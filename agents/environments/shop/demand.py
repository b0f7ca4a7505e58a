"""What a log of orders says of a shop's trade: who comes, how often, and what sells."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, gammaln

from harp.protocols import Address, Item, Order

Floats = NDArray[np.float64]

DAY = 86_400 * 10**9
USUAL_DAYS = 7
FEWEST_DAYS = 14
"""A shorter log may not have dates at all, as when it counts each customer's trips."""
HALF_LIFE = 56 * DAY
"""An order that is this much older counts half as much in any rate."""


class Basket(NamedTuple):
    """The size of a real order."""

    lines: int
    worth: float


class Customer(NamedTuple):
    rate: float
    """Its orders are in proportion to this."""
    baskets: tuple[Basket, ...]
    """Each of its orders is about as large as one of these."""
    since: float
    """When it first ordered, in rounds after the end of the log."""
    orders: int
    bought: Mapping[int, int]
    """How often it has bought each item, by the item's place in `Demand.items`."""


class Newcomers(NamedTuple):
    """Early in a log everyone seems new. By Heaps' law, customers grow as a power of orders."""

    like: tuple[Address, ...]
    """Those of the log's second half."""
    power: float
    customers: int
    orders: int

    def share_after(self, more_orders: float) -> float:
        """That of first orders, among all."""
        growth = float((1 + more_orders / self.orders) ** (self.power - 1))
        return min(1.0, self.power * self.customers / self.orders * growth)


@dataclass(frozen=True, eq=False)
class Demand:
    """Rates are for a round. Each array has an entry for each item."""

    items: tuple[Address, ...]
    places: Mapping[Address, int]
    prices: Floats
    """As they were listed while the log was made."""
    popularity: Floats
    """In proportion, how often it is bought by someone who has not bought it before."""
    usual_quantity: Floats
    largest_quantity: Floats
    units: Floats
    """Sold in a round."""
    orders: float
    newcomers: Newcomers
    newcomers_rate: float
    repeating: Floats
    """The weights of `_repeat_terms`."""

    def chance_of_a_repeat(self, customer: Customer, lines: int, round: int) -> float:
        """For a line of an order in the middle of a round."""
        if not customer.bought:
            return 0.0
        age = round - 0.5 - customer.since
        terms = _repeat_terms(len(customer.bought), customer.orders, age, lines)
        return float(expit(self.repeating @ terms))

    def first_orders(self, round: int) -> float:
        return self.orders * self.newcomers.share_after((round - 0.5) * self.orders)


class _Clock(NamedTuple):
    start: int
    end: int
    round: float
    """How long one is."""
    half_life: float

    def weight(self, time: int) -> float:
        return float(0.5 ** ((self.end - time) / self.half_life))

    def rounds_since(self, time: int) -> float:
        """Each counts by its weight."""
        decay = math.log(2) / self.half_life
        return -math.expm1(-decay * (self.end - time)) / decay / self.round


def fit(
    orders: Sequence[Order], listings: Mapping[str, Item], days: float | None
) -> tuple[Demand, dict[Address, Customer]]:
    """`orders` are oldest first, and have only items with a listed price."""
    clock = _clock_for(orders, days)
    items = tuple(sorted({line.item for order in orders for line in order.lines}))
    places = {item: place for place, item in enumerate(items)}
    prices = [listings[item.id].price or 0.0 for item in items]
    most_worth = _most_worth(orders, dict(zip(items, prices, strict=True)))

    popularity, units = [0.0] * len(items), [0.0] * len(items)
    quantities: list[list[float]] = [[] for _ in items]
    bought: defaultdict[Address, Counter[int]] = defaultdict(Counter)
    baskets: defaultdict[Address, list[Basket]] = defaultdict(list)
    times: defaultdict[Address, list[int]] = defaultdict(list)
    terms, repeats, sizes = [], [], []
    for user, time, lines in orders:
        own, weight, worth = bought[user], clock.weight(time), 0.0
        chosen = [places[line.item] for line in lines]
        for place, (_, quantity, paid) in zip(chosen, lines, strict=True):
            price = prices[place] if paid is None else paid
            quantity = min(quantity, most_worth / price) if price else quantity
            worth += quantity * price
            quantities[place].append(quantity)
            units[place] += weight * quantity
            popularity[place] += weight * (place not in own)
        if own:
            age = (time - times[user][0]) / clock.round
            terms.append(_repeat_terms(len(own), len(times[user]), age, len(lines)))
            repeats.append(sum(place in own for place in chosen))
            sizes.append(len(lines))
        own.update(chosen)
        baskets[user].append(Basket(len(lines), worth))
        times[user].append(time)

    rates, usual_rate = _rates(times, clock)
    all_orders = sum(clock.weight(order.time) for order in orders) / clock.rounds_since(clock.start)
    usual_quantity = np.array([median_low(each) for each in quantities])
    demand = Demand(
        items=items,
        places=places,
        prices=np.array(prices),
        popularity=np.array(popularity),
        usual_quantity=usual_quantity,
        largest_quantity=_largest(quantities, usual_quantity, np.array(prices)),
        units=np.array(units) / clock.rounds_since(clock.start),
        orders=all_orders,
        newcomers=_newcomers(orders),
        newcomers_rate=usual_rate,
        repeating=_logistic(np.reshape(terms, (-1, 5)), np.array(repeats), np.array(sizes)),
    )
    customers = {}
    for user, when in times.items():
        since, own_baskets = (when[0] - clock.end) / clock.round, tuple(baskets[user])
        customers[user] = Customer(rates[user], own_baskets, since, len(when), dict(bought[user]))
    return demand, customers


def _clock_for(orders: Sequence[Order], days: float | None) -> _Clock:
    first, last = orders[0].time, orders[-1].time
    # The log began about one gap before its first order.
    gaps = max(1, len({order.time for order in orders}) - 1)
    start = first - max(1, (last - first) // gaps)
    if days or last - first >= FEWEST_DAYS * DAY:
        return _Clock(start, last, (days or USUAL_DAYS) * DAY, HALF_LIFE)
    # With no calendar to go by, a round is the time in which customers order once on average.
    span, customers = last - start, len({order.user for order in orders})
    return _Clock(start, last, span * customers / len(orders), half_life=1e6 * span)


def _most_worth(orders: Sequence[Order], listed: Mapping[Address, float]) -> float:
    """The most that two customers have each paid for a line. One alone may be a slip of a key."""
    largest: defaultdict[Address, float] = defaultdict(float)
    for order in orders:
        for item, quantity, paid in order.lines:
            worth = quantity * (listed[item] if paid is None else paid)
            largest[order.user] = max(largest[order.user], worth)
    return heapq.nlargest(2, largest.values())[-1] or math.inf


def _newcomers(orders: Sequence[Order]) -> Newcomers:
    half = max(1, len(orders) // 2)
    earlier = {order.user for order in orders[:half]}
    later = tuple(dict.fromkeys(order.user for order in orders[half:] if order.user not in earlier))
    customers = len(earlier) + len(later)
    power = math.log(customers / len(earlier)) / math.log(len(orders) / half) if later else 0.0
    return Newcomers(later, min(1.0, power), customers, len(orders))


def _largest(quantities: Sequence[Sequence[float]], usual: Floats, prices: Floats) -> Floats:
    """An item's largest line; or if that is more, one that is as bulky and dear as 1 in 1,000."""
    sizes, lines = list(map(len, quantities)), np.concatenate(quantities)
    bulk = np.quantile(lines / np.repeat(usual, sizes), 0.999)
    worth = np.quantile(lines * np.repeat(prices, sizes), 0.999)
    rare = np.floor(np.minimum(bulk * usual, worth / np.where(prices > 0, prices, np.inf)))
    return np.asarray(np.maximum(np.ceil(list(map(max, quantities))), rare))


def _rates(
    times: Mapping[Address, Sequence[int]], clock: _Clock
) -> tuple[dict[Address, float], float]:
    """Each customer's orders since its first, shrunk to the mean as far as customers are alike.

    That is the gamma-Poisson model. It also gives the mean.
    """
    counts = np.array([sum(map(clock.weight, own[1:])) for own in times.values()])
    rounds = np.array([clock.rounds_since(own[0]) for own in times.values()])
    if not (counts.sum() and rounds.sum()):
        return dict.fromkeys(times, 1.0), 1.0
    mean = counts.sum() / rounds.sum()

    def misfit(log_shape: float) -> float:
        shape = math.exp(log_shape)
        likelihood = gammaln(shape + counts) - gammaln(shape) + shape * math.log(shape / mean)
        return -float(np.sum(likelihood - (shape + counts) * np.log(shape / mean + rounds)))

    shape = math.exp(minimize_scalar(misfit, bounds=(-2, 5)).x)
    rates = (shape + counts) / (shape / mean + rounds)
    return dict(zip(times, rates.tolist(), strict=True)), float(mean)


def _repeat_terms(items_bought: int, earlier_orders: int, age: float, lines: int) -> list[float]:
    """`age` is the rounds since the first order: what was bought takes time to be used up."""
    return [1.0, *map(math.log, (items_bought, earlier_orders, 1 + age, lines))]


def _logistic(terms: Floats, successes: Floats, trials: Floats) -> Floats:
    """A weak ridge keeps the weights finite where nobody repeats, or everybody does."""

    def misfit(weights: Floats) -> tuple[float, Floats]:
        odds = terms @ weights
        loss = trials @ np.logaddexp(0, odds) - successes @ odds + 0.05 * weights @ weights
        return float(loss), terms.T @ (trials * expit(odds) - successes) + 0.1 * weights

    return np.asarray(minimize(misfit, np.zeros(terms.shape[1]), jac=True).x)
