"""The bulk of a turn, as columns. A row becomes an object when somebody reads it."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar, overload

from harp.protocols.address import Address
from harp.protocols.payloads import Description, Offer, Pitch, Placing
from harp.protocols.profiles import Profile
from harp.protocols.requests import Neighbour
from harp.protocols.views import Kept

T = TypeVar("T")
Vouches = dict[Address, float]


class _Columns(Sequence[T]):
    @abstractmethod
    def _row(self, at: int) -> T: ...

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> list[T]: ...
    def __getitem__(self, at: int | slice) -> T | list[T]:
        return (
            list(map(self._row, range(len(self))[at])) if isinstance(at, slice) else self._row(at)
        )

    def __iter__(self) -> Iterator[T]:
        return map(self._row, range(len(self)))


@dataclass(slots=True, eq=False)
class Statement:
    """What an agent says of itself to anyone, for as long as its state stays the same."""

    sender: Address
    description: Description
    profile: Profile | None
    tokens: int
    """Of the description."""
    is_reworded: bool = False
    """Whether the description holds a note that the agent's memory does not."""
    pitch: Pitch | None = None
    """An item's, once it has been a candidate."""
    serial: int = field(default_factory=count().__next__)
    """Tells statements apart without keeping them alive."""
    memory: tuple[str, ...] = field(init=False)
    """The texts of its notes."""

    def __post_init__(self) -> None:
        self.memory = tuple([note.text for note in self.description.notes])

    @classmethod
    def of(cls, offer: Offer) -> "Statement":
        return cls(offer.sender, offer.description, offer.profile, offer.description.tokens)


class Offers(_Columns[Offer]):
    """`made` holds those that are objects already."""

    def __init__(
        self,
        said: Sequence[Statement],
        bases: Sequence[float],
        vouches: Sequence[Vouches | None],
        made: Iterable[Offer | None] = (),
    ) -> None:
        self.said, self.bases, self.vouches = said, bases, vouches
        self.senders = [each.sender for each in said]
        self.made = list(made) or [None] * len(said)

    @classmethod
    def plain(cls, said: Sequence[Statement], bases: Mapping[Address, float]) -> "Offers":
        """With no vouches."""
        return cls(said, [bases[each.sender] for each in said], [None] * len(said))

    def __len__(self) -> int:
        return len(self.said)

    def _row(self, at: int) -> Offer:
        if (offer := self.made[at]) is None:
            said = self.said[at]
            offer = self.made[at] = Offer(
                sender=said.sender,
                base=self.bases[at],
                description=said.description,
                profile=said.profile,
                vouches=self.vouches[at] or {},
            )
        return offer


class Gated(_Columns[Kept]):
    """Offers with the gate's scores."""

    def __init__(self, offers: Offers, scores: Sequence[float]) -> None:
        self.offers, self.scores = offers, scores
        self.worded: tuple[Neighbour, ...] | None = None
        """As a mind reads them, once one has."""

    @classmethod
    def of(cls, kept: Sequence[Kept]) -> "Gated":
        if isinstance(kept, Gated):
            return kept
        made = [offer for offer, _ in kept]
        bases, vouches = [each.base for each in made], [each.vouches for each in made]
        return cls(
            Offers(list(map(Statement.of, made)), bases, vouches, made), [s for _, s in kept]
        )

    def among(self, places: Sequence[int]) -> "Gated":
        offers = self.offers
        columns: list[Any] = [offers.said, offers.bases, offers.vouches, offers.made, self.scores]
        *chosen, scores = [list(map(column.__getitem__, places)) for column in columns]
        return Gated(Offers(*chosen), scores)

    def __len__(self) -> int:
        return len(self.scores)

    def _row(self, at: int) -> Kept:
        return Kept(self.offers[at], self.scores[at])


NOTHING_HEARD = Gated(Offers((), (), ()), ())


@dataclass
class Placings(_Columns[Placing]):
    """Of a ranking that has no signals. Best first."""

    items: Sequence[Address]
    scores: Sequence[float]
    reasons: Sequence[str]

    def __len__(self) -> int:
        return len(self.items)

    def _row(self, at: int) -> Placing:
        return Placing(item=self.items[at], score=self.scores[at], reason=self.reasons[at])

    @classmethod
    def of(cls, placings: Sequence[Placing]) -> "Placings":
        if type(placings) is cls:
            return placings
        items, scores = [each.item for each in placings], [each.score for each in placings]
        return cls(items, scores, [each.reason for each in placings])
