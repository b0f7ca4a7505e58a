"""Visits of several pages, and returns that depend on how the last visit went."""

from statistics import fmean
from typing import NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt

from harp.protocols import Address, Environment, Round, Session, Unit


class Absence(NamedTuple):
    """A person's time away, since its last visit."""

    until: int
    """The round of its next visit."""
    rounds: int


class Browsing(Environment):
    """A person turns pages until it is tired or satisfied. A good visit brings it back sooner."""

    pages: PositiveInt = 5
    """The most that a visit has. A page holds `loop.slate` items."""
    most: PositiveInt = 2
    """The most items that a person takes from one page."""
    tiring: Unit = 0.3
    """The chance of leaving, tired, for each page in a row from which nothing was taken."""
    enough: PositiveFloat = 2.0
    """It leaves satisfied once it has taken this many items that it can expect to like."""
    returning: float = Field(default=0.5, ge=0.001, le=1)
    """Its chance of coming back in each round after a visit that gave it nothing. The chance
    rises evenly with what the visit gave, to 1 for a visit that satisfied it."""

    def start(self, round: Round) -> dict[Address, Absence]:
        return {}

    def visitors(self, round: Round) -> list[Address]:
        away = round.state
        return [u for u in round.people if u not in away or away[u].until <= round.number]

    async def visit(self, session: Session) -> None:
        satisfaction, fruitless, why = 0.0, 0, "out of pages"
        for _ in range(self.pages):
            page = await session.recommend()
            choices = await session.choose(page, self.most)
            satisfaction += sum(choice.satisfaction for choice in choices)
            fruitless = 0 if choices else fruitless + 1
            if not page:
                break
            if satisfaction >= self.enough:
                why = "satisfied"
                break
            if session.random("tiring").random() < self.tiring * fruitless:
                why = "tired"
                break
        session.record("stopped", why=why, satisfaction=satisfaction)

    def settle(self, round: Round) -> dict[Address, Absence]:
        away = dict(round.state)
        for event in round.events:
            if event.kind == "stopped":
                rounds = self._rounds_away(round, event.agent, event.values["satisfaction"])
                away[event.agent] = Absence(round.number + rounds, rounds)
        return away

    def measure(self, round: Round) -> dict[str, float | None]:
        pages = {event.agent: event.step for event in round.events if event.kind == "shown"}
        took = [event for event in round.events if event.kind == "took"]
        left = {event.agent for event in round.events if event.kind == "left"}
        absences = [round.state[user].rounds for user in round.visitors if user not in left]
        visits = len(round.visitors)
        return {
            "visits": visits,
            "depth": sum(pages.values()) / visits if visits else None,
            "items_a_visit": len(took) / visits if visits else None,
            "return_time": fmean(absences) if absences else None,
        }

    def _rounds_away(self, round: Round, user: Address, satisfaction: float) -> int:
        chance = self.returning + (1 - self.returning) * min(1.0, satisfaction / self.enough)
        luck, rounds = round.random("returning", user), 1
        while luck.random() >= chance:
            rounds += 1
        return rounds
