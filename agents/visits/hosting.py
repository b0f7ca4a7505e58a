"""Carries a visit, and a person's answers, as messages."""

from collections.abc import Sequence

from harp.agents.delivery import narrowing
from harp.agents.delivery.conversation import Exchange
from harp.agents.delivery.host import Host
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.visits.loop import Loop
from harp.agents.visits.session import VisitSession
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Address,
    Case,
    InputError,
    Message,
    MindFailure,
    Payload,
    Pitch,
    Remark,
    ReplyT,
    Request,
    Sync,
    Transmit,
)
from harp.protocols.columns import Placings
from harp.protocols.environment import ENVIRONMENT_SLOT
from harp.protocols.results import NO_RANKING


class HostLine:
    """A session's `Line`, in a turn. `thinker` is the mailbox that its model calls go with."""

    def __init__(self, host: Host, thinker: Mailbox | None = None) -> None:
        self._host, self._conversation = host, host.conversation
        self._thinker = thinker or Mailbox(host.conversation, ENVIRONMENT, Exchange())

    async def play(self, loop: Loop) -> None:
        """The visit of the turn's owner."""
        conversation = self._conversation
        await VisitSession(loop, conversation.owner, self, conversation.events).play()

    def close(self) -> None:
        """Logs the model calls that no message has."""
        self._thinker.close()

    def begin_step(self, number: int) -> None:
        self._conversation.visit_step, self._conversation.hops = number, 0

    async def rank(self, case: Case, count: int) -> tuple[Sequence[Address], str]:
        conversation = self._conversation
        pipeline = conversation.snapshot.pipeline
        if not case.candidates:
            check_slate(count, pipeline.retrieve.count)
        elif pipeline.rank.off and not pipeline.retrieve.off:
            raise InputError(
                "The environment asks for a ranking of given items, and this recommender only "
                "finds items. Give one that scores them, as (user, items) does, or add a --preset."
            )
        ranking = await self._host.put(case)
        if ranking is None:
            return (), conversation.step.failure or NO_RANKING
        slate = tuple(Placings.of(ranking.placings).items[:count])
        if len(slate) < count and not (case.candidates or conversation.stated):
            amiss = "short" if slate else "empty"
            conversation.counted[amiss] = conversation.counted.get(amiss, 0) + 1
        return slate, ""

    def about(self, item: Address) -> tuple[Pitch, str]:
        step, world = self._conversation.step, self._conversation.snapshot.world
        placed = Placings.of(step.ranking.placings if step.ranking else ())
        reason = placed.reasons[placed.items.index(item)] if item in placed.items else ""
        return step.pitches.by(item) or Pitch(sender=item, card=world.card(item)), reason

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        return await self._thinker.ask(request)

    async def tell(self, payload: Payload) -> None:
        self._thinker.close()
        await self._host.tell(payload)

    async def say(self, payload: Payload) -> None:
        calls, self._thinker.calls = self._thinker.calls, []
        await self._host.say(payload, calls)

    def reply(self, question: Message, payload: Payload) -> None:
        sent = self._thinker.send(Transmit, payload, [question.sender], [question.id])
        if question.sender == self._conversation.owner == Address.user(sent.sender.id):
            narrowing.note(self._conversation, sent)

    def left(self) -> int | None:
        fitting = narrowing.fitting(self._conversation)
        return None if fitting is None else len(fitting)

    def remark(self, text: str) -> None:
        latest = [message.id for message in self._conversation.sent[-1:]]
        self._thinker.send(Sync, Remark(text=text), [STORE], latest)

    def fail(self, slot: str, failure: MindFailure) -> str:
        return self._thinker.fail(slot, failure)


async def answer(loop: Loop, mailbox: Mailbox, question: Message) -> None:
    """A person replies as the environment says. It is silent before the loop, and once it left."""
    conversation, user = mailbox.conversation, Address.user(mailbox.me.id)
    if not loop.is_present(user):
        return
    session = VisitSession(loop, user, HostLine(Host(conversation), mailbox), conversation.events)
    session.step = conversation.visit_step if user == conversation.owner else 0
    with mailbox.attempt(ENVIRONMENT_SLOT, loop.environment):
        await session.answer(question)


def check_slate(size: int, retrieved: int) -> None:
    if size > retrieved:
        raise InputError(
            f"A slate of {size} needs as many candidates. Add --set transmit.retrieve.count={size}."
        )
