"""Simulated users as a Gymnasium environment. It needs the extra `gym`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from harp.agents.blocking import wait_for
from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments.config.settings import Settings
from harp.experiments.environments.users.people import Offered, People
from harp.protocols import Address, InputError, Pitch

Observation = dict[str, Any]


class LoopEnv(gymnasium.Env[Observation, Any]):
    """A step is one user's slate, and an episode is the whole loop.

    An observation has the `user` and the `round`, from 0, and `has`, the items that the user has.
    An action is a slate of places in `items`, which `cards` describes. The reward is 1 if one is
    taken.
    """

    def __init__(self, people: People, users: Sequence[Address], settings: Settings) -> None:
        self._people, self._users, self._settings = people, users, settings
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
        self._at, self._is_over = 0, True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """The seed decides the users' luck. Their tastes stay."""
        super().reset(seed=seed)
        self._people.begin(int(self.np_random.integers(2**62)) if seed is None else seed)
        self._taken, self._at, self._is_over = {}, 0, False
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Repeats, and items that the user has, are dropped from the slate."""
        if self._is_over:
            raise InputError("The episode has not begun, or is over. Call reset().")
        if not self.action_space.contains(np.asarray(action)):
            size = self._settings.loop.slate
            raise InputError(f"An action is {size} whole numbers from 0 to {len(self.items) - 1}.")
        people, (done, place) = self._people, divmod(self._at, len(self._users))
        user, luck = self._users[place], self._settings.warmup_rounds + done + 1
        own = self._own(user)
        slate = [item for at in dict.fromkeys(action) if (item := self._items[at]) not in own]
        offered = Offered(slate, self._about, EmbeddedMind())
        decision = wait_for(people.respond(user, done + 1, luck, offered, bool)).decision
        people.note(user, done + 1, decision)
        if decision.take:
            self._taken.setdefault(user, []).append(decision.take)
        end = len(self._users) * self._settings.loop.rounds
        self._at += 1
        while self._at < end and self._users[self._at % len(self._users)] in people.left:
            self._at += 1
        self._is_over, all_left = self._at == end, len(people.left) == len(self._users)
        taken = self._places[decision.take] if decision.take else None
        info = {"taken": taken, "rating": decision.rating, "left": decision.leave}
        reward = float(taken is not None)
        return self._observation(), reward, all_left, self._is_over and not all_left, info

    def _own(self, user: Address) -> set[Address]:
        return {*self._world.interactions(user), *self._taken.get(user, ())}

    def _about(self, item: Address) -> tuple[Pitch, str]:
        return Pitch(sender=item, card=self._world.item(item).card), ""

    def _observation(self) -> Observation:
        done, place = divmod(self._at, len(self._users))
        has = np.zeros(len(self.items), np.int8)
        has[[self._places[item] for item in self._own(self._users[place])]] = 1
        return {"user": np.int64(place), "round": np.int64(done), "has": has}
