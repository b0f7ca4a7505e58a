"""The rules of the environment `shop`."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import expit

from harp.agents.environments.shop import baskets
from harp.agents.environments.shop.baskets import Filled
from harp.agents.environments.shop.books import Books
from harp.agents.environments.shop.demand import Customer, Demand, fit
from harp.agents.environments.shop.shelves import Shelves, open_shop
from harp.protocols import (
    Address,
    Choice,
    Environment,
    Event,
    InputError,
    Order,
    Round,
    Session,
    Unit,
)

WANTED, MISSED, DISPLACED = "wanted", "missed", "displaced"


class Shop(Environment):
    """Customers order as in the log. A slate may add to a basket, or displace a part of it."""

    repeats: ClassVar[bool] = True
    includes_everyone: ClassVar[bool] = True

    days: PositiveFloat | None = None
    """The length of a round. By default it is a week."""
    slates: NonNegativeInt = 1
    """How many a visit is shown. With 0, the shop has no recommender."""
    most: PositiveInt = 2
    """The most items that a customer takes from one slate."""
    displacing: Unit = 0.5
    """The chance that an item from a slate takes the place of another in the basket."""
    buying: float = Field(default=0.5, gt=0, lt=1)
    """The share of customers' needs that end in a purchase, at the log's prices."""
    cover: PositiveFloat = 8
    """A full shelf holds an item's usual sales for this many rounds, of which every eighth has a
    very large order."""
    units: NonNegativeInt | None = None
    """What a full shelf holds, in place of that. A listing's own `stock` comes before both."""
    restock: NonNegativeInt = 2
    """Rounds between two deliveries, each of which fills every shelf. 0 is never."""

    def start(self, round: Round) -> Books:
        listings = round.past.world.listings
        priced = {Address.item(id) for id, each in listings.items() if each.price is not None}
        orders = [
            Order(user, time, kept)
            for user, time, lines in round.orders
            if (kept := tuple(line for line in lines if line.item in priced))
        ]
        if not orders:
            raise InputError(
                "The shop needs prices, and none was read. Name their column, as in "
                "--set data.columns.price=NAME, or that of a line's total, as data.columns.total."
            )
        demand, customers = fit(orders, listings, self.days)
        taking_part = set(round.people)
        absent = math.fsum(each.rate for user, each in customers.items() if user not in taking_part)
        share = 1 - absent / math.fsum(each.rate for each in customers.values())
        return Books(demand, customers, share, absent, Shelves({}, frozenset()))

    def visitors(self, round: Round) -> list[Address]:
        books: Books = round.state
        is_delivery = bool(self.restock) and (round.number - 1) % self.restock == 0
        open_shop(round, books.shelves, lambda item: self._full(books, item), is_delivery)
        luck = round.random("arrivals")
        arriving = np.random.default_rng(luck.getrandbits(64))
        for _ in range(arriving.poisson(books.share * books.demand.first_orders(round.number))):
            round.newcomer(like=luck.choice(books.demand.newcomers.like))
        world, number = round.world, round.number
        return [u for u in round.people if books.orders_due(u, round.person(u), world, number)]

    async def visit(self, session: Session) -> None:
        books: Books = session.state
        person, world = session.person, session.world
        customer = books.customer(session.user, person, session.round)
        pulls = baskets.pulls_on(person, books.demand, world.derived(books.market))
        orders = []
        for number in range(books.orders_due(session.user, person, world, session.round)):
            orders.append(baskets.fill(books.demand, customer, session, pulls, self.buying, number))
            customer = books.after(customer, list(orders[-1].quantities))

        # The list of what it came for is made first, so that it is the same under any slate.
        planned = {item for order in orders for item in order.quantities}
        for _ in range(self.slates):
            for choice in await session.prefer(await session.recommend(), self.most):
                listing = world.listings.get(choice.item.id)
                if choice.item not in planned and listing and listing.price is not None:
                    self._add_to(orders[0], choice, session)
            if session.is_leaving:
                break
        for number, order in enumerate(orders, 1):
            _want(session, number, order.quantities, order.chance, unprompted=True)

    def settle(self, round: Round) -> Books:
        """Orders are served one customer after another, so no unit is sold twice."""
        books: Books = round.state
        customers, left = dict(books.customers), dict(books.shelves.after(round.events).units)
        for user in round.visitors:
            customers[user] = books.customer(user, round.person(user), round.number)
        wanted = (event for event in round.events if event.kind == WANTED)
        for user, visit in groupby(wanted, lambda event: event.agent):
            for _, order in groupby(sorted(visit, key=_number), _number):
                sold = list(_serve(round, list(order), left, books.demand, customers[user]))
                customers[user] = books.after(customers[user], sold)
        return replace(books, customers=customers, shelves=books.shelves.after(round.events))

    def measure(self, round: Round) -> dict[str, float | None]:
        events: dict[str, list[Event]] = {"took": [], MISSED: [], DISPLACED: [], "joined": []}
        for event in round.events:
            if event.kind in events:
                events[event.kind].append(event)
        took = events["took"]
        surpluses = [event.values.get("surplus") for event in took]
        recommended = [event for event in took if "unprompted" not in event.values]
        orders = Counter((event.agent, event.values["order"]) for event in took)
        repeats = sum(event.values["repeat"] for event in took)
        return {
            "revenue": _worth(took),
            "added_revenue": _worth(recommended) - _worth(events[DISPLACED]),
            "surplus": None if None in surpluses else math.fsum(filter(None, surpluses)),
            "missed_revenue": _worth(events[MISSED]),
            "orders": len(orders),
            "basket_size": len(took) / len(orders) if orders else None,
            "repeat_share": repeats / len(took) if took else None,
            "price_level": round.state.price_level(round.world),
            "visits": len(round.visitors),
            "new_customers": sum("like" in event.values for event in events["joined"]),
        }

    def _full(self, books: Books, item: Address) -> int:
        demand = books.demand
        if self.units is not None:
            return self.units
        if (place := demand.places.get(item)) is None:
            units, largest = demand.units.mean(), demand.largest_quantity.mean()
        else:
            units, largest = demand.units[place], demand.largest_quantity[place]
        return math.ceil(self.cover * float(books.share * units + largest / 8))

    def _add_to(self, order: Filled, choice: Choice, session: Session) -> None:
        """Wants an item from a slate, perhaps in place of one that the order had."""
        item, demand = choice.item, session.state.demand
        luck = session.random("recommended", item)
        if (place := demand.places.get(item)) is None:
            quantity = math.ceil(np.median(demand.usual_quantity))
        else:
            quantity = baskets.quantity(demand, place, order.bulk, luck.random())
        chance = float(expit(session.person.appeal([item])[0]))
        _want(session, 1, {item: quantity}, chance, rating=choice.rating)
        if order.quantities and luck.random() < self.displacing:
            other = luck.choice(list(order.quantities))
            price = session.world.listings[other.id].price
            session.record(DISPLACED, other, quantity=order.quantities.pop(other), price=price)


