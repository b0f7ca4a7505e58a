"""Stops a run in which one cause fails most calls of an operation."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from harp.experiments.results.failures import kind_of
from harp.protocols import Stopped

CLEAR_LEAD = 10
"""By how many the failures outnumber the other calls when the run stops at once."""
FEWEST = 5
"""Failures that stop it, if they are the most, once there are no more calls to wait for."""
QUIET_SECONDS = 0.3


class Failed(NamedTuple):
    operation: str
    cause: str
    remedy: str
    is_of_setup: bool = False
    """Whether it would fail on every try, so that one failure is evidence enough."""


class Failures:
    """Those of one phase."""

    def __init__(self, is_calling: Callable[[], bool]) -> None:
        self._is_calling = is_calling
        self._calls: Counter[str] = Counter()
        self._failed: Counter[tuple[str, str]] = Counter()

    def answered(self, operation: str) -> None:
        self._calls[operation] += 1

    async def judge(self, failed: Failed) -> None:
        """Holds a failure back while it may be the rule, so that a stopped run records none."""
        key = failed.operation, kind_of(failed.cause)
        self._calls[failed.operation] += 1
        self._failed[key] += 1
        last_call = time.monotonic()
        while (count := self._failed[key]) > (calls := self._calls[failed.operation]) / 2:
            last_call = time.monotonic() if self._is_calling() else last_call
            is_quiet = time.monotonic() - last_call > QUIET_SECONDS
            if 2 * count - calls >= CLEAR_LEAD or (
                is_quiet and (count >= FEWEST or failed.is_of_setup)
            ):
                raise Stopped(
                    f"{count} of {calls} calls for `{failed.operation}` failed alike. "
                    f"{failed.cause} {failed.remedy} To count them as failures and go on, "
                    "set chat.stop_early=false."
                )
            if is_quiet:
                return
            await asyncio.sleep(0.02)
