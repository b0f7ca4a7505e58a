"""One visit: the `Session` that an environment is handed."""

import math
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from functools import partial
from random import Random
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from harp.agents.guards import InvalidOutput, expect, stage_errors
from harp.agents.visits import recording
from harp.agents.visits.loop import Loop
from harp.agents.visits.luck import LuckWatch
from harp.agents.visits.people import Look, Response
from harp.agents.visits.tips import words_of
from harp.protocols import (
    Address,
    Asker,
    Case,
    Choice,
    Event,
    Message,
    MindFailure,
    Outcome,
    Payload,
    Person,
    Pitch,
    Preference,
    ReplyT,
    Request,
    Skipped,
    World,
    keyed_random,
)
from harp.protocols.environment import ENVIRONMENT_SLOT
from harp.protocols.events import NO_VALUES
from harp.protocols.simulated import USER_SLOT

P = ParamSpec("P")
T = TypeVar("T")
_RETRIEVE = Case(candidates=(), final=False)


class Line(Asker, Protocol):
    """A visit's way to the user's agent, the mind and the log."""

    def begin_step(self, number: int) -> None: ...

    async def rank(self, case: Case, count: int) -> tuple[Sequence[Address], str]:
        """The best of the agent's ranking; or no items, and why it gave none."""

    def about(self, item: Address) -> tuple[Pitch, str]:
        """What an item said in the latest ranking, and the reason for its place."""

    async def tell(self, payload: Payload) -> None: ...

    async def say(self, payload: Payload) -> None: ...

    def reply(self, question: Message, payload: Payload) -> None:
        """In the name of the person who was asked."""

    def left(self) -> int | None:
        """How many candidates fit what the turn's own person has stated, if it has."""

    def remark(self, text: str) -> None:
        """For the trace alone."""

    def fail(self, slot: str, failure: MindFailure) -> str:
        """Logs a failure, and words it."""


class _PersonLeft(BaseException):
    """Ends a visit whose environment would go on without the person."""


