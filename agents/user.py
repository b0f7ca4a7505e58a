"""The user agent. It knows of other agents only what they tell it."""

import math
import time
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TypeVar, cast

from harp.agents.conversation import Posted
from harp.agents.mailbox import Crowd, Mailbox
from harp.agents.pipeline import Nonsense, expect, expect_or_none
from harp.graph.neighbours import keep
from harp.graph.world import ratings_in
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
    Offer,
    Outcome,
    Pitch,
    Placing,
    Ranking,
    Remembered,
    Sync,
    Transmit,
    Understand,
    UserBuilt,
    UserProfile,
    Weighed,
    Weight,
    Write,
)
from harp.protocols.address import addresses
from harp.protocols.catalogue import is_low
from harp.protocols.transcript import Answers, Entry, quoted

_NUMBER = (float, Real)
Said = TypeVar("Said", Offer, Pitch)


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
        users = [user for user in users if user in enquiry.neighbours]
        said = [snapshot.descriptions[user] for user in users]
        if not (mailbox.may_answer_plainly(asked) and snapshot.reworded.isdisjoint(users)):
            return False
        mailbox.answer(asked, [*_offers(mailbox, asked.sender, users, enquiry)], said)
        return True


def retrieve(mailbox: Mailbox) -> tuple[Address, ...]:
    world, retriever = mailbox.talk.snapshot.world, mailbox.talk.snapshot.pipeline.retrieve
    on_offer = world.edges.items.places
    with mailbox.blame("transmit.retrieve", retriever):
        found = addresses(retriever.retrieve(mailbox.turn, world.view))
        if strangers := [
            item
            for item in found
            if item not in on_offer and not (item.is_item and world.knows(item))
        ]:
            raise Nonsense(f"{strangers[0]!r}, which is not the address of a known item")
    own = {*world.interactions(mailbox.me), *world.withdrawn}
    return tuple([item for item in found if item not in own][: retriever.count])


async def _decide(mailbox: Mailbox, case: Case) -> None:
    """Transmit and Understand: it asks, weighs what comes, forms facets, and ranks."""
    talk, turn, pipeline = mailbox.talk, mailbox.turn, mailbox.talk.snapshot.pipeline
    talk.candidates = case.candidates or retrieve(mailbox)
    enquiry = _enquiry(mailbox)
    answers = await mailbox.gather([*enquiry.neighbours, *talk.candidates], enquiry)
    offers = _answers(answers, Offer, sorted(enquiry.neighbours, key=_is_no_item))
    pitches = _answers(answers, Pitch, talk.candidates)
    talk.pitches = {pitch.sender: pitch for pitch in pitches.values()}

    started = time.perf_counter()
    weighed = _weigh(mailbox, offers)
    talk.gate_seconds = time.perf_counter() - started

    kept = {entry.offer.sender for entry in talk.kept}
    sources = [weighed.id, *(id for id, offer in offers.items() if offer.sender in kept)]
    sources += [note.message for note in turn.me.memory]
    slot = "understand.facets"
    try:
        with mailbox.blame(slot, pipeline.facets):
            talk.facets = expect(await pipeline.facets.find(turn, talk.kept), Facets)
            talk.facets_id = mailbox.send(Understand, talk.facets, parents=sources).id
        slot = "understand.rank"
        with mailbox.blame(slot, pipeline.rank):
            ranking = await _rank(mailbox, talk.facets)
            mailbox.send(Understand, ranking, [ENVIRONMENT], [talk.facets_id, *pitches])
        talk.ranking = ranking
    except MindFailure as failure:
        talk.failure = mailbox.fail(slot, failure)


def _enquiry(mailbox: Mailbox) -> Enquiry:
    talk, me = mailbox.talk, mailbox.turn.me
    world, finder = talk.snapshot.world, talk.snapshot.pipeline.neighbours
    with mailbox.blame("transmit.neighbours", finder):
        enquiry = Enquiry(
            neighbours=dict(finder.find(me, world.view)),
            candidates=talk.candidates,
            profile=me.profile,
            request=talk.instruction,
        )
        if strangers := world.strangers(enquiry.neighbours):
            raise Nonsense(f"{strangers[0]!r}, which is not the address of a known agent")
    return enquiry


