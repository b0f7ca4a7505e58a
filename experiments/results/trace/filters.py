"""Picks messages out of a run."""

from collections.abc import Iterator
from typing import TypedDict, Unpack

from harp.experiments.results.searching import holds
from harp.experiments.results.trace.gist import fields, kind, leaves
from harp.experiments.results.trace.reader import Trace
from harp.protocols import ENVIRONMENT, Address, InputError, Message
from harp.protocols.errors import unknown
from harp.protocols.messages import STAGES


class Filters(TypedDict, total=False):
    """A message must pass all that are given."""

    stage: str | None
    round: int | None
    sender: str | None
    """An address, such as `item:7` or `environment`; or a kind, such as `item`, for any of it."""
    item: str | None
    """The id of an item that sends it, receives it or is named in it."""
    text: str | None
    """Words in its payload, or in the title of an item that it names, in any case."""
    kind: str | None
    """Its payload's class, such as `Ranking`."""


def select(trace: Trace, user: str | None = None, **filters: Unpack[Filters]) -> Iterator[Message]:
    """One user's messages, or with no user everyone's."""
    _check(trace, filters)
    round = filters.get("round")
    rounds = None if round is None else [round]
    turns = trace.every_turn(rounds) if user is None else iter(trace.user(user))
    return (m for turn in turns for m in turn.messages if _passes(m, trace, filters))


def _check(trace: Trace, filters: Filters) -> None:
    if strange := sorted(filters.keys() - Filters.__optional_keys__):
        raise unknown("filter", strange[0], Filters.__optional_keys__)
    stage, round, sender = filters.get("stage"), filters.get("round"), filters.get("sender")
    if stage and stage.lower() not in STAGES:
        raise unknown("stage", stage, STAGES)
    rounds = [phase.round for phase in trace.record.phases]
    if round is not None and round not in rounds:
        raise InputError(f"There is no round {round}. Choose from {rounds[0]} to {rounds[-1]}.")
    if sender and sender.partition(":")[0] not in (*trace.kinds, ENVIRONMENT):
        raise InputError(
            f"Unknown sender {sender!r}. Give user:ID, item:ID, {', '.join(trace.kinds)} or "
            "environment."
        )


def _passes(message: Message, trace: Trace, filters: Filters) -> bool:
    sender = filters.get("sender")
    if (
        (filters.get("stage") or message.stage).lower() != message.stage
        or filters.get("round") not in (None, message.round)
        or (sender and sender not in (message.sender, message.sender.partition(":")[0]))
        or ((wanted := filters.get("kind")) and wanted.lower() != kind(message.payload).lower())
    ):
        return False
    item, text = filters.get("item"), filters.get("text")
    if item is None and not text:
        return True
    words: list[str] = [message.sender, *message.recipients]
    for path, value in leaves(fields(message.payload)):
        words += [key for key in path if isinstance(key, Address)]
        words += [value] if isinstance(value, str) else []
    if item is not None and Address.item(str(item)) not in words:
        return False
    shown = (trace.name(each) if isinstance(each, Address) else each for each in words)
    return not text or any(holds(each, text) for each in shown)
