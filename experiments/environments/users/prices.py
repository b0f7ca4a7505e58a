"""How people respond to a price that differs from the one that the log knew."""

from collections.abc import Sequence

from harp.experiments.config.loop import USUAL_PRICE_RESPONSE
from harp.experiments.environments.users.choosing import PriceResponse, choosing_in
from harp.protocols import Address, Event, Past


class Prices:
    def __init__(self, past: Past) -> None:
        self._past = past
        self._usual: dict[Address, float] = {}
        """Of the items that the log gives no price."""
        self._now: dict[Address, float] = {}
        """Those that were set in the loop."""

    def notice(self, event: Event) -> None:
        """A new item's first price is its usual one, unless it is a copy of another item."""
        fields = event.values.get("listing") or event.values.get("changes") or {}
        if event.item is None or (price := fields.get("price")) is None:
            return
        if self.usual(event.item) is None:
            like = event.values.get("like")
            self._usual[event.item] = (self.usual(Address(like)) if like else None) or price
        self._now[event.item] = price

    def usual(self, item: Address) -> float | None:
        listing = self._past.world.listings.get(item.id)
        return self._usual.get(item, listing.price if listing else None)

    def learnt(self) -> PriceResponse | None:
        choosing = self._past.derived(choosing_in)
        return choosing.price_response if choosing else None

    def slopes(self, items: Sequence[Address], given: float | None) -> list[float]:
        """`given` is the setting `loop.price_response`. A higher price never draws people."""
        # A free item would have no usual price to go by, so one unit of money stands in.
        usual = [self.usual(item) or 1.0 for item in items]
        if given is None and (learnt := self.learnt()):
            return [max(0.0, learnt.slope(price)) for price in usual]
        return [(USUAL_PRICE_RESPONSE if given is None else given) / price for price in usual]

    def applied(
        self, items: Sequence[Address], appeal: list[float], given: float | None
    ) -> list[float]:
        """The items' appeal at their present prices, from that at their usual ones."""
        if self._now.keys().isdisjoint(items):
            return appeal
        rises = [self._now[i] - (self.usual(i) or 0) if i in self._now else 0 for i in items]
        slopes = self.slopes(items, given)
        return [a - slope * rise for a, slope, rise in zip(appeal, slopes, rises, strict=True)]
