"""An agent's end of a conversation: it logs what the agent sends, and posts it."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harp.agents.delivery import sending
from harp.agents.delivery.conversation import Conversation, Exchange
from harp.agents.delivery.snapshot import Place
from harp.agents.guards import InvalidOutput, as_failure, expect, stage_errors
from harp.protocols import (
    STORE,
    Address,
    CallRef,
    Failure,
    Message,
    MindFailure,
    Offer,
    Offers,
    Payload,
    Pitch,
    Pitches,
    Remark,
    ReplyT,
    Request,
    Stage,
    Stopped,
    Sync,
    Withheld,
    Write,
)
from harp.protocols.address import addresses
from harp.protocols.gateway import CALL_LOG
from harp.protocols.messages import MESSAGE_TYPES
from harp.protocols.state import State
from harp.protocols.transcript import Sent

_CANNOT_WAIT = "turn.consult cannot wait for a mind. Use `await turn.enquire(...)` instead."
_KINDS = frozenset(MESSAGE_TYPES.values())
_PAYLOAD_WANTED = "which takes Build, Transmit, Understand or Sync, and then a Payload"


class LoggedFailure(MindFailure):
    """One that the turn's log has already."""


class Output(NamedTuple):
    """What a stage returned, so that a fault in sending it is laid at the stage's door."""

    slot: str
    stage: Stage
    payloads: Sequence[Payload]


@dataclass(eq=False, slots=True)
class Mailbox:
    """There is one for each delivery."""

    conversation: Conversation
    me: Address
    exchange: Exchange
    may_wait: bool = True
    last: tuple[str, ...] = ()
    """The parents of its next message, unless it names others."""
    calls: list[CallRef] = field(default_factory=list)
    """The model calls that its next message will be logged with."""
    is_personal: bool = False
    """Whether what the agent says may depend on who asks."""
    state: State | None = None
    """The agent's, once it has been read."""
    asking: asyncio.Lock | None = None
    output: Output | None = None
    """Of the latest stage."""
    plain: tuple[Offer | Pitch, Offers | Pitches] | None = None
    """The latest plain answer, and the same as columns."""

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        self.is_personal = True
        if not self.may_wait:
            raise MindFailure(_CANNOT_WAIT)
        token, mind = CALL_LOG.set(self.calls), self.conversation.mind
        try:
            with self.stage_errors(f"the mind, asked for {request.operation!r}", mind):
                reply = expect(await mind.ask(request), request.reply_type())
                try:
                    request.check(reply)
                except ValueError as error:
                    raise InvalidOutput(f"a reply that does not fit: {error}") from error
                return reply
        except Stopped as stop:
            self.conversation.stop = stop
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
        """Logs a message and posts it. What follows from a `question` is an exchange of its own."""
        conversation, me = self.conversation, self.me
        if not (Payload in type(payload).__mro__ and isinstance(kind, type) and kind in _KINDS):
            raise InvalidOutput(f"`send` with {payload!r:.60}, {_PAYLOAD_WANTED}", "called")
        is_note = Write in type(payload).__mro__  # many times quicker than `isinstance`
        recipients = _recipients(payload.to if is_note else to) or (me,)  # type: ignore[attr-defined]
        sending.check(conversation, me, payload, recipients)
        body = sending.sealed(conversation, payload, len(recipients))
        causes = self.last if parents is None else tuple(parents)

        (id,) = conversation.next_ids(1)
        is_own_question = question is not None and me == conversation.owner
        without = conversation.snapshot.without
        if without.stops(id, me, recipients, is_own_question) or without.bars(me, payload):
            # Something stands in its place, so that later messages keep their ids.
            withheld = Withheld(what=payload.kind, to=recipients)
            body, causes = sending.sealed(conversation, withheld, len(recipients)), causes[:1]
            payload, recipients, is_note = withheld, (STORE,), False
        message = kind(  # type: ignore[call-arg]  # each kind supplies its own stage
            id=id,
            round=conversation.snapshot.round,
            sender=me,
            recipients=recipients,
            parents=causes,
            payload=payload,
            calls=tuple(self.calls),
        )
        sent = Sent(message, body)
        conversation.transcript.append(sent)
        conversation.sent.append(message)
        self.calls.clear()

        # What it tells others is no cause of what it does next, unlike its own reasoning.
        reaches_nobody = recipients == (me,) or recipients in sending.NO_AGENT
        if question or (reaches_nobody and not is_note):
            self.last = (id,)
        if question:
            question.post(message, recipients)
        elif recipients not in sending.NO_AGENT:
            self._route(sent)
        return message

    def close(self) -> None:
        """A call is logged with the message that it led to, so one that led to none needs one."""
        if self.calls:
            self.send(Sync, Remark(text="The reply changed nothing."))

    def stage_errors(self, slot: str, stage: object) -> stage_errors:
        return stage_errors(slot, stage, self)

    def fail(self, slot: str, failure: MindFailure) -> str:
        """Logs that the mind failed a slot, and returns that in words."""
        stage: Any = slot.partition(".")[0]
        self.send(MESSAGE_TYPES.get(stage, Sync), Failure(slot=slot, cause=str(failure)), [STORE])
        return f"{slot}: {failure}"

    def attempt(self, slot: str, stage: object) -> "_Attempt":
        """Runs a stage. If the mind fails it, the failure is logged and the turn goes on."""
        return _Attempt(self, slot, stage)

    def __str__(self) -> str:
        return str(Place(self.me, self.conversation.snapshot.round_name, self.conversation.owner))

    def _route(self, sent: Sent) -> None:
        """To an agent that is waiting for answers it is one of them. For others it is posted."""
        others = []
        for recipient in sent.message.recipients:
            waiting: Exchange | None = self.exchange
            while waiting and waiting.asker != recipient:
                waiting = waiting.within
            if waiting:
                waiting.answers.append(sent)
            elif recipient != self.me:
                others.append(recipient)
        if others:
            self.exchange.post(sent.message, others)


class _Attempt(NamedTuple):
    mailbox: Mailbox
    slot: str
    stage: object

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if error is None:
            return False
        failure = as_failure(error)
        if failure is None:
            self.mailbox.stage_errors(self.slot, self.stage).__exit__(kind, error, trace)
        elif not isinstance(failure, LoggedFailure):
            self.mailbox.fail(self.slot, failure)
        return failure is not None


def _recipients(to: Address | Iterable[Address]) -> tuple[Address, ...]:
    return tuple(addresses([to] if isinstance(to, str) else to))
