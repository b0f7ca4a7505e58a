"""What a user model may answer."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from harp.agents.guards import InvalidOutput, expect
from harp.graph.edges import Floats
from harp.protocols import Address, Decision
from harp.protocols.simulated import Table


def numbers(given: Iterable[float], items: Sequence[object], method: str) -> list[float]:
    try:
        found = list(map(float, given))
    except (TypeError, ValueError):
        found = []
    if len(found) != len(items) or not math.isfinite(sum(found)):
        raise InvalidOutput(
            f"{given!r:.60} from {method}(), instead of a finite number for each item"
        )
    return found


def table(given: Table, users: Sequence[Address], items: Sequence[Address]) -> Floats:
    """Users by items."""
    if isinstance(given, np.ndarray) and given.dtype == float:
        found = given
    else:
        found = np.array([numbers(row, items, "appeal") for row in given])
    if found.shape != (len(users), len(items)) or not np.isfinite(found).all():
        raise InvalidOutput(
            f"{given!r:.60} from appeals(), instead of a finite number for each user and item"
        )
    return found


def chances(given: Iterable[float], items: Sequence[Address]) -> list[float]:
    found = numbers(given, items, "liking")
    if not all(0 <= chance <= 1 for chance in found):
        raise InvalidOutput(f"{found!r:.60} from liking(), instead of chances from 0 to 1")
    return found


def decision_from(given: object, items: Sequence[Address]) -> Decision:
    take, rating, leave = expect(given, Decision)
    if take is not None and take not in items:
        raise InvalidOutput(f"a decision to take {take!r}, which the user was not shown")
    if rating is not None and not (take and 0 <= rating <= 5):
        raise InvalidOutput(
            f"the rating {rating!r}, which must be of an item taken, and from 0 to 5"
        )
    return Decision(take and Address(take), None if rating is None else float(rating), bool(leave))
