"""What a run reports while it is under way."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Usage(NamedTuple):
    calls: int = 0
    cached: int = 0
    tokens: int = 0
    cost: float | None = None


class Progress(NamedTuple):
    run: str
    phase: int
    name: str
    done: int
    turns: int
    later_turns: int
    """Those of the phases still to come."""
    usage: Usage | None
    """`None` where no chat model is asked."""


Watcher = Callable[[Progress], None]

_ON_STEP: ContextVar[Callable[[int, int], None]] = ContextVar("on_step")


@contextmanager
def reporting_steps(report: Callable[[int, int], None]) -> Iterator[None]:
    token = _ON_STEP.set(report)
    try:
        yield
    finally:
        _ON_STEP.reset(token)


def report_steps(done: int, total: int) -> None:
    """Shows how far a long fit has come. It is also where Ctrl-C reaches one."""
    if report := _ON_STEP.get(None):
        report(done, total)
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
