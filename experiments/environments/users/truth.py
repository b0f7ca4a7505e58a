"""The true tastes of a made-up population."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import expit

from harp.experiments.datasets.synthetic import RATING_NOISE, expected_rating
from harp.experiments.environments.users.past import RealPast
from harp.graph.edges import Floats, Ints
from harp.protocols import Address, InputError, Past, UserModel
from harp.protocols.simulated import LIKED


class Truth:
    def __init__(self, table: pd.DataFrame) -> None:
        self._rows = {Address(agent): row for row, agent in enumerate(table["agent"])}
        factors = table.drop(columns="agent").to_numpy()
        self._factors: Floats = np.pad(factors, ((0, 1), (0, 0)))  # for an item that came later

    def rows(self, agents: Sequence[Address]) -> Ints:
        return np.array([self._rows.get(agent, -1) for agent in agents], np.intp)

    def utilities(self, user: Address, rows: Ints) -> Floats:
        utilities: Floats = self._factors[rows] @ self._factors[self._rows[user]]
        return utilities

    def of_items(self, user: Address, items: Sequence[Address]) -> list[float]:
        utilities: list[float] = self.utilities(user, self.rows(items)).tolist()
        return utilities


def truth_in(past: Past) -> Truth | None:
    table = cast(RealPast, past).dataset.truth
    return None if table is None else Truth(table)


class TrueUser(UserModel):
    """Acts on the utilities that the data `synthetic` was made from."""

    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        if (truth := past.derived(truth_in)) is None:
            raise InputError("loop.user=truth needs known tastes, which only `synthetic` has.")
        return truth.of_items(user, items)

    def rating(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        ratings: list[float] = expected_rating(np.array(self.appeal(past, user, items))).tolist()
        return ratings

    def liking(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        short = LIKED - 0.5 - np.array(self.rating(past, user, items))
        chances: list[float] = expit(-short / RATING_NOISE).tolist()
        return chances
