"""The bulk of a turn, as columns. A row becomes an object when somebody reads it."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypeVar, cast, overload

from harp.protocols.address import Address
from harp.protocols.catalogue import ItemCard
from harp.protocols.payloads import Description, Offer, Pitch, Placing
from harp.protocols.profiles import ItemProfile, Profile
from harp.protocols.requests import Neighbour

T = TypeVar("T")
Vouches = dict[Address, float]
Evidence = dict[str, float]


class _Columns(Sequence[T]):
    @abstractmethod
    def _row(self, at: int) -> T: ...

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> list[T]: ...
    def __getitem__(self, at: int | slice) -> T | list[T]:
        if isinstance(at, slice):
            return list(map(self._row, range(len(self))[at]))
        return self._row(at)

    def __iter__(self) -> Iterator[T]:
        return map(self._row, range(len(self)))


@dataclass(slots=True, eq=False)
class Statement:
    """What an agent says of itself to anyone, for as long as its state stays the same."""

    sender: Address
    description: Description
    profile: Profile | None
    tokens: int = 0
    """Of the description."""
    card: ItemCard | None = None
    """What an item shows as a candidate, even where its description has no card."""
    is_reworded: bool = False
    """Whether the description holds a note that the agent's memory does not."""
    serial: int = field(default_factory=count().__next__)
    """Tells statements apart without keeping them alive."""
    memory: tuple[str, ...] = field(init=False)
    """The texts of its notes."""

    def __post_init__(self) -> None:
        self.memory = tuple([note.text for note in self.description.notes])

    @property
    def pitch_text(self) -> str:
        """What the description says beside the card."""
        about = self.description
        is_title = self.card is not None and about.text == self.card.title
        return "; ".join(filter(None, about.topics if is_title else (*about.topics, about.text)))

    def offer(self, base: float, vouches: Vouches | None) -> Offer:
        return Offer(
            sender=self.sender,
            base=base,
            description=self.description,
            profile=self.profile,
            vouches=vouches or {},
        )

    def pitch(self, evidence: Evidence | None) -> Pitch:
        return Pitch(
            sender=self.sender,
            card=cast(ItemCard, self.card),
            notes=self.description.notes,
            profile=cast(ItemProfile | None, self.profile),
            evidence=evidence or {},
            text=self.pitch_text,
        )


@dataclass(eq=False)
class Offers(_Columns[Offer]):
    """Neighbours' answers: a sequence of `Offer`s that can also be read by column."""

    ids: list[str] = field(default_factory=list)
    """Of their messages."""
    senders: list[Address] = field(default_factory=list)
    bases: list[float] = field(default_factory=list)
    vouches: list[Vouches | None] = field(default_factory=list)
    said: list[Statement] = field(default_factory=list)
    made: list[Offer | None] = field(default_factory=list)
    """Those that are objects already."""

    @classmethod
    def of(cls, offers: Iterable[Offer], ids: Iterable[str] = ()) -> "Offers":
        """Any offers as columns."""
        if type(offers) is cls:
            return offers
        made = list(offers)
        return cls(
            list(ids) or [""] * len(made),
            [each.sender for each in made],
            [each.base for each in made],
            [each.vouches for each in made],
            [Statement(o.sender, o.description, o.profile, o.description.tokens) for o in made],
            list(made),
        )

    def ids_of(self, senders: Iterable[Address]) -> list[str]:
        """Of the messages from some of the senders, in the order of the offers."""
        wanted = set(senders)
        return [id for id, sender in zip(self.ids, self.senders, strict=True) if sender in wanted]

    def __len__(self) -> int:
        return len(self.senders)

    def _row(self, at: int) -> Offer:
        if (offer := self.made[at]) is None:
            offer = self.made[at] = self.said[at].offer(self.bases[at], self.vouches[at])
        return offer


@dataclass(eq=False)
class Pitches(_Columns[Pitch]):
    """Candidates' answers: a sequence of `Pitch`es that can also be read by column."""

    ids: list[str] = field(default_factory=list)
    """Of their messages."""
    senders: list[Address] = field(default_factory=list)
    evidence: list[Evidence | None] = field(default_factory=list)
    said: list[Statement] = field(default_factory=list)
    made: list[Pitch | None] = field(default_factory=list)
    """Those that are objects already."""

    @classmethod
    def of(cls, pitches: Iterable[Pitch], ids: Iterable[str] = ()) -> "Pitches":
        """Any pitches as columns."""
        if type(pitches) is cls:
            return pitches
        made = list(pitches)
        return cls(
            list(ids) or [""] * len(made),
            [each.sender for each in made],
            [each.evidence for each in made],
            [Statement(each.sender, _NO_WORDS, each.profile, card=each.card) for each in made],
            list(made),
        )

    @property
    def cards(self) -> list[ItemCard]:
        """As the candidates gave them."""
        return cast(list[ItemCard], [each.card for each in self.said])

    def by(self, item: Address) -> Pitch | None:
        """`None` if the item made none."""
        return self[self.senders.index(item)] if item in self.senders else None

    def __len__(self) -> int:
        return len(self.senders)

    def _row(self, at: int) -> Pitch:
        if (pitch := self.made[at]) is None:
            pitch = self.made[at] = self.said[at].pitch(self.evidence[at])
        return pitch


_NO_WORDS = Description()
AnswersT = TypeVar("AnswersT", Offers, Pitches)


def extend(answers: AnswersT, more: AnswersT) -> None:
    for name, column in vars(answers).items():
        column += getattr(more, name)


def among(answers: AnswersT, places: Sequence[int]) -> AnswersT:
    return type(answers)(*[[column[at] for at in places] for column in vars(answers).values()])


class Kept(NamedTuple):
    """A neighbour that came through the gate."""

    offer: Offer
    score: float


class Gated(_Columns[Kept]):
    """Offers with the gate's scores."""

    def __init__(self, offers: Offers, scores: Sequence[float]) -> None:
        self.offers, self.scores = offers, scores
        self.worded: tuple[Neighbour, ...] | None = None
        """As a mind reads them, once one has."""

    @classmethod
    def of(cls, kept: Sequence[Kept]) -> "Gated":
        if type(kept) is cls:
            return kept
        return cls(Offers.of(offer for offer, _ in kept), [score for _, score in kept])

    def among(self, places: Sequence[int]) -> "Gated":
        return Gated(among(self.offers, places), [self.scores[at] for at in places])

    def __len__(self) -> int:
        return len(self.scores)

    def _row(self, at: int) -> Kept:
        return Kept(self.offers[at], self.scores[at])


NOTHING_HEARD = Gated(Offers(), ())


@dataclass(eq=False)
class Placings(_Columns[Placing]):
    """Of a ranking that has no signals. Best first."""

    items: Sequence[Address]
    scores: Sequence[float]
    reasons: Sequence[str]

    @classmethod
    def of(cls, placings: Sequence[Placing]) -> "Placings":
        if type(placings) is cls:
            return placings
        items, scores = [each.item for each in placings], [each.score for each in placings]
        return cls(items, scores, [each.reason for each in placings])

    def __len__(self) -> int:
        return len(self.items)

    def _row(self, at: int) -> Placing:
        return Placing(item=self.items[at], score=self.scores[at], reason=self.reasons[at])
