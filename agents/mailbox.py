"""The outgoing side of one agent's turn: its messages, and its questions to the mind."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from harp.agents.pipeline import Nonsense, blame, expect
from harp.protocols import (
    STORE,
    Address,
    Build,
    CallRef,
    Failure,
    Message,
    Mind,
    MindFailure,
    Payload,
    ReplyT,
    Request,
    Sync,
    Transmit,
    Understand,
)
from harp.protocols.gateway import CALL_LOG

_MESSAGE_OF_SLOT = {"build": Build, "transmit": Transmit, "understand": Understand}


class Mailbox:
    def __init__(self, owner: Address, phase: int, round: int, mind: Mind) -> None:
        self.owner = owner
        self.round = round
        self._phase = phase
        self._mind = mind
        self._sent = 0
        self._unread: list[Message] = []
        self._last: tuple[str, ...] = ()
        self._calls: list[CallRef] = []

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        token = CALL_LOG.set(self._calls)
        try:
            with self.blame(f"the mind, asked for {request.operation!r}", self._mind):
                reply = expect(await self._mind.ask(request), request.reply_type())
                try:
                    request.check(reply)
                except ValueError as error:
                    raise Nonsense(f"a reply that does not fit: {error}") from error
                return reply
        finally:
            CALL_LOG.reset(token)

    def send(
        self,
        kind: type[Message],
        payload: Payload,
        to: Iterable[Address] = (),
        parents: Iterable[str] | None = None,
        sender: Address | None = None,
    ) -> Message:
        """Logs a message, with the model calls made since the last one."""
        message = kind(  # type: ignore[call-arg]  # each kind supplies its own stage
            id=Message.make_id(self._phase, self.owner, self._sent),
            round=self.round,
            sender=sender or self.owner,
            recipients=tuple(to) or (self.owner,),
            parents=self._last if parents is None else tuple(parents),
            payload=payload,
            calls=tuple(self._calls),
        )
        self._sent += 1
        self._calls.clear()
        self._last = (message.id,)
        self._unread.append(message)
        return message

    def drain(self) -> list[Message]:
        """The messages sent since this was last called."""
        messages, self._unread = self._unread, []
        return messages

    @property
    def has_unlogged_calls(self) -> bool:
        return bool(self._calls)

    def blame(self, slot: str, stage: object) -> AbstractContextManager[None]:
        return blame(slot, stage, f"{self.owner.replace(':', ' ', 1)} in round {self.round}")

    @contextmanager
    def attempt(self, slot: str, stage: object) -> Iterator[None]:
        """Runs a stage. If the mind fails it, the failure is logged and the turn goes on."""
        try:
            with self.blame(slot, stage):
                yield
        except MindFailure as failure:
            kind = _MESSAGE_OF_SLOT.get(slot.partition(".")[0], Sync)
            self.send(kind, Failure(slot=slot, cause=str(failure)), to=[STORE])