def _in_turn(
    method: Callable[Concatenate["VisitSession", P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["VisitSession", P], Coroutine[Any, Any, T]]:
    """A call that is not awaited would do nothing, and two at once would mix their steps."""

    async def finish(session: "VisitSession", work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        try:
            return await work()
        finally:
            session.under_way = ""
            session.luck.begin_until_it_waits()

    def begin(
        session: "VisitSession", /, *arguments: P.args, **named: P.kwargs
    ) -> Coroutine[Any, Any, T]:
        session.check_conduct()
        session.under_way = method.__name__
        return finish(session, partial(method, session, *arguments, **named))

    return begin


class VisitSession:
    def __init__(self, loop: Loop, user: Address, line: Line, events: list[Event]) -> None:
        """It adds to `events`, which are those of the turn."""
        self._loop, self._line, self._events = loop, line, events
        self.user, self.round, self.step = user, loop.number, 0
        self.under_way = ""
        """The method that has been called and has not returned."""
        self.luck = LuckWatch(loop.environment)
        self._recommended: Sequence[Address] = ()
        self._slate: Sequence[Address] | None = None
        """What this step has shown, if anything."""
        self._tips: Mapping[Address, Event] = {}
        self._has_seen_tips = self._is_leaving = self._is_answering = False

    @property
    def person(self) -> Person:
        return self._loop.people.person(self.user)

    @property
    def state(self) -> Any:
        return self._loop.state

    @property
    def world(self) -> World:
        return self._loop.world.view

    @property
    def events(self) -> Sequence[Event]:
        return tuple(self._events)

    @property
    def is_leaving(self) -> bool:
        return self._is_leaving

    async def play(self) -> None:
        """The whole visit."""
        environment = self._loop.environment
        self._add("visited")
        try:
            with stage_errors(ENVIRONMENT_SLOT, environment, self):
                self.luck.begin_until_it_waits()
                await environment.visit(self)
                self.check_conduct()
        except _PersonLeft:
            pass
        except MindFailure as failure:
            self._add("failed", values={"cause": self._line.fail(ENVIRONMENT_SLOT, failure)})
        if self._is_leaving:
            self._add("left")

    async def answer(self, question: Message) -> None:
        """The person replies to an agent, in its own visit or in that agent's turn."""
        self._is_answering = True
        reply = await self._loop.environment.answer(self, question)
        self.check_conduct()
        if reply is not None:
            values = self._said(reply, question.sender)
            values["question"] = _in_words(question.payload)
            self._line.reply(question, reply)
            self._count_left(reply, values)

    @_in_turn
    async def recommend(
        self, count: int | None = None, among: Iterable[Address] | None = None
    ) -> Sequence[Address]:
        count = self._loop.slate if count is None else _positive(count, "a slate of")
        case = _RETRIEVE
        if among is not None:
            items = recording.items_on_offer(self._loop.world, among, "asked for a ranking of")
            case = Case(candidates=tuple(items), final=False)
        self._begin_step()
        if among is not None and not case.candidates:
            return ()
        self._recommended, failure = await self._line.rank(case, count)
        if failure:
            self._add("failed", values={"cause": failure})
        return self._recommended

    @_in_turn
    async def choose(
        self, slate: Sequence[Address], most: int = 1, pull: Mapping[Address, float] | None = None
    ) -> Sequence[Choice]:
        choices = await self._prefer(slate, most, pull)
        for item, rating, satisfaction in choices:
            await self._take(item, rating, {"satisfaction": satisfaction})
        if not choices:
            await self._line.tell(Skipped(slate=tuple(self._slate or ())))
        return choices

    @_in_turn
    async def prefer(
        self, slate: Sequence[Address], most: int = 1, pull: Mapping[Address, float] | None = None
    ) -> Sequence[Choice]:
        return await self._prefer(slate, most, pull)

    def show(self, slate: Sequence[Address]) -> None:
        shown = self._lay_out(slate)
        self._record_shown(shown, len(shown))

    @_in_turn
    async def take(self, /, item: Address, rating: float | None = None, **values: Any) -> None:
        await self._take(item, rating, values)

    @_in_turn
    async def say(self, payload: Payload) -> None:
        self._refuse_while_answering("say")
        values = self._said(payload, self.user)
        await self._line.say(payload)
        self._count_left(payload, values)

    @_in_turn
    async def tell(self, payload: Payload) -> None:
        self._refuse_while_answering("tell")
        if isinstance(expect(payload, Payload), Case | Outcome | Skipped):
            raise InvalidOutput(f"a {payload.kind}. Use `recommend`, `choose` or `take`", "told")
        await self._line.tell(payload)

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        self.luck.end()
        return await self._line.ask(request)

    def leave(self) -> None:
        self._refuse_while_answering("leave")
        self._is_leaving = True

    def record(self, kind: str, item: Address | None = None, **values: Any) -> None:
        if item is not None:
            (item,) = recording.known_items(self._loop.world, [item], "recorded")
        if len(self._events) > recording.MOST_EVENTS_A_VISIT:
            raise _endless(f"{recording.MOST_EVENTS_A_VISIT:,} events")
        self._add(recording.own_kind(kind), item, values=recording.as_stored(values))

    def random(self, *key: str | int) -> Random:
        return keyed_random(self._loop.world.seed, "visit", self.user, self.round, self.step, *key)

    def check_conduct(self) -> None:
        """Whenever the environment's own code hands back."""
        self.luck.end()
        if self.under_way:
            what = f"on before session.{self.under_way}() was over. Put `await` before each call"
            raise InvalidOutput(what, "went")

    def __str__(self) -> str:
        return f"user {self.user.id} in round {self.round} of the loop"

    async def _prefer(
        self, slate: Sequence[Address], most: int, pull: Mapping[Address, float] | None
    ) -> Sequence[Choice]:
        shown, earlier = self._lay_out(slate), tuple(self._events)
        if not self._has_seen_tips:
            self._tips = self._loop.tips.heeded_by(self.user, self._loop.run_round)
            self._has_seen_tips = True
        pulls = {item: tip.values["pull"] for item, tip in self._tips.items()}
        recording.known_items(self._loop.world, pull or (), "gave a pull to")
        for item, extra in (pull or {}).items():
            if not math.isfinite(extra):
                raise InvalidOutput(f"the pull {extra!r} instead of a finite number", "gave")
            pulls[item] = pulls.get(item, 0.0) + extra
        look = Look(
            *(self.user, self.round, self.step, shown, list(self._tips), pulls),
            *(_positive(most, "a choice of"), earlier, self._about, self._line),
        )
        try:
            response, cause = await self._loop.people.respond(look), ""
        except MindFailure as failure:
            response, cause = Response(read=len(shown)), self._line.fail(USER_SLOT, failure)
        self._record_shown(shown, response.read)
        if cause:
            self._add("failed", values={"cause": cause})
        if not response.choices:
            self._add("skipped")
        self._trace(response)
        self._is_leaving = response.leaves
        return response.choices

    async def _take(self, item: Address, rating: float | None, values: dict[str, Any]) -> None:
        self._refuse_while_answering("take")
        if any(event.kind == "took" and event.item == item for event in self._events):
            raise InvalidOutput(f"{item} twice in one visit. `choose` takes, too", "took")
        slate, place, source = self._slate or (), None, ""
        if item in slate:
            place = slate.index(item) + 1
            source = f"slate:{place}"
        elif item in self._tips:
            source = f"tip:{self._tips[item].agent}"
        else:
            (item,) = recording.items_on_offer(self._loop.world, [item], "took")
        if "satisfaction" not in values:
            values["satisfaction"] = round(self.person.liking([item])[0], 4)
        self._add("took", Address(item), source, recording.of_a_take({"rating": rating, **values}))
        review = values.get("review", "")
        await self._line.tell(Outcome(target=item, rank=place, rating=rating, review=review))

    def _said(self, payload: Payload, to: Address) -> dict[str, Any]:
        values = {"text": _in_words(expect(payload, Payload)), "to": to}
        self._add("said", values=values)
        return values

    def _count_left(self, payload: Payload, values: dict[str, Any]) -> None:
        if isinstance(payload, Preference) and values["to"] == self.user:
            values["left"] = self._line.left()

    def _begin_step(self) -> None:
        self._refuse_while_answering("offer a slate")
        if self._is_leaving:
            raise _PersonLeft
        if self.step >= (most := self._loop.environment.most_steps):
            raise _endless(f"{most} steps, which is its `most_steps`")
        self.step, self._slate, self._tips = self.step + 1, None, {}
        self._line.begin_step(self.step)

    def _lay_out(self, slate: Sequence[Address]) -> Sequence[Address]:
        if self._slate is not None or not self.step or self._is_leaving or self._is_answering:
            self._begin_step()
        if slate is not self._recommended:
            slate = recording.items_on_offer(self._loop.world, slate, "showed")
        self._slate = slate
        return slate

    def _record_shown(self, slate: Sequence[Address], read: int) -> None:
        for place, item in enumerate(slate, 1):
            values = NO_VALUES if place <= read else {"read": False}
            if tip := self._tips.get(item):
                values = {"tip": tip.agent, "text": words_of(tip)}
            self._add("shown", item, f"slate:{place}", values)
        for item, tip in self._tips.items():
            if item not in slate:
                self._add("shown", item, f"tip:{tip.agent}", {"text": words_of(tip)})

    def _about(self, item: Address) -> tuple[Pitch, str]:
        pitch, reason = self._line.about(item)
        if item in self._tips and item not in (self._slate or ()):
            return pitch, words_of(self._tips[item])
        return pitch, reason

    def _trace(self, response: Response) -> None:
        """What the person thinks goes to the store alone. Agents learn only what it does."""
        said = []
        if response.why:
            said.append(f"The user thinks: {response.why}")
        if response.leaves:
            said.append("The user leaves.")
        if said:
            self._line.remark(" ".join(said))

    def _refuse_while_answering(self, what: str) -> None:
        if self._is_answering:
            raise InvalidOutput(f"to {what} in `answer`, which may only reply", "tried")

    def _add(
        self,
        kind: str,
        item: Address | None = None,
        source: str = "",
        values: Mapping[str, Any] = NO_VALUES,
    ) -> None:
        self._events.append(Event(self.round, self.step, self.user, kind, item, source, values))


def _positive(number: int, what: str) -> int:
    if not (hasattr(number, "__index__") and number > 0):
        raise InvalidOutput(f"{what} {number!r:.60} items, instead of 1 or more", "asked for")
    return int(number)


def _endless(limit: str) -> InvalidOutput:
    return InvalidOutput(f"a visit that had not ended after {limit}. Let `visit` return", "held")


def _in_words(payload: Payload) -> str:
    text = getattr(payload, "text", None)
    return text if isinstance(text, str) else payload.model_dump_json()
