"""Messages in the forms that readers want."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from harp.experiments.runs import Run
from harp.protocols import Address, Message, UserProfile


class Names:
    """What to call each agent in some messages: an item's title, or else its kind and id."""

    def __init__(self, run: Run, messages: Iterable[Message]) -> None:
        addresses = {each for m in messages for each in (m.sender, *m.recipients)}
        self._titles = run.titles(address.id for address in addresses if address.is_item)

    def __call__(self, address: Address) -> str:
        title = self._titles.get(address.id) if address.is_item else None
        return title or address.replace(":", " ", 1)


def as_records(run: Run, messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Plain data, with each model call's prompt, reply, tokens, time and retries filled in."""
    records = [message.model_dump(mode="json") for message in messages]
    with run.opened() as (store, _):
        for reference in (call for record in records for call in record["calls"]):
            if call := store.calls.get(reference["id"]):
                reference |= call.model_dump()
    return records


class FieldChange(NamedTuple):
    field: str
    same: list[str]
    added: list[str]
    removed: list[str]


def profile_changes(before: UserProfile | None, after: UserProfile) -> list[FieldChange]:
    """Each field that either profile fills, with what stayed, came and went."""
    changes = []
    for field in UserProfile.model_fields:
        old, new = _values(before, field), _values(after, field)
        if old or new:
            same, added = [v for v in new if v in old], [v for v in new if v not in old]
            changes.append(FieldChange(field, same, added, [v for v in old if v not in new]))
    return changes


def _values(profile: UserProfile | None, field: str) -> list[str]:
    value = getattr(profile, field, None)
    return list(value) if isinstance(value, tuple) else [str(value)] if value else []
