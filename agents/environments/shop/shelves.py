"""Stock. Every unit that comes or goes is an event, and the shelves are the sum of those."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from harp.protocols import Address, Event, Restored, Round, Withdrawn

STOCKED = "stocked"
SOLD_OUT, UNPRICED = "It sold out.", "It has no price."


class Shelves(NamedTuple):
    units: Mapping[Address, int]
    kept_back: frozenset[Address]
    """What the shop itself withdrew. What a seller withdrew, no delivery brings back."""

    def after(self, events: Iterable[Event]) -> "Shelves":
        units, kept_back = dict(self.units), set(self.kept_back)
        for _, _, _, kind, item, _, values in events:
            if item is None:
                continue
            if kind == STOCKED:
                units[item] = units.get(item, 0) + values["quantity"]
            elif kind == "took":
                units[item] -= values["quantity"]
            elif kind == "withdrew" and values.get("reason") in (SOLD_OUT, UNPRICED):
                kept_back.add(item)
            elif kind in ("withdrew", "restored"):
                kept_back.discard(item)
        return Shelves(units, frozenset(kept_back))


def open_shop(
    round: Round, shelves: Shelves, usual_stock: Callable[[Address], int], is_delivery: bool
) -> None:
    """Fills the shelves that are due, and offers just the items that have a price and a unit."""
    world, edits = round.world, (event for event in round.events if event.kind == "edited")
    reset = {event.item for event in edits if "stock" in event.values["changes"]}
    priced = {
        Address.item(id): each for id, each in world.listings.items() if each.price is not None
    }
    for item, listing in priced.items():
        if is_delivery or item in reset or item not in shelves.units:
            full = usual_stock(item) if listing.stock is None else listing.stock
            lacking = full - shelves.units.get(item, 0)
            if lacking > 0 or item in reset or item not in shelves.units:
                round.record(STOCKED, item=item, quantity=lacking)

    (units, kept_back), gone = shelves.after(round.events), world.withdrawn
    unpriced = [item for item in world.agents("item") if item not in priced and item not in gone]
    sold_out = [item for item in priced if not units[item] and item not in gone]
    back = [item for item in priced if units[item] and item in kept_back]
    round.act(Withdrawn(items=tuple(unpriced), reason=UNPRICED))
    round.act(Withdrawn(items=tuple(sold_out), reason=SOLD_OUT))
    round.act(Restored(items=tuple(back), reason="It is in stock."))