def _is_no_item(agent: Address) -> bool:
    return not agent.startswith("item:")


def _answers(inbox: Sequence[Entry], kind: type[Said], asked: Sequence[Address]) -> dict[str, Said]:
    """By message id, the last word of each agent that was asked, in the order of asking."""
    last: dict[Address, tuple[str, Said]] = {}
    for entry in inbox if asked else ():
        if isinstance(entry, Answers):
            pairs = zip(entry.ids, entry.payloads, strict=True)
            last |= {said.sender: (id, said) for id, said in pairs if type(said) is kind}
        elif isinstance(said := entry.message.payload, kind):
            last[said.sender] = entry.message.id, said
    return dict([last[each] for each in asked if each in last])


def _weigh(mailbox: Mailbox, offers: Mapping[str, Offer]) -> Message:
    talk, turn, pipeline = mailbox.talk, mailbox.turn, mailbox.talk.snapshot.pipeline
    received = list(offers.values())
    with mailbox.blame("understand.gate", pipeline.gate):
        weights = list(map(_as_weight, pipeline.gate.weigh_all(turn, received)))
        if len(weights) != len(received):
            raise Nonsense(f"{len(weights)} scores for {len(received)} offers")
        by_sender = {o.sender: weight for o, weight in zip(received, weights, strict=True)}
        talk.heard = [Kept(offer, by_sender[offer.sender].score) for offer in received]
        kept = keep(talk.heard, pipeline.neighbours, turn.seed, mailbox.me)
        talk.kept = kept
        heard = tuple(entry.offer.sender for entry in kept)
        given = ratings_in(turn.me.history) if heard else {}
        talk.weighed = Weighed(
            weights=by_sender,
            kept=heard,
            profile=turn.me.profile,
            disliked=tuple(each for each in heard if is_low(given.get(each))),
        )
        return mailbox.send(Understand, talk.weighed, parents=offers or None)


def _as_weight(answer: float | Weight) -> Weight:
    weight = answer if isinstance(answer, Weight) else Weight(answer)
    if not (isinstance(weight.score, _NUMBER) and math.isfinite(weight.score)):
        raise Nonsense(f"{weight.score!r:.60} instead of a finite number")
    return weight


async def _rank(mailbox: Mailbox, facets: Facets) -> Ranking:
    talk, ranking = mailbox.talk, Ranking(placings=())
    if talk.pitches:
        ranker, pitches = talk.snapshot.pipeline.rank, list(talk.pitches.values())
        ranking = expect(await ranker.rank(mailbox.turn, pitches, facets), Ranking)
    if len(placed := [each.item for each in ranking.placings]) != len(talk.pitches) or (
        talk.pitches.keys() != set(placed)
    ):
        raise Nonsense("a ranking that does not name each candidate exactly once")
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
    lesson = Lesson(outcome, target, talk.facets or Facets(), talk.kept)
    with mailbox.attempt("sync.remember", remember):
        remembered = expect(await remember.remember(mailbox.turn, lesson), Remembered)
        for write in remembered.writes:
            mailbox.send(
                Sync, expect(write, Write), parents=filter(None, [revealed, talk.facets_id])
            )
        if profile := expect_or_none(remembered.profile, UserProfile):
            mailbox.send(Build, UserBuilt(profile=profile), [STORE], [revealed])


def _offer(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    (offer,) = _offers(mailbox, asked.sender, [mailbox.me], enquiry)
    if mailbox.may_answer_plainly(asked) and mailbox.me not in mailbox.talk.snapshot.reworded:
        mailbox.answer(asked, [offer], [offer.description])
    else:
        mailbox.send(Transmit, offer, [asked.sender], quoted(asked, offer.description))


def _offers(mailbox: Mailbox, asker: Address, users: list[Address], asked: Enquiry) -> list[Offer]:
    snapshot = mailbox.talk.snapshot
    witness, world = snapshot.pipeline.evidence, snapshot.world
    with mailbox.blame("transmit.evidence", witness):
        return [
            Offer(
                sender=user,
                base=asked.neighbours[user],
                description=snapshot.descriptions[user],
                profile=cast(UserProfile | None, world.profile(user)),
                vouches=witness.vouch(asker, user, asked.candidates, world.view),
            )
            for user in users
        ]
