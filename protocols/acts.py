"""What an agent can do to the world. Each act is applied at the barrier, or refused by name."""

from typing import NamedTuple

from pydantic import Field, FiniteFloat, JsonValue

from harp.protocols.address import Address
from harp.protocols.catalogue import Item
from harp.protocols.messages import Payload


class Act(Payload):
    """Something that changes the world at the barrier. An agent may send one in its own turn."""

    reason: str = ""
    """Why it does so, for the record."""


class SentAct(NamedTuple):
    """An `Act`, as it was sent."""

    sender: Address
    recipients: tuple[Address, ...]
    act: Act


class Refusal(Exception):
    """An act does not stand. Its text is the reason, which is recorded."""


class Listed(Act):
    """A new item goes on offer, with a `sells` link from the sender."""

    item: Item
    like: Address | None = None
    """An item that people have the same taste for. By default they judge it by its listing."""


class Edited(Act):
    """The listing of an item that the sender sells changes."""

    item: Address
    changes: dict[str, JsonValue]
    """Fields of `Item`, with their new values."""


class Withdrawn(Act):
    """Items that the sender sells go off offer."""

    items: tuple[Address, ...]


class Restored(Act):
    """Withdrawn items that the sender sells go back on offer."""

    items: tuple[Address, ...]


class Tip(Act):
    """At their next visit, the users who get this see the item beside their slates."""

    item: Address
    pull: FiniteFloat = 0.0
    """What it adds to the item's appeal, in log-odds."""
    text: str = ""
    """What the sender says of it."""


class Joined(Act):
    """The sender opens an account: a user with no person behind it, which no measure counts."""

    user: Address


class Left(Act):
    """The sender leaves for good, or closes an account that it opened. The history stays."""

    user: Address


class Rated(Act):
    """An item joins the history of an account that the sender opened.

    A person's own user may rate only what the person has taken in the loop.
    """

    user: Address
    item: Address
    rating: float | None = Field(default=None, ge=0, le=5)


class Reviewed(Rated):
    """The same, with a review."""

    text: str
