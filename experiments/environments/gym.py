"""Simulated users as a Gymnasium environment. It needs the extra `gym`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from harp.agents.blocking import wait_for
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.visits.loop import Loop
from harp.agents.visits.session import VisitSession
from harp.experiments.config.settings import Settings
from harp.experiments.environments.users.simulator import UserSimulator
from harp.protocols import (
    Address,
    Case,
    Event,
    InputError,
    Message,
    MindFailure,
    Payload,
    Pitch,
    ReplyT,
    Request,
    World,
)
from harp.protocols.events import steps_in

Observation = dict[str, Any]


# A vector of environments puts a plain `int` or `float` in an array that has no room for `None`.
class _Place(int):
    pass


class _Stars(float):
    pass


class _Learner:
    """A session's `Line`, where the learner has given the slate and no agent listens."""

    def __init__(self, world: World, slate: Sequence[Address]) -> None:
        self._world, self._slate = world, slate

    def begin_step(self, number: int) -> None:
        pass

    async def rank(self, case: Case, count: int) -> tuple[Sequence[Address], str]:
        return self._slate, ""

    def about(self, item: Address) -> tuple[Pitch, str]:
        return Pitch(sender=item, card=self._world.item(item).card), ""

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        return await EmbeddedMind().ask(request)

    async def tell(self, payload: Payload) -> None:
        pass

    say = tell

    def reply(self, question: Message, payload: Payload) -> None:
        pass

    def left(self) -> None:
        pass

    def remark(self, text: str) -> None:
        pass

    def fail(self, slot: str, failure: MindFailure) -> str:
        raise failure


class LoopEnv(gymnasium.Env[Observation, Any]):
    """A step is one user's slate, and an episode is the whole loop.

    An observation has the `user` and the `round`, from 0, and `has`, the items that the user has.
    An action is a slate of places in `items`, which `cards` describes. The reward is 1 if one is
    taken. `events` holds what has happened in the episode.
    """

    def __init__(self, loop: Loop, people: UserSimulator, settings: Settings) -> None:
        self._loop, self._people, self._settings = loop, people, settings
        self._users = users = list(loop.everyone)
        self._world = people.past.world
        self._items = self._world.agents("item")
        self._places = {item: place for place, item in enumerate(self._items)}
        self.users, self.items = [user.id for user in users], [item.id for item in self._items]
        self.cards = [self._world.item(item).card for item in self._items]
        self.action_space = spaces.MultiDiscrete([len(self.items)] * settings.loop.slate)
        self.observation_space = spaces.Dict(
            user=spaces.Discrete(len(users)),
            round=spaces.Discrete(settings.loop.rounds + 1),
            has=spaces.MultiBinary(len(self.items)),
        )
        self._taken: dict[Address, list[Address]] = {}
        self._left: set[Address] = set()
        self._at, self._is_over = 0, True
        self.events: list[Event] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """The seed decides the users' luck. Their tastes stay."""
        super().reset(seed=seed)
        self._people.begin(int(self.np_random.integers(2**62)) if seed is None else seed)
        self._taken, self._left, self._at, self._is_over, self.events = {}, set(), 0, False, []
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """An item counts once in a slate. Unless `data.repeats`, the user's own are dropped."""
        if self._is_over:
            raise InputError("The episode has not begun, or is over. Call reset().")
        if not self.action_space.contains(np.asarray(action)):
            size = self._settings.loop.slate
            raise InputError(f"An action is {size} whole numbers from 0 to {len(self.items) - 1}.")
        done, place = divmod(self._at, len(self._users))
        user = self._users[place]
        own = () if self._world.repeats else self._own(user)
        slate = [item for at in dict.fromkeys(action) if (item := self._items[at]) not in own]
        info = self._visit(user, done + 1, slate)
        end = len(self._users) * self._settings.loop.rounds
        self._at += 1
        while self._at < end and self._users[self._at % len(self._users)] in self._left:
            self._at += 1
        self._is_over, all_left = self._at == end, len(self._left) == len(self._users)
        reward = float(info["taken"] is not None)
        return self._observation(), reward, all_left, self._is_over and not all_left, info

    def _visit(self, user: Address, round: int, slate: Sequence[Address]) -> dict[str, Any]:
        events: list[Event] = []
        self._loop.number = round
        wait_for(VisitSession(self._loop, user, _Learner(self._world, slate), events).play())
        (step,) = steps_in(events)
        self._people.remember(events, [step])
        self.events += events
        info: dict[str, Any] = {"taken": None, "rating": None, "left": step.left}
        if step.left:
            self._left.add(user)
        for event in step.took:
            assert event.item is not None
            self._taken.setdefault(user, []).append(event.item)
            info["taken"] = _Place(self._places[event.item])
            if "rating" in event.values:
                info["rating"] = _Stars(event.values["rating"])
        return info

    def _own(self, user: Address) -> set[Address]:
        return {*self._world.interactions(user), *self._taken.get(user, ())}

    def _observation(self) -> Observation:
        done, place = divmod(self._at, len(self._users))
        has = np.zeros(len(self.items), np.int8)
        has[[self._places[item] for item in self._own(self._users[place])]] = 1
        return {"user": np.int64(place), "round": np.int64(done), "has": has}
