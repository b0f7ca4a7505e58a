"""An agent's end of a conversation: what it sends, asks and is delivered."""

import asyncio
from abc import abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, cast

from harp.agents.delivery import sending
from harp.agents.delivery.conversation import Conversation, Exchange, Posted
from harp.agents.delivery.snapshot import Place
from harp.agents.guards import InvalidOutput, as_failure, expect, stage_errors
from harp.protocols import (
    STORE,
    Address,
    Agent,
    AgentTurn,
    Artifact,
    CallRef,
    Enquiry,
    Failure,
    Kept,
    Message,
    MindFailure,
    Payload,
    Pitch,
    Remark,
    ReplyT,
    Request,
    StageError,
    Stopped,
    Sync,
    Transmit,
    Turn,
    Withheld,
    World,
    Write,
)
from harp.protocols.address import addresses
from harp.protocols.columns import Offers, Statement
from harp.protocols.gateway import CALL_LOG
from harp.protocols.messages import MESSAGE_TYPES
from harp.protocols.state import State
from harp.protocols.transcript import Answers, Entry, Sent, messages_in

Task = Callable[["Mailbox"], Awaitable[None]]
"""What an agent does in a turn that has no case."""

_IS_REWORDED = attrgetter("is_reworded")
_CANNOT_WAIT = "turn.consult cannot wait for a mind. Use `await turn.enquire(...)` instead."


