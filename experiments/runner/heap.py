"""Keeps Python's cycle collector from walking the whole population again and again."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_BETWEEN_PASSES = 700_000


@contextmanager
def settled_heap() -> Iterator[None]:
    """A population is millions of long-lived objects, and a turn leaves few cycles behind."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], ALLOCATIONS_BETWEEN_PASSES), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


def settle_for_good() -> None:
    """For a process that is HARP's alone. At its end, nothing is gained by freeing a population."""
    gc.set_threshold(ALLOCATIONS_BETWEEN_PASSES)
    atexit.register(gc.freeze)
