"""What a loop needs of its simulated people."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from harp.protocols import Address, Asker, Choice, Event, Order, Past, Person, Pitch
from harp.protocols.events import Step

About = Callable[[Address], tuple[Pitch, str]]
"""An item's pitch, and the reason for it."""


class Look(NamedTuple):
    """One person's look at one slate."""

    user: Address
    round: int
    step: int
    slate: Sequence[Address]
    tips: Sequence[Address]
    """The items beside the slate."""
    pull: Mapping[Address, float]
    most: int
    earlier: Sequence[Event]
    """Of this visit."""
    about: About
    mind: Asker


class Response(NamedTuple):
    choices: Sequence[Choice] = ()
    read: int = 0
    """How many places of the slate it read."""
    leaves: bool = False
    why: str = ""


class People(Protocol):
    """All that they remember comes from events, at a barrier, so that a run can be replayed."""

    @property
    def past(self) -> Past: ...

    def orders(self) -> Sequence[Order]: ...

    def person(self, user: Address) -> Person: ...

    async def respond(self, look: Look) -> Response: ...

    def notice(self, event: Event) -> None:
        """Of a change to the world, just as it is made."""

    def remember(self, events: Sequence[Event], steps: Sequence[Step]) -> None:
        """Of a whole round, once it is measured."""
