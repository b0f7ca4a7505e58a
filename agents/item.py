"""The item agent."""

from collections.abc import Sequence
from typing import cast

from pydantic import FiniteFloat, TypeAdapter

from harp.agents.conversation import Posted, Snapshot
from harp.agents.mailbox import Crowd, Mailbox
from harp.agents.pipeline import Nonsense, expect
from harp.agents.sending import representative
from harp.protocols import (
    Address,
    AgentTurn,
    Answer,
    Enquiry,
    ItemProfile,
    Message,
    Offer,
    Pitch,
    Query,
    Speaker,
    Transmit,
    Write,
)
from harp.protocols.transcript import quoted

_FIGURES = TypeAdapter(list[dict[str, FiniteFloat]]).validate_python


class ItemAgent(Crowd):
    """Offers itself as a neighbour, pitches as a candidate, answers queries, and keeps notes."""

    async def receive(self, turn: AgentTurn, inbox: Sequence[Message]) -> None:
        mailbox = Mailbox.of(turn)
        for message in inbox:
            if isinstance(asked := message.payload, Enquiry):
                if mailbox.me in asked.neighbours:
                    await _offer(mailbox, message, asked)
                if mailbox.me in asked.candidates:
                    await _pitch(mailbox, message, asked)
            elif isinstance(asked, Query):
                speaker = mailbox.talk.snapshot.pipeline.speak
                with mailbox.attempt("transmit.speak", speaker):
                    turn.reply(message, expect(await speaker.answer(turn, asked), Answer))

    def receive_together(self, mailbox: Mailbox, posted: Posted) -> bool:
        if type(self).receive is not ItemAgent.receive:
            return False
        if all(type(message.payload) is Write for message, _ in posted):
            return True
        (asked, items), snapshot = posted[0], mailbox.talk.snapshot
        enquiry = asked.payload
        if posted[1:] or type(enquiry) is not Enquiry or not snapshot.pipeline.speaks_plainly:
            return False
        said = [snapshot.descriptions[item] for item in items]
        if not (mailbox.may_answer_plainly(asked) and snapshot.reworded.isdisjoint(items)):
            return False
        evidence, payloads, sources = _evidence(mailbox, asked, enquiry), list[Offer | Pitch](), []
        for item, description in zip(items, said, strict=True):
            if item in enquiry.neighbours:
                payloads.append(_plain_offer(snapshot, item, enquiry))
                sources.append(description)
            if item in evidence:
                payloads.append(_plain_pitch(snapshot, item, evidence[item]))
                sources.append(description)
        mailbox.answer(asked, payloads, sources)
        return True


def _plain_offer(snapshot: Snapshot, me: Address, enquiry: Enquiry) -> Offer:
    said, profile = snapshot.descriptions[me], cast(ItemProfile | None, snapshot.world.profile(me))
    return Offer(sender=me, base=enquiry.neighbours[me], description=said, profile=profile)


def _plain_pitch(snapshot: Snapshot, me: Address, evidence: dict[str, float]) -> Pitch:
    pitch = snapshot.pitches[me]
    # A ranker from outside gets a copy, since it might write in the evidence.
    is_shared = not evidence and type(snapshot.pipeline.rank).__module__.startswith("harp.")
    return pitch if is_shared else pitch.model_copy(update={"evidence": dict(evidence)})


async def _offer(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    speaker = mailbox.talk.snapshot.pipeline.speak
    offer = plain = _plain_offer(mailbox.talk.snapshot, mailbox.me, enquiry)
    if type(speaker).offer is not Speaker.offer:  # most offers are plain, and there are many
        with mailbox.attempt("transmit.speak", speaker):
            offer = expect(await speaker.offer(mailbox.turn, plain, enquiry), Offer)
    _answer(mailbox, asked, offer, offer is plain)


async def _pitch(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    snapshot, evidence = mailbox.talk.snapshot, _evidence(mailbox, asked, enquiry)[mailbox.me]
    # A copy, since a speaker might change the evidence in place.
    pitch = plain = snapshot.pitches[mailbox.me].model_copy(update={"evidence": dict(evidence)})
    with mailbox.attempt("transmit.speak", speaker := snapshot.pipeline.speak):
        pitch = expect(await speaker.pitch(mailbox.turn, plain, enquiry), Pitch)
    _answer(mailbox, asked, pitch, pitch is plain)


def _answer(mailbox: Mailbox, asked: Message, said: Offer | Pitch, plain: bool) -> None:
    talk, me = mailbox.talk, mailbox.me
    through = representative(talk, me) if asked.sender == talk.owner else None
    plain = plain and not through and me not in talk.snapshot.reworded
    if plain and mailbox.may_answer_plainly(asked):
        return mailbox.answer(asked, [said], [talk.snapshot.descriptions[me]])
    with mailbox.blame("transmit.speak", talk.snapshot.pipeline.speak):
        parents = quoted(asked, said if isinstance(said, Pitch) else said.description)
        mailbox.send(Transmit, said, [through or asked.sender], parents)
    return None


def _evidence(
    mailbox: Mailbox, asked: Message, enquiry: Enquiry
) -> dict[Address, dict[str, float]]:
    talk, candidates = mailbox.talk, enquiry.candidates
    if asked.id not in talk.evidence:
        witness = talk.snapshot.pipeline.evidence
        with mailbox.blame("transmit.evidence", witness):
            found = witness.evidence(asked.sender, candidates, talk.snapshot.world.view)
            if len(found) != len(candidates):
                raise Nonsense(f"evidence for {len(found)} of {len(candidates)} candidates")
            talk.evidence[asked.id] = dict(zip(candidates, _FIGURES(list(found)), strict=True))
    return talk.evidence[asked.id]
