"""What minds are asked. Requests name candidates and neighbours by position, never by id."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from harp.protocols.base import Frozen, Unit
from harp.protocols.catalogue import ItemCard
from harp.protocols.mind import Request
from harp.protocols.payloads import Guidance
from harp.protocols.profiles import ItemProfile, UserProfile

NeighbourLabel = Annotated[str, Field(json_schema_extra={"format": "neighbour"})]
"""A model is offered the labels to choose from. One that was never shown is ignored."""


def _unless(**wanted: object) -> tuple[str, ...]:
    return tuple(name for name, is_wanted in wanted.items() if not is_wanted)


class Neighbour(Frozen):
    label: str
    """`N1`, `N2`, ..."""
    kind: Literal["user", "item"]
    weight: float
    card: ItemCard | None = None
    topics: tuple[str, ...] = ()
    text: str = ""
    memory: tuple[str, ...] = ()
    user_rating: float | None = None
    """What the asking user gave this item, out of 5."""
    disliked: bool = False


class Candidate(Frozen):
    label: str
    """`C1`, `C2`, ..."""
    card: ItemCard
    memory: tuple[str, ...] = ()
    profile: ItemProfile | None = None
    evidence: tuple[str, ...] = ()
    says: str = ""
    """The item's own words to this user."""


class Taste(Frozen):
    """A facet, without its supporters."""

    text: str
    confidence: Unit


class FoundFacet(Taste):
    supporters: tuple[NeighbourLabel, ...] = Field(max_length=6)


class SupportEdge(Frozen):
    neighbour: NeighbourLabel
    weight: Unit


class FacetsReply(Frozen):
    facets: tuple[FoundFacet, ...] = Field(max_length=12)
    support: tuple[SupportEdge, ...] = Field(default=(), max_length=16)


class FacetsRequest(Request[FacetsReply]):
    count: int
    memory: tuple[str, ...]
    neighbours: tuple[Neighbour, ...]
    with_support: bool = True

    def unasked(self) -> tuple[str, ...]:
        return _unless(support=self.with_support and self.neighbours)


class Place(Frozen):
    label: str
    score: Unit
    reason: str


class WeighedPlace(Place):
    """From a mind that adds up points. No model is asked for them."""

    points: dict[str, float]


class RankReply(Frozen):
    places: tuple[Place, ...]
    """Best first."""


class OrderingRequest(Request[RankReply]):
    """Any request that puts candidates in order."""

    candidates: tuple[Candidate, ...]

    def check(self, reply: RankReply) -> None:
        labels = [candidate.label for candidate in self.candidates]
        if sorted(place.label for place in reply.places) != sorted(labels):
            raise ValueError(f"the ranking must name each of {', '.join(labels)} exactly once")


class RankRequest(OrderingRequest):
    instruction: str = ""
    instruction_decides: bool = False
    persona: str = ""
    profile: UserProfile | None = None
    guidance: Guidance | None = None
    facets: tuple[Taste, ...] = ()
    token_budget: int = 6000


class NeighbourNote(Frozen):
    neighbour: NeighbourLabel
    note: str


class RememberReply(Frozen):
    user_note: str
    item_note: str
    neighbour_notes: tuple[NeighbourNote, ...] = Field(default=(), max_length=16)
    new_interests: tuple[str, ...] = Field(default=(), max_length=2)


