"""Messages in the forms that readers want."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from harp.experiments.results.trace.gist import gist, kind
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Message, UserProfile
from harp.protocols.messages import ForeignPayload

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("id", "user", "round", "stage", "kind", "sender", "recipients", "gist")


def as_record(trace: Trace, message: Message) -> dict[str, Any]:
    """Plain data, with each model call's prompt, reply, tokens, time and retries filled in."""
    record = message.model_dump(mode="json")
    if isinstance(message.payload, ForeignPayload):
        record["payload"] = {**message.payload.fields, "kind": message.payload.name}
    for reference in record["calls"]:
        if call := trace.store.calls.get(reference["id"]):
            reference |= call.model_dump()
    return record


def as_frame(trace: Trace, messages: Iterable[Message]) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        as_record(trace, message)
        | {
            "user": Message.split_id(message.id)[1].id,
            "kind": kind(message.payload),
            "gist": gist(message, trace.name),
        }
        for message in messages
    ]
    return pd.DataFrame(rows, columns=[*COLUMNS, "parents", "payload", "calls"])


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