class Mailbox:
    """One for each delivery. Stages and agents are handed its `turn`."""

    def __init__(
        self, talk: Conversation, me: Address, exchange: Exchange, may_wait: bool = True
    ) -> None:
        self.talk, self.me = talk, me
        self._exchange, self._may_wait = exchange, may_wait
        self.last: tuple[str, ...] = ()
        self._calls: list[CallRef] = []
        self._state: State | None = None
        self._asking: asyncio.Lock | None = None

    @property
    def turn(self) -> Turn:
        return cast(Turn, TurnView(self))

    @staticmethod
    def of(turn: AgentTurn) -> "Mailbox":
        return cast(TurnView, turn)._mailbox

    @property
    def state(self) -> State:
        self._state = self._state or self.talk.snapshot.world.state(self.me)
        return self._state

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        if not self._may_wait:
            raise MindFailure(_CANNOT_WAIT)
        token, mind = CALL_LOG.set(self._calls), self.talk.mind
        try:
            with self.stage_errors(f"the mind, asked for {request.operation!r}", mind):
                reply = expect(await mind.ask(request), request.reply_type())
                try:
                    request.check(reply)
                except ValueError as error:
                    raise InvalidOutput(f"a reply that does not fit: {error}") from error
                return reply
        except Stopped as stop:
            self.talk.stop = stop
            raise
        finally:
            CALL_LOG.reset(token)

    def send(
        self,
        kind: type[Message],
        payload: Payload,
        to: Iterable[Address] = (),
        parents: Iterable[str] | None = None,
        question: Exchange | None = None,
    ) -> Message:
        """Logs a message, with the model calls made since the last one, and posts it."""
        if not (isinstance(payload, Payload) and kind in MESSAGE_TYPES.values()):
            usage = "which takes Build, Transmit, Understand or Sync, and then a Payload"
            raise InvalidOutput(f"`send` with {payload!r:.60}, {usage}", "called")
        named = [payload.to] if isinstance(payload, Write) else [to] if isinstance(to, str) else to
        recipients = tuple(addresses(named)) or (self.me,)
        sending.check(self.talk, self.me, payload, recipients)
        body = sending.sealed(self.talk, payload, len(recipients))
        causes = self.last if parents is None else tuple(parents)
        return self._post(kind, payload, recipients, causes, body, question)

    def answer(
        self, asked: Message, said: Sequence[Statement], payloads: Offers | list[Pitch]
    ) -> None:
        """Logs and delivers, as columns, plain answers to the agent whose turn it is."""
        if not said:
            return
        answers = Answers(asked, self.talk.next_ids(len(said)), said, payloads)
        self.talk.transcript.append(answers)
        if isinstance(payloads, list) and not self.talk.snapshot.pipeline.is_all_shipped:
            # A stage from outside might write in the evidence, which the log and other turns share.
            copies = [p.model_copy(update={"evidence": dict(p.evidence)}) for p in payloads]
            answers = answers._replace(payloads=copies)
        self._exchange.answers.append(answers)
        self.last = (answers.ids[-1],)

    def may_answer_plainly(self, asked: Message, said: Iterable[Statement]) -> bool:
        talk, snapshot = self.talk, self.talk.snapshot
        if any(map(_IS_REWORDED, said)):
            return False
        if snapshot.without.may_touch(snapshot.phase, talk.owner, asked.recipients):
            return False
        return asked.sender == talk.owner == self._exchange.asker and not self._calls

    async def gather(self, to: Iterable[Address], payload: Payload) -> list[Entry]:
        """Asks, and waits for all that comes back."""
        self._asking = self._asking or asyncio.Lock()
        async with self._asking:  # questions that are gathered go in turn, so that ids are fixed
            exchange = Exchange(self.me, self._exchange)
            question = self.send(Transmit, payload, to, question=exchange)
            delivery = deliver(self.talk, exchange, self._may_wait)
            # A question within a question gets a stack of its own, so only `most_hops` limits them.
            nested = self._may_wait and self._exchange.within
            await (asyncio.ensure_future(delivery) if nested else delivery)
            if self._may_wait:
                await self.talk.visit(self.me.kind, _nothing)
            if not isinstance(payload, Enquiry):
                self._count_question(question, answered=bool(exchange.answers))
            for last in exchange.answers[-1:]:
                self.last = (last.message.id if isinstance(last, Sent) else last.ids[-1],)
            return exchange.answers

    def consult(self, items: Sequence[Address]) -> Sequence[Pitch]:
        exchange, turn = Exchange(self.me, self._exchange), self.turn
        candidates = tuple(map(Address, items))
        enquiry = Enquiry(
            neighbours={}, candidates=candidates, profile=turn.me.profile, request=turn.instruction
        )
        self.send(Transmit, enquiry, candidates, question=exchange)
        hops, delivery = self.talk.hops, deliver(self.talk, exchange, may_wait=False)
        try:
            delivery.send(None)
        except StopIteration:
            self.talk.hops = hops  # it cannot go on for ever
            pitches = {
                p.sender: p
                for m in messages_in(exchange.answers)
                if isinstance(p := m.payload, Pitch)
            }
            return [pitches[item] for item in candidates if item in pitches]
        delivery.close()
        raise InvalidOutput(
            "turn.consult, which cannot wait for its answers: use turn.enquire", "called"
        )

    def close(self) -> None:
        """A call is logged with the message that it led to, so one that led to none needs one."""
        if self._calls:
            self.send(Sync, Remark(text="The reply changed nothing."))

    def stage_errors(self, slot: str, stage: object) -> stage_errors:
        return stage_errors(slot, stage, self)

    def fail(self, slot: str, failure: MindFailure) -> str:
        stage: Any = slot.partition(".")[0]
        self.send(MESSAGE_TYPES.get(stage, Sync), Failure(slot=slot, cause=str(failure)), [STORE])
        return f"{slot}: {failure}"

    def attempt(self, slot: str, stage: object) -> "_Attempt":
        """Runs a stage. If the mind fails it, the failure is logged and the turn goes on."""
        return _Attempt(self, slot, stage)

    def __str__(self) -> str:
        return str(Place(self.me, self.talk.snapshot.round, self.talk.owner))

    def _count_question(self, question: Message, *, answered: bool) -> None:
        kinds = " and ".join(sorted({f"{each.kind}s" for each in question.recipients}))
        name = f"{'answered' if answered else 'unanswered'}:{question.payload.kind} to {kinds}"
        self.talk.counted[name] = self.talk.counted.get(name, 0) + 1

    def _post(
        self,
        kind: type[Message],
        payload: Payload,
        recipients: tuple[Address, ...],
        parents: tuple[str, ...],
        body: bytes,
        question: Exchange | None,
    ) -> Message:
        talk, (id,) = self.talk, self.talk.next_ids(1)
        if talk.snapshot.without.stops(
            id, self.me, recipients, bool(question) and self.me == talk.owner
        ):
            # Something stands in its place, so that later messages keep their ids.
            payload, recipients = Withheld(what=payload.kind, to=recipients), (STORE,)
            body, parents = sending.sealed(talk, payload, len(payload.to)), parents[:1]
        message = kind(  # type: ignore[call-arg]  # each kind supplies its own stage
            id=id,
            round=talk.snapshot.round,
            sender=self.me,
            recipients=recipients,
            parents=parents,
            payload=payload,
            calls=tuple(self._calls),
        )
        talk.transcript.append(sent := Sent(message, body))
        talk.sent.append(message)
        self._calls.clear()
        # What it tells others is no cause of what it does next, unlike its own reasoning.
        is_own = recipients in (*sending.NO_AGENT, (self.me,)) and not isinstance(payload, Write)
        if question or is_own:
            self.last = (message.id,)
        if question:
            question.post(message, recipients)
        elif recipients not in sending.NO_AGENT:
            self._route(sent)
        return message

    def _route(self, sent: Sent) -> None:
        """To an agent that is waiting for answers it is one of them. For others it is posted."""
        askers: dict[Address | None, Exchange] = {}
        waiting: Exchange | None = self._exchange
        while waiting:
            askers.setdefault(waiting.asker, waiting)
            waiting = waiting.within
        others = []
        for each in sent.message.recipients:
            if each in askers:
                askers[each].answers.append(sent)
            elif each != self.me:
                others.append(each)
        if others:
            self._exchange.post(sent.message, others)


