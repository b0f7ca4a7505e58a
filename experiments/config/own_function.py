"""A user's own function, as the recommender."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import field_validator

from harp.agents.pipeline import Nonsense
from harp.experiments.config import registry
from harp.protocols import Address, InputError, Retriever, Turn, UserState, World

Recommender = Callable[[UserState, World, int], Sequence[str]]
"""Given a user, the world and a count, returns up to that many item ids, best first."""


class OwnFunction(Retriever):
    """Calls `function(user, world, count)` for item ids, best first."""

    function: str = ""
    """`FILE.py:NAME`, or an import path."""

    @field_validator("function", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        if callable(given):
            return registry.name_of("transmit.retrieve", _as_function(given))
        return registry.anchored(given) if isinstance(given, str) else given

    def recommender(self) -> Recommender:
        found = registry.find("transmit.retrieve", self.function) if ":" in self.function else None
        if not callable(found):
            raise InputError("Set transmit.retrieve.function to a function, as in mine.py:suggest.")
        recommender: Recommender = found
        return recommender

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        chosen = world.derived(_Found(self), lasting=True)(turn.me, world, self.count)
        if isinstance(chosen, str) or not isinstance(chosen, Iterable):
            raise Nonsense(f"{chosen!r:.60} from {self.function}, instead of a list of item ids")
        return [each if isinstance(each, Address) else Address.item(str(each)) for each in chosen]


@dataclass(frozen=True)
class _Found:
    """So that the function's file is read once in a run, and not for every slate."""

    stage: OwnFunction

    def __call__(self, world: World) -> Recommender:
        return self.stage.recommender()


def _as_function(given: Recommender) -> Recommender:
    """A partial, a method or an object gets a name that no import could take for its class's."""
    if inspect.isfunction(given):
        return given

    def function(user: UserState, world: World, count: int) -> Sequence[str]:
        return given(user, world, count)

    inner = getattr(given, "func", given)
    named = inner if hasattr(inner, "__name__") else type(inner)
    function.__module__, function.__qualname__ = named.__module__, f"<{named.__name__}>"
    return function
