"""The user agent. It knows of other agents only what they tell it."""

import math
import time
from collections.abc import Sequence
from inspect import isawaitable
from numbers import Real
from typing import cast

from pydantic import FiniteFloat, TypeAdapter

from harp.agents.delivery.answers import offers_in, pitches_in
from harp.agents.delivery.conversation import Posted
from harp.agents.delivery.mailbox import Crowd, Mailbox
from harp.agents.guards import InvalidOutput, expect, expect_or_none
from harp.agents.stages.understand.scored import ScoringRanker
from harp.graph.neighbours import NoNeighbours, keep
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Address,
    AgentTurn,
    Build,
    Case,
    Enquiry,
    Facets,
    Kept,
    Lesson,
    Message,
    MindFailure,
    Outcome,
    Pitch,
    Placing,
    Ranking,
    Remembered,
    Sync,
    Thought,
    Transmit,
    Understand,
    UserBuilt,
    UserProfile,
    Weighed,
    Weight,
    Witness,
    Write,
)
from harp.protocols.address import addresses
from harp.protocols.base import is_shipped
from harp.protocols.catalogue import is_low
from harp.protocols.columns import NOTHING_HEARD, Gated, Offers, Statement
from harp.protocols.transcript import quoted

_NUMBER = (float, Real)
_VOUCHES = TypeAdapter(list[dict[Address, FiniteFloat]]).validate_python


class UserAgent(Crowd):
    """Ranks a case, remembers its outcome, and offers itself as a neighbour."""

    async def receive(self, turn: AgentTurn, inbox: Sequence[Message]) -> None:
        mailbox = Mailbox.of(turn)
        for message in inbox:
            payload = message.payload
            if isinstance(payload, Enquiry) and mailbox.me in payload.neighbours:
                _offer(mailbox, message, payload)
            elif message.sender == ENVIRONMENT and isinstance(payload, Case):
                await _decide(mailbox, payload)
            elif message.sender == ENVIRONMENT and isinstance(payload, Outcome):
                await _remember(mailbox, message.id, payload)

    def receive_together(self, mailbox: Mailbox, posted: Posted) -> bool:
        if type(self).receive is not UserAgent.receive:
            return False
        if all(type(message.payload) is Write for message, _ in posted):
            return True
        (asked, users), snapshot = posted[0], mailbox.talk.snapshot
        if posted[1:] or type(enquiry := asked.payload) is not Enquiry:
            return False
        offering = filter(enquiry.neighbours.__contains__, users)
        said = list(map(snapshot.of_users.__getitem__, offering))
        if not mailbox.may_answer_plainly(asked, said):
            return False
        mailbox.answer(asked, said, _offers(mailbox, asked.sender, said, enquiry))
        return True


async def retrieve(mailbox: Mailbox) -> tuple[Address, ...]:
    world, retriever = mailbox.talk.snapshot.world, mailbox.talk.snapshot.pipeline.retrieve
    on_offer = world.edges.items.places
    with mailbox.stage_errors("transmit.retrieve", retriever):
        given = retriever.retrieve(mailbox.turn, world.view)
        if isawaitable(given):
            given = await given
        if isinstance(given, set | frozenset):
            raise InvalidOutput("a set, which has no order, instead of a list of items, best first")
        given = list(given)
        found = addresses(given)
        if strangers := [
            item
            for item in found
            if item not in on_offer and not (item.is_item and world.knows(item))
        ]:
            raise InvalidOutput(f"{strangers[0]!r}, which is not the address of a known item")
    has, gone = world.interactions(mailbox.me).positions, world.withdrawn
    offered = [item for item in found if item not in has and item not in gone]
    if dropped := len(given) - len(offered):
        mailbox.talk.counted["dropped"] = dropped
    return tuple(offered[: retriever.count])


async def _decide(mailbox: Mailbox, case: Case) -> None:
    """Transmit and Understand: it asks, weighs what comes, forms facets, and ranks."""
    talk, turn, pipeline = mailbox.talk, mailbox.turn, mailbox.talk.snapshot.pipeline
    try:
        talk.candidates = case.candidates or await retrieve(mailbox)
    except MindFailure as failure:
        talk.failure = mailbox.fail("transmit.retrieve", failure)
        return
    enquiry = _enquiry(mailbox)
    answers = await mailbox.gather([*enquiry.neighbours, *talk.candidates], enquiry)
    offer_ids, offers = offers_in(answers, list(enquiry.neighbours))
    pitch_ids, talk.pitches = pitches_in(answers, talk.candidates)

    started = time.perf_counter()
    weighed, kept = _weigh(mailbox, offer_ids, offers)
    talk.gate_seconds = time.perf_counter() - started

    sources = [weighed.id, *map(offer_ids.__getitem__, sorted(kept))]
    sources += [note.message for note in talk.snapshot.world.memory(mailbox.me)]
    slot = "understand.facets"
    try:
        with mailbox.stage_errors(slot, pipeline.facets):
            talk.facets = expect(
                await pipeline.facets.find(turn, _for(pipeline.facets, talk.kept)), Facets
            )
            talk.facets_id = mailbox.send(Understand, talk.facets, parents=sources).id
        slot = "understand.rank"
        with mailbox.stage_errors(slot, pipeline.rank):
            ranking = await _rank(mailbox, talk.facets)
            thoughts = [each.id for each in talk.sent if type(each.payload) is Thought]
            causes = [talk.facets_id, *pitch_ids, *thoughts[-1:]]
            mailbox.send(Understand, ranking, [ENVIRONMENT], causes)
        talk.ranking = ranking
    except MindFailure as failure:
        talk.failure = mailbox.fail(slot, failure)


