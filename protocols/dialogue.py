"""What a person and its agent say to each other in a conversation."""

from collections.abc import Sequence
from typing import NamedTuple

from harp.protocols.address import Address
from harp.protocols.messages import Payload
from harp.protocols.payloads import Answer, Query


class Terms(Payload):
    """The environment opens a conversation. From then on, the agent may question its person."""

    turns: int
    """The most that it can have. Each `Preference` of the person's ends one."""
    slate: int
    """How many items one turn may recommend."""


class Question(Query):
    """The agent asks whether the item that its person wants has an attribute."""

    attribute: str


class Preference(Answer):
    """What a person says of the item that it wants. Retrieval heeds it until the visit ends."""

    having: tuple[str, ...] = ()
    """Attributes that a candidate must have."""
    lacking: tuple[str, ...] = ()
    """Attributes that a candidate must not have."""


class Farewell(Answer):
    """The person ends the conversation, and its agent Syncs what was said to the profile."""


class Dialogue(NamedTuple):
    """Where a conversation stands, as the agent knows it."""

    candidates: Sequence[Address]
    """The items that fit all that the person has said, less those that it has or has rejected."""
    settled: frozenset[str]
    """The attributes that were asked about, or that the person has named."""
    turns_left: int
    """With the one that is about to be taken."""
    slate: int
