"""Environments in which a recommender is tried, and nothing that happens changes the world."""

from typing import cast

from pydantic import PositiveInt

from harp.experiments.environments.replay import Replay
from harp.experiments.environments.users.past import RealPast
from harp.experiments.environments.users.recorded import judgements_in
from harp.protocols import Address, Environment, Past, Round, Session
from harp.protocols.keyed import keyed_order
from harp.protocols.simulated import LIKED

MOST_TRYING, MOST_RECALLING = 2000, 1000
WOULD_TAKE = "would take"

Choices = dict[Address, tuple[Address, ...]]


class Showing(Environment):
    """Everyone is shown a slate."""

    slate: PositiveInt = 5

    async def visit(self, session: Session) -> None:
        session.show(await session.recommend(self.slate))


class Recalling(Showing):
    """Only for those who liked a held-out item."""

    def visitors(self, round: Round) -> list[Address]:
        likers = held_out_likes(cast(RealPast, round.past).data)
        return _some(round, [user for user in round.people if user in likers], MOST_RECALLING)


class Trial(Showing):
    """People say what they would take. With a table of truth, a slate is of items that it has."""

    def start(self, round: Round) -> Choices:
        if cast(RealPast, round.past).dataset.judged is None:
            return {user: () for user in round.people if round.person(user).held_out}
        choices = round.past.derived(judged_items)
        return {user: choices[user] for user in round.people if choices.get(user, ())[self.slate :]}

    def visitors(self, round: Round) -> list[Address]:
        return _some(round, list(round.state), MOST_TRYING)

    async def visit(self, session: Session) -> None:
        slate = await session.recommend(self.slate, among=session.state[session.user] or None)
        for choice in await session.prefer(slate):
            session.record(WOULD_TAKE, choice.item, satisfaction=choice.satisfaction)


def judged_items(past: Past) -> Choices:
    """For each user, those that the truth has and a recommender can know, in an order by lot."""
    judged, world, choices = cast(RealPast, past).dataset.judged, past.world, Choices()
    assert judged is not None
    on_offer = set(world.agents("item"))
    for user, own in judgements_in(judged).items():
        lot = keyed_order(world.seed, "trial", user)
        choices[user] = tuple(sorted(on_offer & own.keys(), key=lot))
    return choices


def held_out_likes(data: Replay) -> dict[Address, set[Address]]:
    """An item with no rating counts as liked."""
    likes = {}
    for user in data.tested:
        held = data.split.held_out[user][data.test_round - 1 :]
        if liked := {each.item for each in held if each.rating is None or each.rating >= LIKED}:
            likes[user] = liked
    return likes


def _some(round: Round, users: list[Address], most: int) -> list[Address]:
    return sorted(users, key=keyed_order(round.world.seed, "trial"))[:most]
