"""A turn's messages in order. Most are plain answers, which stay columns until they are read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, overload

from harp.protocols.address import Address
from harp.protocols.messages import Message, Transmit
from harp.protocols.payloads import Description, Offer, Pitch
from harp.protocols.profiles import Profile
from harp.protocols.views import Kept

Vouches = dict[Address, float]


class Sent(NamedTuple):
    message: Message
    sealed: bytes
    """Its payload's JSON as it was sent, whatever is done to the payload later."""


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


class Offers(Sequence[Offer]):
    """Offers as columns. Each becomes an `Offer` when it is first read."""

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

    def __len__(self) -> int:
        return len(self.said)

    @overload
    def __getitem__(self, at: int) -> Offer: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Offer]: ...
    def __getitem__(self, at: int | slice) -> Offer | Sequence[Offer]:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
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


class Gated(Sequence[Kept]):
    """Offers with the gate's scores."""

    def __init__(self, offers: Offers, scores: Sequence[float]) -> None:
        self.offers, self.scores = offers, scores

    def __len__(self) -> int:
        return len(self.scores)

    @overload
    def __getitem__(self, at: int) -> Kept: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Kept]: ...
    def __getitem__(self, at: int | slice) -> Kept | Sequence[Kept]:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        return Kept(self.offers[at], self.scores[at])


NOTHING_HEARD = Gated(Offers((), (), ()), ())


class Answers(NamedTuple):
    """Offers or pitches to the agent whose turn it is, in nothing but the snapshot's own words."""

    asked: Message
    ids: list[str]
    said: Sequence[Statement]
    payloads: Offers | list[Pitch]

    def messages(self) -> Iterator[Message]:
        asked = self.asked
        for at, (id, said) in enumerate(zip(self.ids, self.said, strict=True)):
            yield Transmit(
                id=id,
                round=asked.round,
                sender=said.sender,
                recipients=(asked.sender,),
                parents=quoted(asked, said.description),
                payload=self.payloads[at],
            )


Entry = Sent | Answers


def quoted(asked: Message, said: Description | Pitch) -> tuple[str, ...]:
    """An answer's causes: the question, and the messages that wrote the notes it passes on."""
    return (asked.id, *[note.message for note in said.notes if note.message])


def messages_in(entries: Iterable[Entry]) -> list[Message]:
    return [
        message
        for entry in entries
        for message in ((entry.message,) if isinstance(entry, Sent) else entry.messages())
    ]
