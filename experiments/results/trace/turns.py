"""One turn's messages, joined up: each neighbour with its weight, each candidate with its place."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from harp.graph.homophily import matched_phrases
from harp.protocols import (
    ENVIRONMENT,
    Address,
    Case,
    Failure,
    Message,
    Offer,
    Payload,
    Pitch,
    Ranking,
    Result,
    Weighed,
)

P = TypeVar("P", bound=Payload)


class Said(NamedTuple, Generic[P]):
    id: str
    payload: P


class Edge(NamedTuple):
    """A neighbour, before and after the gate."""

    neighbour: Address
    message: str
    offer: Offer
    score: float
    homophily: float | None
    channels: tuple[float | None, ...]
    """All four, in the order of `CHANNELS`."""
    matched: list[str]
    kept: bool
    disliked: bool


class RankedItem(NamedTuple):
    """A candidate, as it was ranked."""

    rank: int
    item: Address
    score: float
    reason: str
    message: str
    """The id of its pitch; empty if it made none."""
    evidence: dict[str, float]
    vouchers: list[Address]


@dataclass(frozen=True)
class LoggedTurn:
    phase: int
    name: str
    round: int
    agent: Address
    messages: list[Message]

    def all(self, kind: type[P]) -> list[Said[P]]:
        return [Said(m.id, m.payload) for m in self.messages if isinstance(m.payload, kind)]

    def last(self, kind: type[P]) -> Said[P] | None:
        return next(reversed(self.all(kind)), None)

    def steps(self) -> "list[LoggedTurn]":
        """The turn, cut before each further case that the environment put."""
        is_case = (m.sender == ENVIRONMENT and isinstance(m.payload, Case) for m in self.messages)
        starts = [at for at, puts in enumerate(is_case) if puts][1:]
        if not starts:
            return [self]
        spans = pairwise([0, *starts, len(self.messages)])
        return [replace(self, messages=self.messages[start:end]) for start, end in spans]

    def step_of(self, result: Result) -> "LoggedTurn":
        """The step whose ranking a result holds, or else the first."""
        steps = self.steps()
        alike = (s for s in steps if tuple(p.item.id for p in s.places) == result.ranking)
        return next(alike, steps[0])

    @cached_property
    def ranking(self) -> Said[Ranking] | None:
        """The one that the environment was given, as opposed to a draft."""
        for message in reversed(self.messages):
            if message.sender == self.agent:
                payload = message.payload
                if isinstance(payload, Ranking) and ENVIRONMENT in message.recipients:
                    return Said(message.id, payload)
                if isinstance(payload, Failure) and payload.slot == "understand.rank":
                    return None
        return None

    @cached_property
    def edges(self) -> list[Edge]:
        """Those kept, then those cut, each best first."""
        if (said := self.last(Weighed)) is None:
            return []
        weighed, edges = said.payload, []
        offers = {each.payload.sender: each for each in self.all(Offer)}
        weights, kept = weighed.weights, set(weighed.kept)
        cut = sorted(weights.keys() - kept, key=lambda a: (-weights[a].score, a))
        for sender in (each for each in (*weighed.kept, *cut) if each in offers):
            (message, offer), (score, homophily, channels) = offers[sender], weights[sender]
            matched: list[str] = []
            if weighed.profile and homophily is not None:
                phrases = matched_phrases(weighed.profile, offer.profile).values()
                matched = list(dict.fromkeys(phrase for each in phrases for phrase in each))
            channels = (*channels, None, None, None, None)[:4]
            fate = sender in kept, sender in weighed.disliked
            edges.append(Edge(sender, message, offer, score, homophily, channels, matched, *fate))
        return edges

    @cached_property
    def places(self) -> list[RankedItem]:
        if (said := self.ranking) is None:
            return []
        pitches = {each.payload.sender: each for each in self.all(Pitch)}
        heard = [edge.offer for edge in self.edges if edge.kept]
        places = []
        for rank, placing in enumerate(said.payload.placings, 1):
            item, pitch = placing.item, pitches.get(placing.item)
            evidence = (pitch.payload.evidence if pitch else {}) | placing.signals
            vouchers = [offer.sender for offer in heard if item in offer.vouches]
            message = pitch.id if pitch else ""
            places.append(
                RankedItem(rank, item, placing.score, placing.reason, message, evidence, vouchers)
            )
        return places
