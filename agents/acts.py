"""HARP's own acts: which of them may stand, and what each does to the world."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from harp.graph.world import SELLS, GraphWorld
from harp.protocols import (
    ENVIRONMENT,
    Address,
    Edited,
    Event,
    Interaction,
    Item,
    Joined,
    Left,
    Link,
    Listed,
    Rated,
    Refusal,
    Restored,
    Reviewed,
    SentAct,
    Tip,
    Withdrawn,
)
from harp.protocols.catalogue import TERMS
from harp.protocols.environment import HARPS_ACTS

RUNS = "runs"
"""The link from an agent to an account that it opened."""


class Acts:
    """An agent may change only what is its own. The environment may change anything."""

    def __init__(self, world: GraphWorld, first_round: int | None = None) -> None:
        """`first_round` is the run's round at which a closed loop begins, if it has one."""
        self._world, self._first_round = world, first_round
        self.left: set[Address] = set()
        """People who have left, and accounts that were closed."""
        self.changed_items: dict[Address, None] = {}
        """Those that were listed or edited, and have yet to build their profiles."""
        self._edges: dict[tuple[Address, Address], Interaction] = {}
        """Ratings and reviews, until `commit`."""

    def settle(self, acts: Iterable[SentAct]) -> list[Event]:
        """Applies or refuses each, where there is no environment to ask."""
        events = []
        for sent in acts:
            try:
                self.check(sent)
                if not isinstance(sent.act, HARPS_ACTS):
                    raise Refusal("only the environment of a closed loop could have a rule for it")
            except Refusal as refusal:
                events.append(refused(sent, refusal, 0))
            else:
                events += self.apply(sent, 0)
        return events

    def check(self, sent: SentAct) -> None:
        """Raises a `Refusal` if the act cannot be done."""
        sender, act, world = sent.sender, sent.act, self._world
        match act:
            case Listed():
                id = act.item.id
                is_reserved = id in world.reserved and sender != ENVIRONMENT
                if not id or is_reserved or world.knows(Address.item(id)):
                    raise Refusal(f"{id!r} is not a new id. Take one from `world.unused_id`")
                if act.like is not None:
                    self._check_item(act.like)
            case Edited():
                self._check_seller(sender, [act.item])
                self._edited(act)
            case Withdrawn() | Restored():
                self._check_seller(sender, act.items)
            case Tip():
                self._check_tip(act, sent.recipients)
            case Joined():
                if not (act.user.is_user and act.user.id) or world.knows(act.user):
                    raise Refusal(f"{act.user!r} is not a new address of the form user:ID")
            case Left():
                self._check_user(sender, act.user)
            case Rated():
                self._check_user(sender, act.user)
                self._check_rating(act)

    def apply(self, sent: SentAct, round: int) -> list[Event]:
        """Does an act that stands, and gives its events."""
        sender, act, world = sent.sender, sent.act, self._world

        def event(kind: str, item: Address | None, agent: Address = sender, **values: Any) -> Event:
            values |= {"by": None if agent == sender else sender, "reason": act.reason or None}
            given = {name: value for name, value in values.items() if value is not None}
            return Event(round, 0, agent, kind, item, "", given)

        match act:
            case Listed():
                listing = self._list(sender, act.item).model_dump(
                    mode="json", exclude_defaults=True
                )
                return [event("listed", Address.item(act.item.id), listing=listing, like=act.like)]
            case Edited():
                world.add_listings({act.item.id: self._edited(act)})
                if not TERMS.issuperset(act.changes):
                    self.changed_items[act.item] = None
                return [event("edited", act.item, changes=act.changes)]
            case Withdrawn():
                world.withdraw(act.items)
                return [event("withdrew", item) for item in act.items]
            case Restored():
                world.restore(act.items)
                return [event("restored", item) for item in act.items]
            case Tip():
                to, text = list(sent.recipients), act.text or None
                return [event("tipped", act.item, to=to, pull=act.pull, text=text)]
            case Joined():
                world.introduce([act.user])
                world.accounts.add(act.user)
                if sender != ENVIRONMENT:
                    world.link([Link(sender, act.user, RUNS)])
                return [event("joined", None, act.user, account=True)]
            case Left():
                self.left.add(act.user)
                return [event("left", None, act.user)]
            case Reviewed():
                self._rate(act, act.text)
                return [event("reviewed", act.item, act.user, rating=act.rating, text=act.text)]
            case Rated():
                self._rate(act, "")
                return [event("rated", act.item, act.user, rating=act.rating)]
        return [event("acted", None, act=act.model_dump(mode="json", exclude={"reason"}))]

    def commit(self, round: int) -> bool:
        """Puts the ratings in the graph, all at once. It says whether there were any."""
        world, edges = self._world, list(self._edges.values())
        if not edges:
            return False
        self._edges.clear()
        known = [edge for edge in edges if edge.item in world.interactions(edge.user)]
        new = [edge for edge in edges if edge.item not in world.interactions(edge.user)]
        if known:
            world.amend(known)
        if new:
            time = world.edges.latest_known + round
            world.join([edge._replace(time=time) for edge in new], round)
        return True

    def _list(self, sender: Address, listing: Item) -> Item:
        item = Address.item(listing.id)
        if sender != ENVIRONMENT:
            listing = listing.model_copy(update={"seller": sender.id})
        self._world.add_listings({listing.id: listing})
        seller = Address(f"seller:{listing.seller}") if sender == ENVIRONMENT else sender
        if self._world.knows(seller):
            self._world.link([Link(seller, item, SELLS)])
        self.changed_items[item] = None
        return listing

    def _edited(self, act: Edited) -> Item:
        if fixed := sorted(act.changes.keys() & {"id", "seller"}):
            raise Refusal(f"an item's {fixed[0]} cannot be edited")
        try:
            return Item.model_validate(self._world.listing(act.item).model_dump() | act.changes)
        except ValidationError as error:
            fault = error.errors()[0]
            raise Refusal(f"the field {fault['loc'][0]!r} of a listing: {fault['msg']}") from None

    def _rate(self, act: Rated, review: str) -> None:
        """A review with no rating keeps the rating that there was, and the other way round."""
        user, item, rating = act.user, act.item, act.rating
        if pending := self._edges.get((user, item)):
            before = pending._asdict()
        else:
            before = dict(self._world.interactions(user).get(item, {}))
        rating = before.get("rating") if rating is None else rating
        review = review or before.get("review", "")
        self._edges[user, item] = Interaction(user, item, 0, rating, review)

    def _check_item(self, item: Address) -> None:
        if not (item.is_item and self._world.knows(item)):
            raise Refusal(f"{item!r} is not the address of a known item")

    def _check_seller(self, sender: Address, items: Iterable[Address]) -> None:
        for item in items:
            self._check_item(item)
            if sender != ENVIRONMENT and item not in self._world.linked(sender, SELLS):
                raise Refusal(f"{sender} has no `{SELLS}` link to {item}")

    def _check_tip(self, act: Tip, recipients: Iterable[Address]) -> None:
        if self._first_round is None:
            raise Refusal("only the people of a closed loop see tips")
        self._check_item(act.item)
        if others := [each for each in recipients if not each.is_user]:
            raise Refusal(f"it must be sent to users, and not to {others[0]}")

    def _check_user(self, sender: Address, user: Address) -> None:
        if not (user.is_user and self._world.knows(user)):
            raise Refusal(f"{user!r} is not the address of a known user")
        if user in self.left:
            raise Refusal(f"{user} has left")
        if sender not in (ENVIRONMENT, user) and user not in self._world.linked(sender, RUNS):
            raise Refusal(f"{sender} did not open the account {user}")
        if user not in self._world.accounts and self._first_round is None:
            raise Refusal(f"{user} is a real user, and only a closed loop simulates one")

    def _check_rating(self, act: Rated) -> None:
        world = self._world
        self._check_item(act.item)
        edge = world.interactions(act.user).get(act.item)
        if act.user not in world.accounts:
            if edge is None or edge["round"] < (self._first_round or 0):
                raise Refusal(f"{act.user} has not taken {act.item} in the loop")
        elif edge is None and act.item in world.withdrawn:
            raise Refusal(f"{act.item} is not on offer")


def refused(sent: SentAct, refusal: Refusal, round: int) -> Event:
    values = {"act": sent.act.kind, "reason": str(refusal)}
    return Event(round, 0, sent.sender, "refused", None, "", values)
