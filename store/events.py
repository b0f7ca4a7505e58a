"""Events as rows: one for each turn that has any, and one for each side of a barrier."""

import json
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

from harp.protocols import Address, Event
from harp.protocols.events import NO_VALUES


class Part(IntEnum):
    """When in its phase a row's events happened."""

    BEFORE = 0
    TURN = 1
    AFTER = 2


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_address = lru_cache(1 << 17)(Address)
"""The same items come up again and again, and people remember them."""


def pack_events(events: Iterable[Event], owner: str) -> str:
    """The row has their round, and names the agent of most."""
    return _encode(
        [
            (step, kind, item, source, values or None, None if agent == owner else agent)
            for _, step, agent, kind, item, source, values in events
        ]
    )


def unpack_events(body: str, round: int, owner: str) -> list[Event]:
    usual = Address(owner)
    return [
        Event(
            round,
            step,
            _address(agent) if agent else usual,
            kind,
            item and _address(item),
            source,
            values or NO_VALUES,
        )
        for step, kind, item, source, values, agent in json.loads(body)
    ]
