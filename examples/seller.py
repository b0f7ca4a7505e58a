"""A new kind of agent: sellers, who own items and speak for them.

harp swap RUN agents.seller=examples/seller.py:Seller
"""

from harp.protocols import Address, Agent, AgentBuilt, Build, Cue, Link, Payload, Pitch, Transmit


class Shop(Payload):
    """A seller's profile."""

    best_seller: str
    customers: int


class Seller(Agent):
    """Owns the items of one brand or category, and vouches for each with its best seller."""

    speaks_for = "sells"
    after: tuple[str, ...] = ("build", "warm-up")

    def join(self, world):
        for item in world.listings.values():
            for name in (item.attributes.get("brand") or item.categories)[:1]:
                yield Link(Address(f"seller:{name}"), Address.item(item.id), "sells")

    async def receive(self, turn, inbox):
        for message in inbox:
            said, shop = message.payload, turn.me.profile
            if isinstance(said, Cue):  # its own turn, in which it takes stock
                stock = [
                    turn.world.item(i).card for i in turn.world.linked(turn.me.address, "sells")
                ]
                best = max(stock, key=lambda card: card.count).title
                shop = Shop(best_seller=best, customers=sum(card.count for card in stock))
                turn.send(Build, AgentBuilt(profile=shop))
            elif turn.owner != turn.me.address and message.sender.is_item:
                if isinstance(said, Pitch) and shop:
                    boast = f"From the seller of {shop.best_seller}, with {shop.customers} sold."
                    said = said.model_copy(update={"text": boast})
                turn.send(Transmit, said, to=[turn.owner], parents=[message.id])
