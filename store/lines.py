"""A turn's messages as plain rows, for questions about a whole run: objects take far longer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from harp.store.compression import decompress

Said = tuple[str, list[str]]
"""A description's text, and the messages that wrote its notes."""


class Line(NamedTuple):
    id: str
    stage: str
    kind: str
    base: str
    """The payload class of HARP's own that `kind` is or extends."""
    sender: str
    recipients: Sequence[str]
    parents: Sequence[str]
    text: str
    payload: dict[str, Any]
    """Of a plain answer, only its `sender` and an offer's `base`."""
    calls: Sequence[dict[str, Any]] = ()


def lines_of(
    phase: int,
    agent: str,
    body: bytes,
    said: Callable[[tuple[str, str]], Said],
    built: Callable[[], dict[str, Any]],
) -> list[Line]:
    """From a row that `Packer` wrote. `said` finds a description by its agent and digest."""
    entries, lines, to = from_json(decompress(body)), list[Line](), (agent,)
    ids = [f"{phase}/{agent}/{position}" for position in range(len(entries))]
    for id, entry in zip(ids, entries, strict=True):
        if type(entry) is list:
            sender, (text, notes) = entry[0], said((entry[0], entry[1]))
            kind = "Pitch" if type(entry[3]) is dict else "Offer"
            about = {"sender": sender, "base": entry[3]} if kind == "Offer" else {"sender": sender}
            parents = [ids[entry[2]], *notes]
            lines.append(Line(id, "transmit", kind, kind, sender, to, parents, text, about))
            continue
        payload = entry["payload"] or {"profile": built(), "kind": "ItemBuilt"}
        kind = payload.pop("kind")
        base = entry.get("extends", kind)
        words = (payload["description"] if base == "Offer" else payload).get("text")
        lines.append(
            Line(
                id,
                entry["stage"],
                kind,
                base,
                entry["sender"],
                entry["recipients"],
                [ids[each] if type(each) is int else each for each in entry["parents"]],
                words if isinstance(words, str) else "",
                payload,
                entry.get("calls", ()),
            )
        )
    return lines


def read_said(body: bytes) -> Said:
    fields = from_json(decompress(body))
    return fields.get("text", ""), fields["notes"]
