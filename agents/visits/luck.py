"""Catches an environment that draws from a global generator, which no seed or fork can repeat."""

import asyncio
import random

import numpy as np

from harp.agents.guards import InvalidOutput
from harp.protocols import Environment
from harp.protocols.base import is_shipped


class LuckWatch:
    """Between `begin` and `end`, only the environment's own code may run."""

    def __init__(self, environment: Environment) -> None:
        self._is_needed = not is_shipped(environment)
        self._before: object = None

    def begin(self) -> None:
        if self._is_needed:
            self._before = _global_generators()

    def begin_until_it_waits(self) -> None:
        """While a visit waits, other code runs, and may draw."""
        if self._is_needed:
            self.begin()
            asyncio.get_running_loop().call_soon(self._forget)

    def end(self) -> None:
        before, self._before = self._before, None
        if before is not None and before != _global_generators():
            remedy = "Draw from session.random() or round.random()"
            raise InvalidOutput(f"not repeatable: it drew from a global generator. {remedy}", "is")

    def _forget(self) -> None:
        self._before = None


def _global_generators() -> object:
    _, keys, *place = np.random.get_state()
    return random.getstate(), np.asarray(keys).tobytes(), place
