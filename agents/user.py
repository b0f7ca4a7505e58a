"""The user agent. It knows of other agents only what is in the messages that it is handed."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TypeVar

from harp.agents.mailbox import Mailbox
from harp.agents.pipeline import Nonsense, Pipeline, expect, expect_or_none
from harp.agents.speakers import Speakers
from harp.graph.neighbours import keep
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Address,
    Artifact,
    Build,
    Case,
    Enquiry,
    Facets,
    Kept,
    Lesson,
    Message,
    Offer,
    Outcome,
    Payload,
    Pitch,
    Ranking,
    Remembered,
    ReplyT,
    Request,
    Sync,
    Transmit,
    Understand,
    UserBuilt,
    UserProfile,
    UserState,
    Weighed,
    Weight,
    World,
    Write,
)

P = TypeVar("P", bound=Payload)


def carrying(kind: type[P], messages: Iterable[Message]) -> dict[str, P]:
    """The payloads of one kind, by the id of their message."""
    return {m.id: m.payload for m in messages if type(m.payload) is kind}


@dataclass
class UserAgent:
    """One user for one turn. Stages see it as a `Turn`."""

    me: UserState
    seed: int
    round: int
    final: bool
    instruction: str
    persona: str
    artifact: Artifact | None
    mailbox: Mailbox
    pipeline: Pipeline
    _speakers: Speakers
    heard: Sequence[Kept] = ()
    gate_seconds: float = 0.0

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        return await self.mailbox.ask(request)

    def send(
        self,
        kind: type[Message],
        payload: Payload,
        to: Iterable[Address] = (),
        parents: Iterable[str] | None = None,
    ) -> Message:
        if isinstance(payload, Write):
            to = [payload.to]
        return self.mailbox.send(kind, payload, to, parents)

    def consult(self, items: Sequence[Address]) -> Sequence[Pitch]:
        asked = self.send(Transmit, Enquiry(neighbours={}, candidates=tuple(items)), to=items)
        return self._speakers.pitch(self.mailbox, asked)

    def enquire(self, case: Case, world: World) -> None:
        candidates = case.candidates or self.retrieve(world)
        with self.mailbox.blame("transmit.neighbours", self.pipeline.neighbours):
            found = dict(self.pipeline.neighbours.find(self.me, world))
            if strangers := [address for address in found if address not in world.graph]:
                raise Nonsense(f"{strangers[0]!r}, which is not the address of a known agent")
            enquiry = Enquiry(neighbours=found, candidates=candidates)
        self.send(Transmit, enquiry, to=dict.fromkeys([*enquiry.neighbours, *candidates]))

    async def understand(self, inbox: Sequence[Message]) -> None:
        offers, pitches = carrying(Offer, inbox), carrying(Pitch, inbox)
        started = time.perf_counter()
        weighed, kept = self._weigh(offers)
        self.gate_seconds = time.perf_counter() - started
        heard = {entry.offer.sender for entry in kept}
        causes = [weighed.id, *(id for id, offer in offers.items() if offer.sender in heard)]
        causes += [note.message for note in self.me.memory]

        facets = None
        with self.mailbox.attempt("understand.facets", self.pipeline.facets):
            facets = expect(await self.pipeline.facets.find(self, kept), Facets)
        if facets is None:
            return
        formed = self.send(Understand, facets, parents=causes)

        with self.mailbox.attempt("understand.rank", self.pipeline.rank):
            ranking = Ranking(placings=())
            if pitches:
                ranking = await self.pipeline.rank.rank(self, list(pitches.values()), facets)
            placed = sorted(placing.item for placing in expect(ranking, Ranking).placings)
            if placed != sorted(pitch.sender for pitch in pitches.values()):
                raise Nonsense("a ranking that does not name each candidate exactly once")
            self.send(Understand, ranking, to=[ENVIRONMENT], parents=[formed.id, *pitches])

    async def sync(self, inbox: Sequence[Message], world: World) -> None:
        ((revealed, outcome),) = carrying(Outcome, inbox).items()
        (weighed,) = carrying(Weighed, inbox).values()
        offers = {offer.sender: offer for offer in carrying(Offer, inbox).values()}
        facets = carrying(Facets, inbox)
        lesson = Lesson(
            outcome=outcome,
            target=next(p for p in carrying(Pitch, inbox).values() if p.sender == outcome.target),
            facets=next(iter(facets.values()), Facets()),
            kept=[Kept(offers[sender], weighed.weights[sender].score) for sender in weighed.kept],
        )
        with self.mailbox.attempt("sync.remember", self.pipeline.remember):
            remembered = expect(await self.pipeline.remember.remember(self, lesson), Remembered)
            for write in remembered.writes:
                if expect(write, Write).to not in world.graph and write.to != outcome.target:
                    raise Nonsense(f"a note to {write.to!r}, which is not a known agent")
                self.send(Sync, write, parents=[revealed, *facets])
            if profile := expect_or_none(remembered.profile, UserProfile):
                self.send(Build, UserBuilt(profile=profile), to=[STORE], parents=[revealed])

    def retrieve(self, world: World) -> tuple[Address, ...]:
        retriever, own = self.pipeline.retrieve, world.graph.adj[self.me.address]
        with self.mailbox.blame("transmit.retrieve", retriever):
            found = dict.fromkeys(retriever.retrieve(self, world))
            for item in map(Address, found):
                if not (item.is_item and (item in world.graph or item.id in world.listings)):
                    raise Nonsense(f"{item!r}, which is not the address of a known item")
        return tuple(Address(item) for item in found if item not in own)[: retriever.count]

    def _weigh(self, offers: dict[str, Offer]) -> tuple[Message, list[Kept]]:
        received = list(offers.values())
        with self.mailbox.blame("understand.gate", self.pipeline.gate):
            weights = [_as_weight(each) for each in self.pipeline.gate.weigh_all(self, received)]
            if len(weights) != len(received):
                raise Nonsense(f"{len(weights)} scores for {len(received)} offers")
            by_sender = {o.sender: weight for o, weight in zip(received, weights, strict=True)}
            self.heard = [Kept(offer, by_sender[offer.sender].score) for offer in received]
            kept = keep(self.heard, self.pipeline.neighbours, self.seed, self.me.address)
            weighed = Weighed(
                weights=by_sender,
                kept=tuple(entry.offer.sender for entry in kept),
                profile=self.me.profile,
            )
        return self.send(Understand, weighed, parents=offers or None), kept


def _as_weight(answer: float | Weight) -> Weight:
    weight = answer if isinstance(answer, Weight) else Weight(answer)
    if not (isinstance(weight.score, float | Real) and math.isfinite(weight.score)):
        raise Nonsense(f"{weight.score!r:.60} instead of a finite number")
    return weight
