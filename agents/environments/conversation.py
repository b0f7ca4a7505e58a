"""A person has one item in mind, and its agent finds it by asking and recommending."""

from statistics import fmean
from typing import ClassVar

from pydantic import Field, PositiveInt

from harp.agents.environments.seeker import Manner, Seeker, WishingSeeker
from harp.graph import Attributes
from harp.protocols import (
    Address,
    Environment,
    Farewell,
    InputError,
    Message,
    MindFailure,
    Payload,
    Preference,
    Query,
    Round,
    Session,
    Terms,
    Unit,
)

MILESTONES = (3, 5, 10)
"""The turns by which success is measured too."""


class Conversation(Environment):
    """The person opens with an attribute of its wish, and each later turn is a question or a slate.

    It wishes for its held-out items in order, one a round, and stays away once it has none left.
    The state is the round in which the conversations began.
    """

    offers_every_listing: ClassVar[bool] = True
    has_user_model: ClassVar[bool] = False

    turns: int = Field(default=15, ge=2, le=50)
    """The most that a conversation has, with the opening. A failure counts as this many."""
    slate: PositiveInt = 10
    """How many items a turn recommends."""
    no_filters: bool = True
    """Whether the answer "no" rules out the items that have the attribute, as "yes" rules in."""
    vague: Unit = 0.0
    """The chance that it is unsure of an answer, and that it opens with its broadest attribute."""
    forgetful: Unit = 0.0
    """The chance that it has forgotten each attribute of its wish, and so denies it."""
    impatient: Unit = 0.0
    """The chance that it gives up after each turn but its opening."""

    def start(self, round: Round) -> int:
        if not Attributes.of(round.world).names:
            raise InputError(
                "A conversation is about the attributes of items, and these have none. Give a "
                "table of items with a column of categories or tags: --set data.files.items=FILE "
                "--set data.columns.categories=COLUMN."
            )
        return round.number

    def visitors(self, round: Round) -> list[Address]:
        coming = []
        for user in round.people:
            wishes = round.person(user).held_out[round.number - round.state :]
            # Before a fork to this environment, it may have come by the item some other way.
            if wishes and wishes[0] not in round.world.used_up(user):
                coming.append(user)
        return coming

    def seeker(self, session: Session) -> Seeker:
        """Who speaks as the person."""
        manner = Manner(self.no_filters, self.vague, self.forgetful, self.impatient)
        return WishingSeeker(
            session, session.person.held_out[session.round - session.state], manner
        )

    async def visit(self, session: Session) -> None:
        try:
            why = await self._converse(session, self.seeker(session))
        except MindFailure:
            session.record("missed", why="the model failed", turns=self.turns)
            raise
        if why:
            await session.say(Farewell(text="I will leave it there."))
            session.record("missed", why=why, turns=self.turns)

    async def _converse(self, session: Session, seeker: Seeker) -> str:
        """Why the wish was not found, if it was not."""
        await session.tell(Terms(turns=self.turns, slate=self.slate))
        await session.say(await seeker.opening())
        while not (why := self._why_over(session, seeker)):
            slate = await session.recommend(self.slate)  # the agent may ask questions first
            if why := self._why_over(session, seeker):
                break
            if not slate:
                return "nothing was recommended"
            session.show(slate)
            if item := seeker.pick(slate):
                await session.take(item, satisfaction=1.0)
                await session.say(Farewell(text="That is the one."))
                session.record("found", item, turns=_turns_taken(session) + 1)
                break
            await session.say(Preference(text="None of those."))
        return why

    async def answer(self, session: Session, question: Message) -> Payload | None:
        """Only its own agent, in its own visit, learns of the wish. Each answer takes a turn."""
        is_in_conversation = question.sender == session.user and _turns_taken(session) > 0
        if not (is_in_conversation and isinstance(question.payload, Query)):
            return await super().answer(session, question)
        seeker = self.seeker(session)
        return None if self._why_over(session, seeker) else await seeker.reply(question.payload)

    def measure(self, round: Round) -> dict[str, float | None]:
        found = [event.values["turns"] for event in round.events if event.kind == "found"]
        named = {event.agent for event in round.events if event.kind == "named"}
        turns = [*found, *(e.values["turns"] for e in round.events if e.kind == "missed")]
        held = len(turns)

        def share(count: int) -> float | None:
            return count / held if held else None

        figures = {"success": share(len(found)), "turns": fmean(turns) if held else None}
        for turn in (each for each in MILESTONES if each < self.turns):
            figures[f"success_by_{turn}"] = share(sum(each <= turn for each in found))
        return figures | {"named": share(len(named)), "conversations": held}

    def _why_over(self, session: Session, seeker: Seeker) -> str:
        kinds, taken = {event.kind for event in session.events}, _turns_taken(session)
        if "named" in kinds:
            return "the person gave the name away"
        if taken >= self.turns:
            return "out of turns"
        if seeker.gives_up(taken):
            return "the person gave up"
        return ""


def _turns_taken(session: Session) -> int:
    """Each ends with a `Preference`, whose event says how many candidates it left."""
    own = (e for e in session.events if e.kind == "said" and e.agent == session.user)
    return sum("left" in event.values for event in own)
