"""What an agent holds when a phase begins. None of it changes until the barrier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from pydantic import JsonValue

from harp.protocols.address import Address
from harp.protocols.base import Frozen
from harp.protocols.catalogue import Experience, ItemCard
from harp.protocols.messages import Payload
from harp.protocols.profiles import ItemProfile, UserProfile

T = TypeVar("T")

JOINED, LEARNED_BY = "joined", "learned by"
"""In an artifact's summary, these mark a census of links and what a `Learner` learned."""


class Note(Frozen):
    """An entry in a memory."""

    text: str
    author: Address
    round: int
    message: str
    """The id of the message that wrote it."""


class Recollection(Frozen):
    """A warm-up record as its user recalls it."""

    pick: ItemCard | None
    target: ItemCard
    target_profile: ItemProfile | None
    hit: bool
    rating: float | None = None
    """What the user gave the target."""


@dataclass(frozen=True, slots=True)
class ItemState:
    address: Address
    card: ItemCard
    profile: ItemProfile | None = None
    memory: tuple[Note, ...] = ()


@dataclass(frozen=True, slots=True)
class UserState:
    address: Address
    history: Sequence[Experience] = ()
    """Oldest first."""
    profile: UserProfile | None = None
    memory: tuple[Note, ...] = ()
    warmups: tuple[Recollection, ...] = ()
    passed_over: Sequence[ItemCard] = ()
    """The latest items that it was shown and did not choose, oldest first."""


@dataclass(frozen=True, slots=True)
class AgentState:
    """Of an agent that is neither a user nor an item."""

    address: Address
    profile: Payload | None = None
    memory: tuple[Note, ...] = ()


State = UserState | ItemState | AgentState


class Link(NamedTuple):
    """An edge that is no interaction: `source` follows, trusts or sells `target`."""

    source: Address
    target: Address
    kind: str
    weight: float = 1.0


@dataclass(frozen=True)
class Artifact:
    """What a step for the whole population leaves: fitted weights, or a model. Never a pickle."""

    summary: dict[str, JsonValue] = field(default_factory=dict)
    """What a reader of the trace should see."""
    data: bytes = b""
    _decoded: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def load(self, decode: Callable[[bytes], T]) -> T:
        """`decode(data)`, computed once however many turns ask."""
        if decode not in self._decoded:
            self._decoded[decode] = decode(self.data)
        return cast(T, self._decoded[decode])
