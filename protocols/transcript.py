"""A turn's messages in order. Most are plain answers, which stay columns until they are read."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harp.protocols.columns import Offers, Pitches
from harp.protocols.messages import Message, Transmit
from harp.protocols.payloads import Description, Pitch


class Sent(NamedTuple):
    message: Message
    sealed: bytes
    """Its payload's JSON as it was sent, whatever is done to the payload later."""


class Answers(NamedTuple):
    """Offers or pitches to the agent whose turn it is, in nothing but the snapshot's own words."""

    asked: Message
    payloads: Offers | Pitches

    def messages(self) -> Iterator[Message]:
        asked, payloads = self
        for at, (id, said) in enumerate(zip(payloads.ids, payloads.said, strict=True)):
            yield Transmit(
                id=id,
                round=asked.round,
                sender=said.sender,
                recipients=(asked.sender,),
                parents=quoted(asked, said.description),
                payload=payloads[at],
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
