"""Two worlds of your own.

harp simulate demo --rounds 3 --users 100 --set environment=examples/environments.py:Browsing
harp simulate demo --rounds 3 --users 100 --set environment=examples/environments.py:Scarce
"""

from harp.protocols import Environment, Restored, Withdrawn


class Browsing(Environment):
    """A person turns pages until one holds nothing that it wants."""

    pages: int = 5

    async def visit(self, session):
        for _ in range(self.pages):
            slate = await session.recommend(count=5)
            if not await session.choose(slate):
                return

    def measure(self, round):
        took = [event for event in round.events if event.kind == "took"]
        return {"items_a_visit": len(took) / len(round.visitors) if round.visitors else None}


class Scarce(Environment):
    """Each item has a few units. One that sells out is off offer for a round. Newcomers arrive."""

    units: int = 2
    arrivals: int = 1

    def start(self, round):
        return {}  # by item, the units sold since it was last stocked

    def visitors(self, round):
        return [*round.people, *(round.newcomer() for _ in range(self.arrivals))]

    async def visit(self, session):
        for choice in await session.prefer(await session.recommend()):
            session.record("ordered", choice.item, rating=choice.rating)

    def settle(self, round):
        sold_out = [item for item, sold in round.state.items() if sold == self.units]
        round.act(Restored(items=sold_out))
        sales = {item: sold for item, sold in round.state.items() if item not in sold_out}
        for order in (event for event in round.events if event.kind == "ordered"):
            if sales.get(order.item, 0) == self.units:
                round.record("missed", order.agent, order.item)
                continue
            round.record("took", order.agent, order.item, rating=order.values["rating"])
            sales[order.item] = sales.get(order.item, 0) + 1
            if sales[order.item] == self.units:
                round.act(Withdrawn(items=[order.item], reason="It sold out."))
        return sales

    def measure(self, round):
        return {"missed": sum(event.kind == "missed" for event in round.events)}
