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

    Its wish in round N is its Nth held-out item. It stays away once it has none left.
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

    def start(self, round: Round) -> None:
        if not Attributes.of(round.world).names:
            raise InputError(
                "A conversation is about the attributes of items, and these have none. Give a "
                "table of items with a column of categories or tags: --set data.files.items=FILE "
                "--set data.columns.categories=COLUMN."
            )

    def visitors(self, round: Round) -> list[Address]:
        return [user for user in round.people if len(round.person(user).held_out) >= round.number]

    def seeker(self, session: Session) -> Seeker:
        """Who speaks as the person."""
        manner = Manner(self.turns, self.no_filters, self.vague, self.forgetful, self.impatient)
        return WishingSeeker(session, manner)

    async def visit(self, session: Session) -> None:
        seeker = self.seeker(session)
        await session.tell(Terms(turns=self.turns, slate=self.slate))
        await session.say(await seeker.opening())
        while not (why := self._why_over(session, seeker)):
            slate = await session.recommend(self.slate)  # the agent may ask questions first
            if why := self._why_over(session, seeker):
                break
            if not slate:
                why = "nothing was recommended"
                break
            session.show(slate)
            if item := seeker.pick(slate):
                await session.take(item, satisfaction=1.0)
                await session.say(Farewell(text="That is the one."))
                session.record("found", item, turns=_turns_taken(session) + 1)
                return
            await session.say(Preference(text="None of those."))
        await session.say(Farewell(text="I will leave it there."))
        session.record("missed", why=why)

    async def answer(self, session: Session, question: Message) -> Payload | None:
        """Only its own agent, in its own visit, learns of the wish. Each answer takes a turn."""
        is_in_conversation = question.sender == session.user and _turns_taken(session) > 0
        if not (is_in_conversation and isinstance(question.payload, Query)):
            return await super().answer(session, question)
        seeker = self.seeker(session)
        return None if self._why_over(session, seeker) else await seeker.reply(question.payload)

    def measure(self, round: Round) -> dict[str, float | None]:
        """A conversation that a failure cut short counts as a miss."""
        found = [event.values["turns"] for event in round.events if event.kind == "found"]
        named = {event.agent for event in round.events if event.kind == "named"}
        held = len(round.visitors)
        turns = [*found, *[self.turns] * (held - len(found))]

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
