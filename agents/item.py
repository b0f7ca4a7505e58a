"""The item agent."""

from collections.abc import Sequence

from pydantic import FiniteFloat, TypeAdapter

from harp.agents.delivery.conversation import Posted
from harp.agents.delivery.mailbox import Crowd, Mailbox
from harp.agents.delivery.sending import representative
from harp.agents.delivery.snapshot import Snapshot
from harp.agents.guards import InvalidOutput, expect
from harp.agents.stages.transmit.evidence import NoEvidence
from harp.protocols import (
    Address,
    AgentTurn,
    Answer,
    Enquiry,
    Message,
    Offer,
    Pitch,
    Query,
    Speaker,
    Transmit,
    Write,
)
from harp.protocols.columns import Offers, Statement
from harp.protocols.transcript import quoted

_FIGURES = TypeAdapter(list[dict[str, FiniteFloat]]).validate_python
_NO_FIGURES: dict[str, float] = {}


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
        offering = list(filter(enquiry.neighbours.__contains__, items))
        pitching = list(filter(set(enquiry.candidates).__contains__, items))
        if offering + pitching != items:  # then the answers' order is not that of the columns
            return False
        said = list(map(snapshot.of_items.__getitem__, items))
        if not mailbox.may_answer_plainly(asked, said):
            return False
        evidence, candidates = _evidence(mailbox, asked, enquiry), said[len(offering) :]
        if offering:
            offers = Offers.plain(said[: len(offering)], enquiry.neighbours)
            mailbox.answer(asked, offers.said, offers)
        if any(evidence.values()):
            pitches = [_own_pitch(snapshot, each, evidence[each.sender]) for each in candidates]
        else:
            pitches = [each.pitch or snapshot.pitch(each) for each in candidates]
        mailbox.answer(asked, candidates, pitches)
        return True


def _own_pitch(snapshot: Snapshot, said: Statement, evidence: dict[str, float]) -> Pitch:
    return snapshot.pitch(said).model_copy(update={"evidence": dict(evidence)})


async def _offer(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    speaker = mailbox.talk.snapshot.pipeline.speak
    plain = Offers.plain([mailbox.talk.snapshot.of_items[mailbox.me]], enquiry.neighbours)
    if type(speaker).offer is not Speaker.offer:  # most offers are plain, and there are many
        with mailbox.attempt("transmit.speak", speaker):
            offer = expect(await speaker.offer(mailbox.turn, plain[0], enquiry), Offer)
            if offer is not plain[0]:
                return _send(mailbox, asked, offer)
    return _answer_plainly(mailbox, asked, plain)


async def _pitch(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    snapshot, evidence = mailbox.talk.snapshot, _evidence(mailbox, asked, enquiry)[mailbox.me]
    plain = _own_pitch(snapshot, snapshot.of_items[mailbox.me], evidence)
    with mailbox.attempt("transmit.speak", speaker := snapshot.pipeline.speak):
        if (pitch := expect(await speaker.pitch(mailbox.turn, plain, enquiry), Pitch)) is not plain:
            return _send(mailbox, asked, pitch)
    return _answer_plainly(mailbox, asked, [plain])


def _answer_plainly(mailbox: Mailbox, asked: Message, plain: Offers | list[Pitch]) -> None:
    said = [mailbox.talk.snapshot.of_items[mailbox.me]]
    if _addressee(mailbox, asked) == asked.sender and mailbox.may_answer_plainly(asked, said):
        return mailbox.answer(asked, said, plain)
    with mailbox.stage_errors("transmit.speak", mailbox.talk.snapshot.pipeline.speak):
        return _send(mailbox, asked, plain[0])


def _send(mailbox: Mailbox, asked: Message, said: Offer | Pitch) -> None:
    parents = quoted(asked, said if isinstance(said, Pitch) else said.description)
    mailbox.send(Transmit, said, [_addressee(mailbox, asked)], parents)


def _addressee(mailbox: Mailbox, asked: Message) -> Address:
    talk = mailbox.talk
    return (asked.sender == talk.owner and representative(talk, mailbox.me)) or asked.sender


def _evidence(
    mailbox: Mailbox, asked: Message, enquiry: Enquiry
) -> dict[Address, dict[str, float]]:
    talk, candidates = mailbox.talk, enquiry.candidates
    if asked.id not in talk.evidence:
        if type(witness := talk.snapshot.pipeline.evidence) is NoEvidence:
            return dict.fromkeys(candidates, _NO_FIGURES)
        with mailbox.stage_errors("transmit.evidence", witness):
            found = witness.evidence(asked.sender, candidates, talk.snapshot.world.view)
            if len(found) != len(candidates):
                raise InvalidOutput(f"evidence for {len(found)} of {len(candidates)} candidates")
            talk.evidence[asked.id] = dict(zip(candidates, _FIGURES(list(found)), strict=True))
    return talk.evidence[asked.id]
