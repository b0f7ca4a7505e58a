"""The other keys under which a store that began in format 1 may hold a call.

A key is a hash, and the store lacks some of what went into it, so no migration can rewrite one.
The migration lists the limits that were in use instead. A newer store has none to try.
"""

from collections.abc import Collection, Iterator
from typing import Any

from harp.agents.minds.chat.settings import LIMIT_FIELDS, ChatSettings


def former_limits(
    settings: ChatSettings, usual: int, own: set[int], listed: Collection[int]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each limit on the reply that may have gone into the key, with the `extra_body` beside it."""
    extra = settings.extra_without_limit
    for limit in sorted({*own, *listed} - {usual}):
        yield limit, extra
    for limit in listed:
        for name in LIMIT_FIELDS[:2]:
            yield usual, extra | {name: limit}
    if extra != settings.extra_body:
        for limit in sorted({usual, *own}):
            yield limit, settings.extra_body
