"""Keeps Python's cycle collector from walking the whole population again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_BETWEEN_PASSES = 100_000


@contextmanager
def settled_heap() -> Iterator[None]:
    """A population is millions of long-lived objects, and a turn leaves few cycles behind."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], ALLOCATIONS_BETWEEN_PASSES), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
