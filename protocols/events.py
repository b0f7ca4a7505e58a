"""The record of what happened in a closed loop."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from harp.protocols.address import Address


class _NoValues(dict[str, Any]):
    """Most events share one, so it takes nothing. Unlike a mapping proxy, it can be pickled."""

    def __setitem__(self, name: str, value: Any) -> None:
        raise TypeError("an event's values cannot be changed")


NO_VALUES: Mapping[str, Any] = _NoValues()

OF_VISITS = ("visited", "shown", "took", "skipped", "said", "failed", "left")
OF_ACTS = (
    *("joined", "left", "rated", "reviewed", "listed", "edited", "withdrew", "restored"),
    *("tipped", "acted", "refused"),
)
"""With `OF_VISITS`, the kinds that HARP records. An environment adds any others."""
_OF_SLATES = ("shown", "skipped", "failed")


class Event(NamedTuple):
    """Something that happened. A tuple, because there are millions."""

    round: int
    """Of the loop, from 1. What agents do between two rounds belongs to the later one."""
    step: int
    """Of the visit, from 1. It is 0 before a visit's first step, and outside any visit."""
    agent: Address
    """Who did it. A person goes by its user's address, `user:ID`."""
    kind: str
    item: Address | None = None
    source: str = ""
    """Where the person met the item: `slate:PLACE`, from 1, or `tip:SENDER`."""
    values: Mapping[str, Any] = NO_VALUES
    """Anything else about it, by name, as JSON can hold it."""

    @property
    def place(self) -> int | None:
        """The item's place on its slate, if it was on one."""
        where, _, place = self.source.partition(":")
        return int(place) if where == "slate" else None

    @property
    def quantity(self) -> int:
        """The units of a sale: one, unless it says."""
        given = self.values.get("quantity")
        return given if isinstance(given, int) else 1

    @property
    def sender(self) -> Address | None:
        """Whose tip put the item beside the slate, if one did."""
        where, _, sender = self.source.partition(":")
        return Address(sender) if where == "tip" and sender else None


class Step(NamedTuple):
    """The events of one step of a visit, at which the person looked at a slate or took an item."""

    user: Address
    number: int
    shown: list[Address]
    """The slate, in order, without the tips beside it."""
    took: list[Event]
    others: list[Event]

    @property
    def is_slate(self) -> bool:
        """Whether a slate was due, even if it was empty. An item can be taken without one."""
        return bool(self.shown) or any(event.kind in _OF_SLATES for event in self.others)

    @property
    def is_accepted(self) -> bool:
        """Whether something was taken from the slate itself."""
        return any(event.place for event in self.took)

    @property
    def left(self) -> bool:
        return any(event.kind == "left" for event in self.others)


def steps_in(events: Iterable[Event]) -> list[Step]:
    """Of one round's events, in the order in which the steps began."""
    steps: dict[tuple[Address, int], Step] = {}
    for event in events:
        _, number, user, kind, item, source, _ = event
        step = steps.get((user, number))
        if step is None:
            if kind != "took" and kind not in _OF_SLATES:
                continue
            step = steps[user, number] = Step(user, number, [], [], [])
        if kind == "took":
            step.took.append(event)
        elif kind == "shown" and item and source.startswith("slate:"):
            step.shown.append(item)
        else:
            step.others.append(event)
    return list(steps.values())
