"""What the built-in agents say, in the order of a turn."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field, FiniteFloat, SerializeAsAny, field_serializer, field_validator

from harp.protocols.address import Address
from harp.protocols.base import Frozen, Unit, tokens
from harp.protocols.catalogue import ItemCard
from harp.protocols.messages import Payload
from harp.protocols.profiles import ItemProfile, Profile, UserProfile
from harp.protocols.state import Note

# Build


class ItemBuilt(Payload):
    profile: ItemProfile


class UserBuilt(Payload):
    profile: UserProfile


class AgentBuilt(Payload):
    """The profile of an agent of another kind, which is any payload of its own."""

    profile: SerializeAsAny[Payload]

    @field_validator("profile", mode="before")
    @classmethod
    def _as_its_own_class(cls, given: object) -> object:
        return Payload.read(given, "Payload") if isinstance(given, dict) else given


# Transmit


class Case(Payload):
    """The environment's question. It does not say which candidate is the target."""

    candidates: tuple[Address, ...]
    """None, where the user is to retrieve its own from the whole catalogue."""
    final: bool = True
    """A test case, whose outcome is never revealed."""


class Cue(Payload):
    """The environment gives an agent a turn of its own."""

    after: str
    """The phase that has just ended."""


class RoundBegins(Cue):
    """The cue of an agent that takes a turn after `opening`: a closed loop's visits are next."""

    round: int
    """Of the loop, from 1."""


class Enquiry(Payload):
    """A user asks its neighbours and the candidates to describe themselves, and says who it is."""

    neighbours: dict[Address, FiniteFloat]
    """Each with its base score."""
    candidates: tuple[Address, ...]
    profile: UserProfile | None = None
    """The asker's own, so that an answer can suit it."""
    request: str = ""


class Description(Frozen):
    """What an agent lets another agent's mind read about it."""

    card: ItemCard | None = None
    topics: tuple[str, ...] = ()
    text: str = ""
    notes: tuple[Note, ...] = ()

    @property
    def tokens(self) -> int:
        card = self.card
        listing = (card.title, card.city, *card.categories, *card.facts) if card else ()
        notes = [note.text for note in self.notes]
        return tokens(", ".join(filter(None, (*listing, *self.topics, self.text, *notes))))


class Offer(Payload):
    """A neighbour's answer. The gate reads its profile, and the mind its description."""

    sender: Address
    base: float
    """Its score before the gate: how recent an item is, or how much a user shares."""
    description: Description
    profile: Profile | None = None
    """An `ItemProfile` or a `UserProfile`, as the sender is an item or a user."""
    vouches: dict[Address, FiniteFloat] = Field(default_factory=dict)
    """The candidates that a user speaks for, and how strongly."""


class Pitch(Payload):
    """A candidate's answer."""

    sender: Address
    card: ItemCard
    notes: tuple[Note, ...] = ()
    profile: ItemProfile | None = None
    evidence: dict[str, FiniteFloat] = Field(default_factory=dict)
    """Numbers that the candidate offers about its fit with this user, by name."""
    text: str = ""
    """Whatever else it says to this user. The mind reads it beside the card."""


class Query(Payload):
    """A question in plain words, which an item answers."""

    text: str


class Answer(Payload):
    text: str


# Understand


class Weight(NamedTuple):
    """A gate's score for one neighbour, and how it came about."""

    score: float
    homophily: float | None = None
    channels: tuple[float | None, ...] = ()
    """In the order of `CHANNELS`; `None` where one side had nothing to say."""


class Weighed(Payload):
    weights: dict[Address, Weight]
    kept: tuple[Address, ...]
    """Best first."""
    profile: UserProfile | None = None
    """The receiver's, against which the offers were weighed."""
    disliked: tuple[Address, ...] = ()
    """Those of the kept that the receiver rated low, which count against what they are about."""


class Facet(Frozen):
    text: str
    confidence: Unit
    supporters: tuple[Address, ...] = ()


class Facets(Payload):
    facets: tuple[Facet, ...] = ()
    support: dict[Address, Unit] = Field(default_factory=dict)
    """How much each neighbour had to say about this user's taste."""


class Guidance(Payload):
    """What stands in for a profile that could not be built."""

    likes: tuple[str, ...] = ()
    dislikes: tuple[str, ...] = ()
    style: str = ""


class Placing(Frozen):
    item: Address
    score: Unit
    reason: str
    signals: dict[str, FiniteFloat] = Field(default_factory=dict)
    """The numbers that the place rests on. A `Fitter` gets them back in the warm-up records."""
    points: dict[str, FiniteFloat] = Field(default_factory=dict)
    """What each signal added or took away, where the order goes by their sum."""


class Ranking(Payload):
    placings: tuple[Placing, ...]
    """Every candidate once, best first. The order decides, not the scores."""

    @field_serializer("placings")
    def _as_rows(self, placings: Sequence[Placing]) -> tuple[Placing, ...]:
        """`by_score` leaves them as columns."""
        return tuple(placings)


# Sync


class Outcome(Payload):
    """The environment reveals the target of a warm-up case."""

    target: Address
    rank: int | None
    rating: float | None = None
    review: str = ""


class Skipped(Payload):
    """In a closed loop, the user took nothing from the slate."""

    slate: tuple[Address, ...]


class Write(Payload):
    """A note for someone's memory."""

    to: Address
    text: str
    replace: bool = False
    """Whether it takes the place of the notes from earlier phases."""


class Refused(Payload):
    """The recipient of a note will not have it in its memory."""

    write: str
    """The id of the message that wrote the note."""
    reason: str = ""


class Reworded(Payload):
    """The recipient of a note keeps it in other words."""

    write: str
    """The id of the message that wrote the note."""
    text: str


class Proposal(Payload):
    """A reflection's rewrite of a profile."""

    before: UserProfile | None
    after: UserProfile


class Verdict(Payload):
    accepted: bool
    reason: str = ""


class Failure(Payload):
    """A request to the mind got no usable reply."""

    slot: str
    cause: str


class Withheld(Payload):
    """In a replay, what stands in the place of a message that was not delivered."""

    what: str
    """The class of its payload."""
    to: tuple[Address, ...]


class Remark(Payload):
    """Anything else that a stage wants in the trace."""

    text: str
