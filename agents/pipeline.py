"""The stages that fill a method's slots, and the guard that names the one at fault."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from harp.protocols import (
    Critic,
    Describer,
    FacetFinder,
    Fitter,
    Gate,
    HarpError,
    ItemBuilder,
    NeighbourFinder,
    Ranker,
    Reflector,
    Rememberer,
    Retriever,
    StageError,
    UserBuilder,
    Witness,
)

T = TypeVar("T")


@dataclass(frozen=True)
class Pipeline:
    """One stage for each slot, named as the slot is after its dot."""

    item: ItemBuilder
    user: UserBuilder
    retrieve: Retriever
    neighbours: NeighbourFinder
    describe: Describer
    evidence: Witness
    gate: Gate
    facets: FacetFinder
    rank: Ranker
    remember: Rememberer
    reflect: Reflector
    critic: Critic
    fit: Fitter


class Nonsense(Exception):
    """A stage returned what its slot does not allow."""


@contextmanager
def blame(slot: str, stage: object, case: str) -> Iterator[None]:
    """Turns whatever a stage raises into an error that names the stage, the case and the line."""
    try:
        yield
    except HarpError:
        raise
    except Exception as error:
        who = f"{slot} ({getattr(stage, '__name__', type(stage).__name__)})"
        if isinstance(error, Nonsense):
            raise StageError(f"{who} returned {error}, for {case}.") from error
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise StageError(
            f"{who} raised {type(error).__name__}: {error}, for {case} "
            f"({frame.filename}, line {frame.lineno})."
        ) from error


def expect(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise Nonsense(f"{value!r:.60} instead of a {kind.__name__}")
    return value


def expect_or_none(value: object, kind: type[T]) -> T | None:
    return None if value is None else expect(value, kind)