class RememberRequest(Request[RememberReply]):
    target: ItemCard
    rating: float | None = None
    review: str = ""
    facets: tuple[Taste, ...] = ()
    memory: tuple[str, ...] = ()
    item_memory: tuple[str, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    most_neighbours: int = 8
    rewrite: bool = False
    """Whether each note is a whole new memory, rather than an addition to one."""
    with_interests: bool = True

    def unasked(self) -> tuple[str, ...]:
        notes = self.neighbours and self.most_neighbours
        return _unless(neighbour_notes=notes, new_interests=self.with_interests)


class Observation(Frozen):
    card: ItemCard
    rating: float | None = None
    review: str = ""
    weight: float = 1.0
    profile: ItemProfile | None = None
    """The phrases of the item's profile that its card lacks."""


class Tally(Frozen):
    name: str
    weight: float


class Bands(Frozen):
    """A history that is vaguer the further back it goes."""

    recent: tuple[Observation, ...] = ()
    """In full, oldest first."""
    medium_size: int = 0
    medium_categories: tuple[Tally, ...] = ()
    medium_cities: tuple[Tally, ...] = ()
    distant_size: int = 0
    distant_categories: tuple[Tally, ...] = ()
    disliked_categories: tuple[Tally, ...] = ()
    """Of the medium and distant items that were rated low, which the other tallies leave out."""
    passed_categories: tuple[Tally, ...] = ()
    """Of items that were shown and passed over, less those of any item that the user liked."""


class Attempt(Frozen):
    """A warm-up case: what was put first, and what the user chose."""

    pick: ItemCard | None
    target: ItemCard
    hit: bool
    rating: float | None = None
    """What the user gave the target."""


class ReflectReply(Frozen):
    primary_interests: tuple[str, ...] = Field(max_length=5)
    secondary_interests: tuple[str, ...] = Field(max_length=3)
    unlikely_interests: tuple[str, ...] = Field(max_length=3)
    quality_bar: float | None = Field(default=None, ge=0, le=5)
    """In stars."""
    behavior_pattern: tuple[str, ...] = Field(max_length=3)
    city_preference: tuple[str, ...] = Field(default=(), max_length=3)
    context: tuple[str, ...] = Field(max_length=3)
    summary: str
    rules: tuple[str, ...] = Field(default=(), max_length=8)


class ReflectRequest(Request[ReflectReply]):
    temperature: ClassVar[float] = 0.3
    max_tokens: ClassVar[int] = 600

    history: Bands
    profile: UserProfile | None = None
    instruction: str = ""
    persona: str = ""
    attempts: tuple[Attempt, ...] = ()
    rule_count: int = 3

    def unasked(self) -> tuple[str, ...]:
        recent = self.history.recent
        return _unless(
            quality_bar=any(s.rating is not None or s.card.rating is not None for s in recent),
            city_preference=self.history.medium_cities or any(s.card.city for s in recent),
            rules=self.rule_count,
        )


class SummariseReply(Frozen):
    likes: tuple[str, ...] = Field(max_length=3)
    dislikes: tuple[str, ...] = Field(max_length=1)
    style: str


class SummariseRequest(Request[SummariseReply]):
    memory: tuple[str, ...]


class Utterance(Frozen):
    text: str


class QueryRequest(Request[Utterance]):
    """A user asks its mind what to ask the candidates."""

    max_tokens: ClassVar[int] = 200

    instruction: str = ""
    profile: UserProfile | None = None
    facets: tuple[Taste, ...] = ()
    candidates: tuple[ItemCard, ...]


class AnswerRequest(Request[Utterance]):
    """An item asks its mind how to answer a user."""

    max_tokens: ClassVar[int] = 300

    question: str
    card: ItemCard
    description: str = ""
    reviews: tuple[str, ...] = ()
    memory: tuple[str, ...] = ()


class Topic(Frozen):
    """An attribute that a question could be about."""

    number: int
    attribute: str
    share: Unit
    """Of the candidates that are left, those that have it."""


class QuestionReply(Frozen):
    topic: int = Field(ge=0)
    """A topic's number, or 0 to recommend."""
    question: str


class QuestionRequest(Request[QuestionReply]):
    """In a conversation, a user asks its mind whether to question its person, and how."""

    max_tokens: ClassVar[int] = 200

    said: tuple[str, ...]
    profile: UserProfile | None = None
    candidates: int
    slate: int
    turns_left: int
    topics: tuple[Topic, ...]

    def check(self, reply: QuestionReply) -> None:
        if reply.topic > len(self.topics):
            raise ValueError(f"the topic must be from 1 to {len(self.topics)}, or 0 to recommend")
        if reply.topic and not reply.question.strip():
            raise ValueError("a topic needs its question")
