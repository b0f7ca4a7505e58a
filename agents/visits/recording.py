"""What an environment may put in an event, or keep as its state."""

import hashlib
import io
import json
import pickle
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from harp.agents.guards import InvalidOutput
from harp.graph.world import GraphWorld
from harp.protocols import Address
from harp.protocols.events import OF_ACTS, OF_VISITS

MOST_EVENTS_A_VISIT = 20_000


def own_kind(kind: str) -> str:
    if not (isinstance(kind, str) and kind):
        raise InvalidOutput(f"an event whose kind is {kind!r:.60}, and not a name", "recorded")
    if kind in OF_VISITS or kind in OF_ACTS:
        raise InvalidOutput(f"{kind!r}, which is one of HARP's own kinds of event", "recorded")
    return kind


def as_stored(values: Mapping[str, Any]) -> dict[str, Any]:
    """So that an event is the same when it is made and when it is read back."""
    try:
        stored: dict[str, Any] = json.loads(json.dumps(values, allow_nan=False, default=_plain))
    except (TypeError, ValueError) as error:
        raise InvalidOutput(f"values that JSON cannot hold ({error})", "recorded") from None
    return stored


def known_items(world: GraphWorld, given: Iterable[str], verb: str) -> list[Address]:
    """In order, and each once."""
    if isinstance(given, set | frozenset | str):
        raise InvalidOutput(f"a {type(given).__name__} instead of a list of items", verb)
    items = list(map(Address, dict.fromkeys(given)))
    for item in items:
        if not (item.is_item and world.knows(item)):
            raise InvalidOutput(f"{item!r:.60}, which is not the address of a known item", verb)
    return items


def items_on_offer(world: GraphWorld, given: Iterable[str], verb: str) -> list[Address]:
    items = known_items(world, given, verb)
    if gone := [item for item in items if item in world.withdrawn]:
        raise InvalidOutput(f"{gone[0]}, which is withdrawn", verb)
    return items


def of_a_take(values: Mapping[str, Any]) -> dict[str, Any]:
    stored = as_stored({name: value for name, value in values.items() if value is not None})
    for name, most in (("rating", 5), ("satisfaction", 1)):
        value = stored.get(name, 0)
        if not (isinstance(value, int | float) and 0 <= value <= most):
            raise InvalidOutput(f"the {name} {value!r:.60}, which is not from 0 to {most}", "gave")
    return stored


def contents(state: object) -> bytes:
    """A digest, which tells whether a state has been changed in place."""
    buffer = io.BytesIO()
    try:
        _Contents(buffer).dump(state)
    except (TypeError, pickle.PicklingError) as error:
        raise InvalidOutput(f"a state that is not plain data ({error})", "has") from None
    return hashlib.blake2b(buffer.getbuffer()).digest()


class _Contents(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """A class from the user's file may not be importable, and its name is enough."""
        if isinstance(value, type | FunctionType) and value is not str:
            return str, (value.__qualname__,)
        return NotImplemented


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"it is a {type(value).__name__}")
    return value.tolist()
