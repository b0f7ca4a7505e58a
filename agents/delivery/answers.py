"""Plain answers, which hold nothing but an agent's statement and the witness's figures.

Most messages are such answers. Those to the agent whose turn it is are logged as columns.
"""

from collections.abc import Sequence

from pydantic import FiniteFloat, TypeAdapter

from harp.agents.delivery.mailbox import Mailbox
from harp.agents.guards import InvalidOutput
from harp.protocols import Address, Enquiry, Message, Offer, Offers, Pitch, Pitches, Witness
from harp.protocols.columns import AnswersT, Evidence, Statement, Vouches, among, extend
from harp.protocols.transcript import Answers, Entry

_VOUCHES = TypeAdapter(dict[Address, FiniteFloat]).validate_python
_EVIDENCE = TypeAdapter(list[dict[str, FiniteFloat]]).validate_python


def plain_offers(mailbox: Mailbox, asked: Message, agents: list[Address]) -> Offers:
    """Of agents of one kind."""
    enquiry, snapshot = _enquiry_in(asked), mailbox.conversation.snapshot
    witness, nothing = snapshot.pipeline.evidence, [None] * len(agents)
    vouches: Sequence[Vouches | None] = nothing
    if type(witness).vouch is not Witness.vouch and agents[0].is_user:
        candidates, world = enquiry.candidates, snapshot.world.view
        with mailbox.stage_errors("transmit.evidence", witness):
            vouches = [_VOUCHES(witness.vouch(asked.sender, a, candidates, world)) for a in agents]
    bases = [enquiry.neighbours.get(each, 0.0) for each in agents]
    return Offers([], agents, bases, list(vouches), snapshot.statements(agents), list(nothing))


def plain_pitches(mailbox: Mailbox, asked: Message, items: list[Address]) -> Pitches:
    evidence = list(map(_evidence(mailbox, asked).get, items))
    said = mailbox.conversation.snapshot.statements(items)
    return Pitches([], items, evidence, said, [None] * len(items))


def plain_columns(mailbox: Mailbox, said: Offer | Pitch) -> Offers | Pitches | None:
    """The columns of an answer, if it is the plain one and nobody has written in it."""
    if mailbox.plain is None or said is not mailbox.plain[0]:
        return None
    columns, mailbox.plain = mailbox.plain[1], None
    if type(said) is Offer and type(columns) is Offers:
        return columns if said.vouches == (columns.vouches[0] or {}) else None
    assert type(said) is Pitch and type(columns) is Pitches
    return columns if said.evidence == (columns.evidence[0] or {}) else None


def fits_in_columns(mailbox: Mailbox, asked: Message, said: Statement) -> bool:
    """A column has no place for a recipient, a model call, a withheld message or a note's words."""
    conversation = mailbox.conversation
    is_to_the_owner = asked.sender == conversation.owner == mailbox.exchange.asker
    if not is_to_the_owner or mailbox.calls or said.is_reworded:
        return False
    return not conversation.snapshot.may_withhold(conversation.owner, asked)


def log_as_columns(mailbox: Mailbox, asked: Message, plain: Offers | Pitches) -> None:
    """Delivers answers. They join the columns that the log ends with, if those are of one kind."""
    conversation = mailbox.conversation
    plain.ids = conversation.next_ids(len(plain))
    mailbox.last = (plain.ids[-1],)
    latest = conversation.transcript[-1]
    if type(latest) is Answers and latest.asked is asked and type(latest.payloads) is type(plain):
        extend(latest.payloads, plain)  # type: ignore[type-var]
    else:
        answers = Answers(asked, plain)
        conversation.transcript.append(answers)
        mailbox.exchange.answers.append(answers)


def sort_out(replies: Sequence[Entry], enquiry: Enquiry) -> tuple[Offers, Pitches]:
    """Each agent's last word, in the order of asking. Items' offers come before users'."""
    offers, pitches = Offers(), Pitches()
    for reply in replies:
        if isinstance(reply, Answers):
            if type(reply.payloads) is Offers:
                extend(offers, reply.payloads)
            elif type(reply.payloads) is Pitches:
                extend(pitches, reply.payloads)
        elif isinstance(reply.message.payload, Offer):
            extend(offers, Offers.of([reply.message.payload], [reply.message.id]))
        elif isinstance(reply.message.payload, Pitch):
            extend(pitches, Pitches.of([reply.message.payload], [reply.message.id]))
    neighbours = sorted(enquiry.neighbours, key=lambda each: not each.startswith("item:"))
    return _in_order(offers, neighbours), _in_order(pitches, list(enquiry.candidates))


def _in_order(answers: AnswersT, asked: list[Address]) -> AnswersT:
    if answers.senders == asked:
        return answers
    places = {sender: at for at, sender in enumerate(answers.senders)}
    return among(answers, [places[each] for each in dict.fromkeys(asked) if each in places])


def _evidence(mailbox: Mailbox, asked: Message) -> dict[Address, Evidence]:
    conversation = mailbox.conversation
    if asked.id not in conversation.evidence:
        witness, candidates = conversation.snapshot.pipeline.evidence, _enquiry_in(asked).candidates
        if witness.off:
            return {}
        with mailbox.stage_errors("transmit.evidence", witness):
            found = witness.evidence(asked.sender, candidates, conversation.snapshot.world.view)
            if len(found) != len(candidates):
                raise InvalidOutput(f"evidence for {len(found)} of {len(candidates)} candidates")
            figures = _EVIDENCE(list(found))
        conversation.evidence[asked.id] = dict(zip(candidates, figures, strict=True))
    return conversation.evidence[asked.id]


def _enquiry_in(asked: Message) -> Enquiry:
    if not (isinstance(asked, Message) and isinstance(asked.payload, Enquiry)):
        raise InvalidOutput(f"a stage with {asked!r:.60}, not the message of an Enquiry", "called")
    return asked.payload
