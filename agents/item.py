"""The item agent."""

from collections.abc import Sequence
from typing import cast

from pydantic import FiniteFloat, TypeAdapter

from harp.agents.describing import causes, description
from harp.agents.mailbox import Mailbox
from harp.agents.pipeline import Nonsense, expect
from harp.agents.sending import representative
from harp.protocols import (
    Agent,
    AgentTurn,
    Answer,
    Enquiry,
    ItemProfile,
    Message,
    Offer,
    Pitch,
    Query,
    Speaker,
)

_FIGURES = TypeAdapter(dict[str, FiniteFloat]).validate_python


class ItemAgent(Agent):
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


async def _offer(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    me, snapshot, (said, verbatim) = mailbox.me, mailbox.talk.snapshot, description(mailbox)
    profile, speaker = cast(ItemProfile | None, snapshot.world.profile(me)), snapshot.pipeline.speak
    offer = plain = Offer(sender=me, base=enquiry.neighbours[me], description=said, profile=profile)
    if type(speaker).offer is not Speaker.offer:  # most offers are plain, and there are many
        with mailbox.attempt("transmit.speak", speaker):
            offer = expect(await speaker.offer(mailbox.turn, plain, enquiry), Offer)
    _answer(mailbox, asked, offer, causes(asked, offer.description), verbatim and offer is plain)


async def _pitch(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> None:
    snapshot, (said, verbatim) = mailbox.talk.snapshot, description(mailbox)
    me, speaker = snapshot.world.item(mailbox.me), snapshot.pipeline.speak
    card, evidence = said.card or me.card, _evidence(mailbox, asked, enquiry)
    pitch = plain = Pitch(
        sender=me.address,
        card=card,
        notes=said.notes,
        profile=me.profile,
        evidence=evidence,
        text="; ".join(filter(None, [*said.topics, "" if said.text == card.title else said.text])),
    )
    with mailbox.attempt("transmit.speak", speaker):
        pitch = expect(await speaker.pitch(mailbox.turn, plain, enquiry), Pitch)
    parents = causes(
        asked, said if pitch is plain else said.model_copy(update={"notes": pitch.notes})
    )
    _answer(mailbox, asked, pitch, parents, verbatim and pitch is plain)


def _answer(
    mailbox: Mailbox, asked: Message, said: Offer | Pitch, parents: tuple[str, ...], plain: bool
) -> None:
    through = (
        representative(mailbox.talk, mailbox.me) if asked.sender == mailbox.talk.owner else None
    )
    with mailbox.blame("transmit.speak", mailbox.talk.snapshot.pipeline.speak):
        mailbox.answer(said, through or asked.sender, parents, plain)


def _evidence(mailbox: Mailbox, asked: Message, enquiry: Enquiry) -> dict[str, float]:
    talk, candidates = mailbox.talk, enquiry.candidates
    if asked.id not in talk.evidence:
        witness = talk.snapshot.pipeline.evidence
        with mailbox.blame("transmit.evidence", witness):
            found = witness.evidence(asked.sender, candidates, talk.snapshot.world.view)
            if len(found) != len(candidates):
                raise Nonsense(f"evidence for {len(found)} of {len(candidates)} candidates")
            talk.evidence[asked.id] = dict(zip(candidates, map(_FIGURES, found), strict=True))
    return talk.evidence[asked.id][mailbox.me]