def _enquiry(mailbox: Mailbox) -> Enquiry:
    talk, me = mailbox.talk, mailbox.me
    world, finder = talk.snapshot.world, talk.snapshot.pipeline.neighbours
    with mailbox.stage_errors("transmit.neighbours", finder):
        enquiry = Enquiry(
            neighbours={}
            if type(finder) is NoNeighbours
            else dict(finder.find(mailbox.turn.me, world.view)),
            candidates=talk.candidates,
            profile=cast(UserProfile | None, world.profile(me)),
            request=talk.instruction,
        )
        if strangers := world.strangers(enquiry.neighbours):
            raise InvalidOutput(f"{strangers[0]!r}, which is not the address of a known agent")
    return enquiry


def _weigh(mailbox: Mailbox, ids: Sequence[str], offers: Offers) -> tuple[Message, list[int]]:
    """Sends the weights, and says which offers it keeps."""
    talk, me, world = mailbox.talk, mailbox.me, mailbox.talk.snapshot.world
    gate, room = talk.snapshot.pipeline.gate, talk.snapshot.pipeline.neighbours
    with mailbox.stage_errors("understand.gate", gate):
        if is_shipped(gate):
            answers = gate.weigh_all(mailbox.turn, offers) if offers else ()
            weights = [each if isinstance(each, Weight) else Weight(each) for each in answers]
        else:
            weights = list(map(_as_weight, gate.weigh_all(mailbox.turn, offers[:])))
        if len(weights) != len(offers):
            raise InvalidOutput(f"{len(weights)} scores for {len(offers)} offers")
        talk.heard = heard = Gated(offers, [each[0] for each in weights])
        places = keep(offers.said, heard.scores, room, world.seed, me)
        talk.kept = heard.among(places) if places else NOTHING_HEARD
        kept = tuple(talk.kept.offers.senders)
        given = world.interactions(me).rated if kept else {}
        talk.weighed = (Weighed.model_construct if is_shipped(gate) and kept else Weighed)(
            weights=dict(zip(offers.senders, weights, strict=True)),
            kept=kept,
            profile=cast(UserProfile | None, world.profile(me)),
            disliked=tuple([each for each in kept if each in given and is_low(given[each])]),
        )
        return mailbox.send(Understand, talk.weighed, parents=ids or None), places


def _for(stage: object, kept: Gated) -> Sequence[Kept]:
    return kept if is_shipped(stage) else kept[:]


def _as_weight(answer: float | Weight) -> Weight:
    weight = answer if isinstance(answer, Weight) else Weight(answer)
    if not (isinstance(weight.score, _NUMBER) and math.isfinite(weight.score)):
        raise InvalidOutput(f"{weight.score!r:.60} instead of a finite number")
    return weight


async def _rank(mailbox: Mailbox, facets: Facets) -> Ranking:
    talk = mailbox.talk
    ranker, pitches = talk.snapshot.pipeline.rank, list(talk.pitches.values())
    if type(ranker).rank is ScoringRanker.rank and len(talk.candidates) == len(pitches) > 0:
        return await cast(ScoringRanker, ranker).rank_as_columns(mailbox.turn, pitches)
    given = await ranker.rank(mailbox.turn, pitches, facets) if pitches else Ranking(placings=())
    ranking = expect(given, Ranking)
    if len(placed := [each.item for each in ranking.placings]) != len(talk.pitches) or (
        talk.pitches.keys() != set(placed)
    ):
        raise InvalidOutput("a ranking that does not name each candidate exactly once")
    if len(talk.pitches) == len(talk.candidates):
        return ranking
    silent = [item for item in talk.candidates if item not in talk.pitches]
    last = [Placing(item=item, score=0, reason="It did not answer.") for item in silent]
    return ranking.model_copy(update={"placings": (*ranking.placings, *last)})


async def _remember(mailbox: Mailbox, revealed: str, outcome: Outcome) -> None:
    """Sync: it writes to its own memory and to others', and may change its profile."""
    talk, remember = mailbox.talk, mailbox.talk.snapshot.pipeline.remember
    card = talk.snapshot.world.card(outcome.target)
    target = talk.pitches.get(outcome.target) or Pitch(sender=outcome.target, card=card)
    lesson = Lesson(outcome, target, talk.facets or Facets(), _for(remember, talk.kept))
    with mailbox.attempt("sync.remember", remember):
        remembered = expect(await remember.remember(mailbox.turn, lesson), Remembered)
        for write in remembered.writes:
            mailbox.send(
                Sync, expect(write, Write), parents=filter(None, [revealed, talk.facets_id])
            )
        if profile := expect_or_none(remembered.profile, UserProfile):
            mailbox.send(Build, UserBuilt(profile=profile), [STORE], [revealed])


def _offer(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    said = [mailbox.talk.snapshot.of_users[mailbox.me]]
    offers = _offers(mailbox, asked.sender, said, enquiry)
    if mailbox.may_answer_plainly(asked, said):
        mailbox.answer(asked, said, offers)
    else:
        mailbox.send(Transmit, offers[0], [asked.sender], quoted(asked, said[0].description))


def _offers(mailbox: Mailbox, asker: Address, said: list[Statement], asked: Enquiry) -> Offers:
    witness, world = mailbox.talk.snapshot.pipeline.evidence, mailbox.talk.snapshot.world.view
    plain = Offers.plain(said, asked.neighbours)
    if type(witness).vouch is Witness.vouch:
        return plain
    with mailbox.stage_errors("transmit.evidence", witness):
        found = [witness.vouch(asker, each.sender, asked.candidates, world) for each in said]
        return Offers(said, plain.bases, _VOUCHES(found))
