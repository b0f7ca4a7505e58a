"""Items and interactions: as a dataset gives them, and as agents see them."""

from typing import NamedTuple

from pydantic import Field

from harp.protocols.address import Address
from harp.protocols.base import Frozen
from harp.protocols.profiles import Channel

DISLIKED_BELOW = 2.5
TERMS = frozenset({"price", "stock"})
"""The fields of a listing that say how an item is sold, and nothing of what it is."""


def is_low(rating: float | None) -> bool:
    """Whether a user who gave this rating, out of 5, disliked the item."""
    return rating is not None and rating < DISLIKED_BELOW


class Item(Frozen):
    """A row of the item table. It holds nothing of who chose it, or of how many did."""

    id: str
    title: str = ""
    description: str = ""
    categories: tuple[str, ...] = ()
    attributes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Other metadata, by lower-case field name: `city`, `year`, `brand`."""
    rating: float | None = None
    """The mean rating out of 5 that came with the catalogue, if one did."""
    rating_count: int | None = None
    seller: str = ""
    """From the column that `data.columns.seller` names."""
    price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Of one unit. Where only the log has prices, it is their median."""
    stock: int | None = Field(default=None, ge=0)
    """The units that a shop holds after a delivery. By default the environment decides."""


class Interaction(NamedTuple):
    """An edge of the user–item graph. A tuple, because there are millions."""

    user: Address
    item: Address
    time: int = 0
    """Nanoseconds since 1970, or the row's position where the data has no times."""
    rating: float | None = None
    """Out of 5."""
    review: str = ""


class Purchase(NamedTuple):
    """A line of an order."""

    item: Address
    quantity: float
    price: float | None
    """What was paid for one unit."""


class Order(NamedTuple):
    """What a user bought at one go."""

    user: Address
    time: int
    """As an `Interaction` has it."""
    lines: tuple[Purchase, ...]


class ItemCard(Frozen):
    """What a mind may read about an item. It has no id, so no ranking can depend on one."""

    title: str
    categories: tuple[str, ...] = ()
    """In lower case."""
    city: str = ""
    year: int | None = None
    facts: tuple[str, ...] = ()
    """Other metadata about its setting, as short phrases."""
    audience: tuple[str, ...] = ()
    blurb: str = ""
    count: int = 0
    """How many users are known to have the item. None shows as one, since in an evaluation such
    an item is there only as someone's held-out target."""
    rating: float | None = None
    """The catalogue's own, or else the mean of two or more."""
    price: float | None = None


class Found(NamedTuple):
    """A phrase about an item, and the field or lexicon entry that gave it."""

    channel: Channel
    phrase: str
    source: str


class Dossier(Frozen):
    """What an item knows of itself before warm-up, from which it builds its profile."""

    item: Item
    card: ItemCard
    reviews: tuple[str, ...] = ()
    rating_count: int = 0
    phrases: tuple[Found, ...] = ()
    """What the run's domain finds in its metadata (R1), then in its text and reviews (R2)."""


class Experience(NamedTuple):
    """An entry in a user's own history."""

    item: Address
    card: ItemCard
    time: int = 0
    rating: float | None = None
    review: str = ""
