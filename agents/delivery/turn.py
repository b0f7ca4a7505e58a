"""What an agent or a stage is handed, and the delivery that hands it over.

They share a file since each calls the other: an agent that asks waits for a delivery of its own.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from harp.agents.delivery import answers, narrowing, sending
from harp.agents.delivery.conversation import Conversation, Exchange
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.delivery.slots import Slots, check_ranking, handed_to
from harp.agents.delivery.standing import Standing
from harp.agents.guards import InvalidOutput, expect
from harp.graph.edges import Floats
from harp.protocols import (
    ENVIRONMENT,
    Address,
    Artifact,
    Case,
    Cue,
    Enquiry,
    Kept,
    Message,
    Offer,
    Offers,
    Outcome,
    Payload,
    Pitch,
    Pitches,
    Ranking,
    ReplyT,
    Request,
    Scorer,
    Skipped,
    Stage,
    StageError,
    Transmit,
    Turn,
    World,
)
from harp.protocols.address import PERSON
from harp.protocols.messages import MESSAGE_TYPES
from harp.protocols.state import State
from harp.protocols.transcript import Entry, Sent, messages_in, quoted


class TurnView:
    """A `Turn`: what an agent may read and do, and no more. Its stages get views of their own."""

    __slots__ = ("__weakref__", "_stage", "address", "mailbox")

    def __init__(self, mailbox: Mailbox, stage: Stage | None = None) -> None:
        self.mailbox, self.address, self._stage = mailbox, mailbox.me, stage

    @property
    def me(self) -> State:
        mailbox = self.mailbox
        mailbox.state = mailbox.state or mailbox.conversation.snapshot.world.state(self.address)
        return mailbox.state

    @property
    def stages(self) -> Slots:
        return Slots(self.mailbox, TurnView)

    @property
    def owner(self) -> Address:
        self.mailbox.is_personal = True
        return self.mailbox.conversation.owner

    @property
    def world(self) -> World:
        return self.mailbox.conversation.snapshot.world.view

    @property
    def seed(self) -> int:
        return self.mailbox.conversation.snapshot.world.seed

    @property
    def round(self) -> int:
        return self.mailbox.conversation.snapshot.round

    @property
    def final(self) -> bool:
        case = self.mailbox.conversation.case
        return case is not None and case.final

    @property
    def artifact(self) -> Artifact | None:
        return self.mailbox.conversation.snapshot.world.artifact

    @property
    def instruction(self) -> str:
        return self.mailbox.conversation.instruction if self._is_owner else ""

    @property
    def persona(self) -> str:
        return self.mailbox.conversation.persona if self._is_owner else ""

    @property
    def heard(self) -> Sequence[Kept]:
        return (
            handed_to(self._stage, self.mailbox.conversation.step.heard) if self._is_owner else ()
        )

    @property
    def kept(self) -> Sequence[Kept]:
        return handed_to(self._stage, self.mailbox.conversation.step.kept) if self._is_owner else ()

    @property
    def shown(self) -> Sequence[Address]:
        return self.mailbox.conversation.items_of("shown") if self._is_owner else ()

    @property
    def taken(self) -> Sequence[Address]:
        return self.mailbox.conversation.items_of("took") if self._is_owner else ()

    @property
    def fitting(self) -> Sequence[Address] | None:
        found = narrowing.fitting(self.mailbox.conversation) if self._is_owner else None
        return None if found is None else tuple(found)

    @property
    def said(self) -> Sequence[Message]:
        if not self._is_owner:
            return ()
        person = Address.person(self.address.id)
        sent = self.mailbox.conversation.sent
        ways = {(self.address, person), (person, self.address), (ENVIRONMENT, self.address)}
        between = [m for m in sent if any((m.sender, to) in ways for to in m.recipients)]
        return [m for m in between if not isinstance(m.payload, Case | Cue | Outcome | Skipped)]

    def ids_of(self, kind: type[Payload]) -> list[str]:
        conversation = self.mailbox.conversation
        sent = conversation.sent[conversation.step.start :]
        return [m.id for m in sent if kind in type(m.payload).__mro__ and m.sender == self.address]

    def scores(self, scorer: Scorer, items: Sequence[Address], *, for_all: bool = False) -> Floats:
        conversation = self.mailbox.conversation
        scores, kept = conversation.snapshot.scores, conversation.scored if self._is_owner else {}
        if self.instruction and (asked := scorer.for_request(self.instruction)) is not scorer:
            return scores.alone(asked, self.address, items)
        if for_all:
            kept[scorer] = scores.together(scorer, self.address, items)
            return kept[scorer].values
        known = kept[scorer].of(items) if scorer in kept else None
        return scores.alone(scorer, self.address, items) if known is None else known

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        return await self.mailbox.ask(request)

    def send(
        self,
        kind: type[Message],
        payload: Payload,
        to: Iterable[Address] = (),
        parents: Iterable[str] | None = None,
    ) -> Message:
        try:
            message = self.mailbox.send(kind, payload, to, parents)
        except InvalidOutput:
            output = self.mailbox.output
            if output and any(payload is each for each in output.payloads):
                with self.mailbox.stage_errors(output.slot, output.stage):
                    raise
            raise
        # A ranking that a stage sends is a draft.
        if ENVIRONMENT in message.recipients and self._is_owner and self._stage is None:
            self._note_ranking(payload, message.id)
        return message

    def reply(self, message: Message, payload: Payload) -> Message:
        return self.send(MESSAGE_TYPES[message.stage], payload, [message.sender], [message.id])

    def answer(self, asked: Message, said: Offer | Pitch) -> None:
        mailbox, conversation = self.mailbox, self.mailbox.conversation
        addressee = asked.sender
        if addressee == conversation.owner and self.address.is_item:
            addressee = sending.representative(conversation, self.address) or addressee
        columns = answers.plain_columns(mailbox, said) if addressee == asked.sender else None
        if columns and answers.fits_in_columns(mailbox, asked, columns.said[0]):
            answers.log_as_columns(mailbox, asked, columns)
        else:
            about = said.description if isinstance(said, Offer) else expect(said, Pitch)
            self.send(Transmit, said, [addressee], quoted(asked, about))

    async def enquire(self, to: Address | Iterable[Address], payload: Payload) -> Sequence[Message]:
        recipients = [Address(to)] if isinstance(to, str) else list(to)
        return messages_in(await self._gather(recipients, payload)) if recipients else []

    async def survey(self, enquiry: Enquiry) -> tuple[Offers, Pitches]:
        replies = await self._gather([*enquiry.neighbours, *enquiry.candidates], enquiry)
        offers, pitches = answers.sort_out(replies, enquiry)
        if self._is_owner and self._stage is None:
            self.mailbox.conversation.step.pitches = pitches
        return offers, pitches

    def consult(self, items: Sequence[Address]) -> Sequence[Pitch]:
        if not items:
            return []
        conversation, turn = self.mailbox.conversation, cast(Turn, self)
        candidates = tuple(map(Address, items))
        enquiry = Enquiry(
            neighbours={}, candidates=candidates, profile=turn.me.profile, request=turn.instruction
        )
        exchange = Exchange(self.address, self.mailbox.exchange)
        self.mailbox.send(Transmit, enquiry, candidates, question=exchange)
        hops, delivery = conversation.hops, deliver(conversation, exchange, may_wait=False)
        try:
            delivery.send(None)
        except StopIteration:
            conversation.hops = hops  # it cannot go on for ever
            pitches = answers.sort_out(exchange.answers, enquiry)[1]
            return list(filter(None, map(pitches.by, candidates)))
        delivery.close()
        remedy = "which cannot wait for its answers: use turn.enquire"
        raise InvalidOutput(f"turn.consult, {remedy}", "called")

    @property
    def _is_owner(self) -> bool:
        return self.address == self.mailbox.conversation.owner

    def _note_ranking(self, payload: Payload, id: str) -> None:
        step = self.mailbox.conversation.step
        if step.case and isinstance(payload, Ranking):
            check_ranking(payload, step.candidates)
            step.ranking, step.ranking_id = payload, id

    async def _gather(self, to: Iterable[Address], payload: Payload) -> list[Entry]:
        """Asks, and waits for all that comes back."""
        mailbox, conversation = self.mailbox, self.mailbox.conversation
        mailbox.asking = mailbox.asking or asyncio.Lock()
        async with mailbox.asking:  # questions that are gathered go in turn, so that ids are fixed
            exchange = Exchange(self.address, mailbox.exchange)
            question = mailbox.send(Transmit, payload, to, question=exchange)
            delivery = deliver(conversation, exchange, mailbox.may_wait)
            if mailbox.may_wait and mailbox.exchange.within:
                # A question within a question gets its own stack, so only `most_hops` limits them.
                await asyncio.ensure_future(delivery)
            else:
                await delivery
            if mailbox.may_wait:
                await conversation.move_to(self.address.kind)
        if not isinstance(payload, Enquiry):
            _count_question(conversation, question, answered=bool(exchange.answers))
        for last in exchange.answers[-1:]:
            mailbox.last = (last.message.id if isinstance(last, Sent) else last.payloads.ids[-1],)
        return exchange.answers


def turn_of(mailbox: Mailbox) -> Turn:
    return cast(Turn, TurnView(mailbox))


async def deliver(conversation: Conversation, exchange: Exchange, may_wait: bool = True) -> None:
    """Hands each message to its recipients, a kind at a time, until none is left."""
    while exchange.undelivered:
        conversation.hops += 1
        if conversation.hops > conversation.snapshot.most_hops:
            raise _endless(conversation)
        kind = min(exchange.undelivered, key="user".__eq__)  # users last
        is_agent = kind in conversation.snapshot.pipeline.agents
        if may_wait:
            await conversation.move_to(kind if is_agent else ENVIRONMENT)
        if kind == PERSON and not is_agent:
            await _ask_people(conversation, exchange, may_wait)
        else:
            await _hand_over(conversation, exchange, kind, may_wait)


async def _ask_people(conversation: Conversation, exchange: Exchange, may_wait: bool) -> None:
    """The environment answers for them. Outside a closed loop, nobody does."""
    answer, posted = conversation.snapshot.answer_as_person, exchange.undelivered.pop(PERSON)
    if answer is None:
        return
    for message, people in posted:
        for person in people:
            mailbox = Mailbox(conversation, person, exchange, may_wait)
            mailbox.last = (message.id,)
            await answer(mailbox, message)
            mailbox.close()


async def _hand_over(
    conversation: Conversation, exchange: Exchange, kind: str, may_wait: bool
) -> None:
    agent, posted = conversation.snapshot.pipeline.agents[kind], exchange.undelivered.pop(kind)
    standing = None
    inboxes: Iterable[tuple[Address, list[Message]]]
    if Standing.may_serve(conversation, exchange, agent, posted):
        standing = Standing(conversation, exchange, posted)
        inboxes = ((recipient, [posted[0][0]]) for recipient in standing.unanswered())
    else:
        by_recipient: dict[Address, list[Message]] = {}
        for message, recipients in posted:
            for recipient in recipients:
                by_recipient.setdefault(recipient, []).append(message)
        inboxes = by_recipient.items()
    for recipient, inbox in inboxes:
        mailbox, count = Mailbox(conversation, recipient, exchange, may_wait), conversation.count
        mailbox.last = (inbox[-1].id,)
        with mailbox.attempt(f"agents.{kind}", agent):
            await agent.receive(turn_of(mailbox), _Inbox(inbox, mailbox))
            if standing:
                standing.note(mailbox, count)
        mailbox.close()


class _Inbox(list[Message]):
    """As an agent goes through it, what the agent sends follows from the message in hand."""

    __slots__ = ("_mailbox",)

    def __init__(self, messages: Iterable[Message], mailbox: Mailbox) -> None:
        super().__init__(messages)
        self._mailbox = mailbox

    def __iter__(self) -> Iterator[Message]:
        for message in super().__iter__():
            self._mailbox.last = (message.id,)
            yield message


def _count_question(conversation: Conversation, question: Message, *, answered: bool) -> None:
    kinds = " and ".join(sorted({f"{each.kind}s" for each in question.recipients}))
    name = f"{'answered' if answered else 'unanswered'}:{question.payload.kind} to {kinds}"
    conversation.counted[name] = conversation.counted.get(name, 0) + 1


def _endless(conversation: Conversation) -> StageError:
    snapshot = conversation.snapshot
    busiest = Counter(message.sender for message in conversation.messages[-40:]).most_common(4)
    classes = {kind: type(agent).__name__ for kind, agent in snapshot.pipeline.agents.items()}
    names = [f"{a} ({classes.get(a.kind, 'the environment')})" for a, _ in busiest if a.id]
    return StageError(
        f"{' and '.join(names)} were still answering each other after {snapshot.most_hops} hops, "
        f"in the turn of {conversation.owner} in {snapshot.round_name}. Let one of them stop, "
        "or raise the setting most_hops."
    )
