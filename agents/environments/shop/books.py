"""The shop's state, and what follows from it for each customer."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from harp.agents.environments.shop.baskets import Market
from harp.agents.environments.shop.demand import Customer, Demand
from harp.agents.environments.shop.shelves import Shelves
from harp.protocols import Address, Person, World

MOST_ORDERS = 50
"""Of one customer in one round."""


@dataclass(frozen=True, eq=False)
class Books:
    demand: Demand
    customers: Mapping[Address, Customer]
    """All of the log's, and newcomers once they have come."""
    share: float
    """Of the log's trade, that of the people who take part."""
    absent_rate: float
    """The sum of the rates of those who take no part."""
    shelves: Shelves

    def market(self, world: World) -> Market:
        return Market.of(self.demand, world)

    def price_level(self, world: World) -> float | None:
        """What the log's sales would cost at today's prices, against what they cost at its own."""
        units = self.demand.units
        usual = float(units @ self.demand.prices)
        return 1 + float(units @ self.market(world).rises) / usual if usual else None

    def customer(self, user: Address, person: Person, round: int) -> Customer:
        """A newcomer's orders are as large as the first of the customer whom it is like."""
        if user in self.customers:
            return self.customers[user]
        like = self.customers.get(person.like) or next(iter(self.customers.values()))
        return Customer(self.demand.newcomers_rate, like.baskets[:1], round - 0.5, 0, bought={})

    def after(self, customer: Customer, items: list[Address]) -> Customer:
        """The customer, once it has bought these in one order."""
        if not items:
            return customer
        bought, places = Counter(customer.bought), self.demand.places
        bought.update(places[item] for item in items if item in places)
        return customer._replace(orders=customer.orders + 1, bought=dict(bought))

    def orders_due(self, user: Address, person: Person, world: World, round: int) -> int:
        if user not in self.customers:
            return 1
        # The shop stays as busy as in the log: as new customers come, older ones come less.
        returning = self.share * (self.demand.orders - self.demand.first_orders(round))
        mean = returning * self.customers[user].rate / world.derived(self._sum_of_rates)
        return _poisson(mean, person.random("orders", round))

    def _sum_of_rates(self, _: World) -> float:
        return math.fsum(each.rate for each in self.customers.values()) - self.absent_rate or 1.0


def _poisson(mean: float, luck: Random) -> int:
    count, waited = 0, luck.expovariate(1)
    while waited < mean and count < MOST_ORDERS:
        count, waited = count + 1, waited + luck.expovariate(1)
    return count