def _want(
    session: Session, order: int, quantities: Mapping[Address, int], chance: float, **more: Any
) -> None:
    items, person = list(quantities), session.person
    opinions = zip(items, person.liking(items), person.price_slopes(items), strict=True)
    for item, liking, slope in opinions:
        terms = {"order": order, "quantity": quantities[item], "satisfaction": round(liking, 4)}
        session.record(WANTED, item, **terms, unit_surplus=baskets.surplus(chance, slope), **more)


def _serve(
    round: Round, order: list[Event], left: dict[Address, int], demand: Demand, customer: Customer
) -> Iterator[Address]:
    """Sells what the shelves have of each line, and yields the items that were sold."""
    listings = round.world.listings
    for _, _, user, _, item, _, wanted in order:
        assert item
        values, price = dict(wanted), listings[item.id].price
        units = min(wanted["quantity"], left.get(item, 0))
        if units < wanted["quantity"]:
            round.record(MISSED, user, item, quantity=wanted["quantity"] - units, price=price)
        if units:
            left[item] -= units
            if (each := values.pop("unit_surplus")) is not None:
                values["surplus"] = float(f"{units * each:.6g}")
            had = demand.places.get(item) in customer.bought or item in round.world.interactions(
                user
            )
            round.record(
                "took", user, item, **values | {"quantity": units}, price=price, repeat=had
            )
            yield item


def _number(line: Event) -> int:
    return int(line.values["order"])


def _worth(events: list[Event]) -> float:
    return math.fsum(event.values["quantity"] * event.values["price"] for event in events)
