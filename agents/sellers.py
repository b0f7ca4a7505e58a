"""Sellers, who follow what sells and give up when nobody is shown their items."""

from collections.abc import Iterator, Sequence

from pydantic import NonNegativeInt, PositiveInt

from harp.graph.world import SELLS
from harp.protocols import (
    ENVIRONMENT,
    Address,
    Agent,
    AgentBuilt,
    AgentTurn,
    Build,
    Cue,
    InputError,
    Link,
    Listed,
    Message,
    Payload,
    Sync,
    Withdrawn,
    World,
)
from harp.protocols.keyed import keyed_order


class Trade(Payload):
    """A seller's profile."""

    exposure: int = 0
    """Its items' places on slates so far."""
    starved: int = 0
    """Rounds in a row with too few of them."""


class Sellers(Agent):
    """Each adds an item like its best of the round, and withdraws when starved of exposure."""

    after: tuple[str, ...] = ("offer",)
    copy_at: NonNegativeInt = 3
    """The sales in one round at which an item is copied. 0 is never."""
    least_exposure: NonNegativeInt = 1
    """The places on slates that a seller needs in a round."""
    patience: PositiveInt = 3
    """The rounds in a row with fewer, after which it withdraws all of its items."""

    def join(self, world: World) -> Iterator[Link]:
        if not (sold := [item for item in world.listings.values() if item.seller]):
            raise InputError(
                "No item has a seller. Name the column that says who sells what, as in "
                "--set data.columns.seller=brand."
            )
        for item in sold:
            yield Link(Address(f"seller:{item.seller}"), Address.item(item.id), SELLS)

    async def receive(self, turn: AgentTurn, inbox: Sequence[Message]) -> None:
        world, me = turn.world, turn.me
        stock = [item for item in world.linked(me.address, SELLS) if item not in world.withdrawn]
        if not (stock and any(isinstance(message.payload, Cue) for message in inbox)):
            return
        before = me.profile if isinstance(me.profile, Trade) else Trade()
        exposure = sum(world.exposure.get(item, 0) for item in stock)
        starved = before.starved + 1 if exposure - before.exposure < self.least_exposure else 0
        turn.send(Build, AgentBuilt(profile=Trade(exposure=exposure, starved=starved)))
        if starved >= self.patience:
            why = f"Its items had too few places on slates for {starved} rounds in a row."
            turn.send(Sync, Withdrawn(items=tuple(stock), reason=why), [ENVIRONMENT])
        elif self.copy_at:
            self._copy_the_best(turn, [item for item in stock if item in world.exposure])

    def _copy_the_best(self, turn: AgentTurn, shown: list[Address]) -> None:
        sales = {
            item: sum(e["round"] == turn.round for e in turn.world.interactions(item).values())
            for item in sorted(shown, key=keyed_order(turn.seed, "best seller", turn.round))
        }
        if sales and sales[best := max(sales, key=sales.__getitem__)] >= self.copy_at:
            old = turn.world.listings[best.id]
            id = turn.world.unused_id(f"{old.id}+{turn.round}")
            fresh = {"id": id, "title": old.title and f"{old.title} (new)"}
            item = old.model_copy(update={**fresh, "rating": None, "rating_count": None})
            why = f"{old.title or best} was its best seller of the round, with {sales[best]} sold."
            turn.send(Sync, Listed(item=item, like=best, reason=why), [ENVIRONMENT])