class _Attempt(NamedTuple):
    mailbox: Mailbox
    slot: str
    stage: object

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if error and (failure := as_failure(error)):
            self.mailbox.fail(self.slot, failure)
            return True
        if error:
            self.mailbox.stage_errors(self.slot, self.stage).__exit__(kind, error, trace)
        return False


class _Inbox(list[Message]):
    """As an agent goes through it, what the agent sends follows from the message in hand."""

    def __init__(self, messages: Iterable[Message], mailbox: Mailbox) -> None:
        super().__init__(messages)
        self._mailbox = mailbox

    def __iter__(self) -> Iterator[Message]:
        for message in super().__iter__():
            self._mailbox.last = (message.id,)
            yield message


class Crowd(Agent):
    """A kind whose usual replies can be made for many agents at once."""

    @abstractmethod
    def receive_together(self, mailbox: Mailbox, posted: Posted) -> bool:
        """Does what `receive` would do for each, and says so; or else does nothing."""


class TurnView:
    """A `Turn`: what a stage may read and do, and no more."""

    __slots__ = ("__weakref__", "_mailbox")

    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox

    @property
    def me(self) -> State:
        return self._mailbox.state

    @property
    def owner(self) -> Address:
        return self._mailbox.talk.owner

    @property
    def world(self) -> World:
        return self._mailbox.talk.snapshot.world.view

    @property
    def seed(self) -> int:
        return self._mailbox.talk.snapshot.world.seed

    @property
    def round(self) -> int:
        return self._mailbox.talk.snapshot.round

    @property
    def final(self) -> bool:
        return bool((case := self._mailbox.talk.case) and case.final)

    @property
    def artifact(self) -> Artifact | None:
        return self._mailbox.talk.snapshot.world.artifact

    @property
    def instruction(self) -> str:
        return self._mailbox.talk.instruction if self._mailbox.me == self.owner else ""

    @property
    def persona(self) -> str:
        return self._mailbox.talk.persona if self._mailbox.me == self.owner else ""

    @property
    def heard(self) -> Sequence[Kept]:
        if self._mailbox.me != (talk := self._mailbox.talk).owner:
            return ()
        return talk.heard if talk.snapshot.pipeline.is_all_shipped else talk.heard[:]

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        return await self._mailbox.ask(request)

    def send(
        self,
        kind: type[Message],
        payload: Payload,
        to: Iterable[Address] = (),
        parents: Iterable[str] | None = None,
    ) -> Message:
        return self._mailbox.send(kind, payload, to, parents)

    def reply(self, message: Message, payload: Payload) -> Message:
        return self.send(MESSAGE_TYPES[message.stage], payload, [message.sender], [message.id])

    async def enquire(self, to: Address | Iterable[Address], payload: Payload) -> Sequence[Message]:
        recipients = [Address(to)] if isinstance(to, str) else list(to)
        return messages_in(await self._mailbox.gather(recipients, payload)) if recipients else []

    def consult(self, items: Sequence[Address]) -> Sequence[Pitch]:
        return self._mailbox.consult(items) if items else []


async def deliver(talk: Conversation, exchange: Exchange, may_wait: bool = True) -> None:
    """Hands each message to its recipients, a kind at a time, until none is left."""
    while exchange.undelivered:
        talk.hops += 1
        if talk.hops > talk.snapshot.most_hops:
            raise _endless(talk)
        kind = min(exchange.undelivered, key="user".__eq__)
        hand_over = partial(_hand_over, talk, exchange, kind, may_wait)
        await (talk.visit(kind, hand_over) if may_wait else hand_over())


async def _hand_over(talk: Conversation, exchange: Exchange, kind: str, may_wait: bool) -> None:
    agent, slot = talk.snapshot.pipeline.agents[kind], f"agents.{kind}"
    posted, inboxes = exchange.undelivered.pop(kind), dict[Address, list[Message]]()
    if Crowd in type(agent).__mro__:
        mailbox = Mailbox(talk, posted[0][1][0], exchange, may_wait)
        if cast(Crowd, agent).receive_together(mailbox, posted):
            return
    for message, recipients in posted:
        for recipient in recipients:
            inboxes.setdefault(recipient, []).append(message)
    for recipient, inbox in inboxes.items():
        mailbox = Mailbox(talk, recipient, exchange, may_wait)
        mailbox.last = (inbox[-1].id,)
        with mailbox.attempt(slot, agent):
            await agent.receive(mailbox.turn, _Inbox(inbox, mailbox))
        mailbox.close()


async def _nothing() -> None:
    pass


def _endless(talk: Conversation) -> StageError:
    agents, busiest = talk.snapshot.pipeline.agents, Counter(m.sender for m in talk.messages[-40:])
    names = [f"{a} ({type(agents[a.kind]).__name__})" for a, _ in busiest.most_common(4) if a.id]
    return StageError(
        f"{' and '.join(names)} were still answering each other after {talk.snapshot.most_hops} "
        f"hops, in the turn of {talk.owner} in round {talk.snapshot.round}. Let one of them stop, "
        "or raise the setting most_hops."
    )
