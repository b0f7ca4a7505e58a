"""How a long fit says how far it has come."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
