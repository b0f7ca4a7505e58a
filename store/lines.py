"""Decodes a row that `Packer` wrote, into plain rows: objects take far longer to make."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from harp.store.compression import decompress

Values = dict[str, Any]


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
    payload: Values
    """Of a plain answer, only what does not come from its sender's description and profile."""
    calls: Sequence[Values] = ()
    round: int = 0
    is_foreign: bool = False
    """Whether the payload's class is from outside HARP."""
    description: Values | None = None
    """Of a plain answer, as it is stored: its notes are the ids of the messages that wrote them."""


def lines_of(
    phase: int,
    agent: str,
    body: bytes,
    description: Callable[[str, str], Values],
    built: Callable[[], Values],
) -> list[Line]:
    """`description` finds one by its agent and digest, and `built` an item's new profile."""
    lines: list[Line] = []
    for position, entry in enumerate(from_json(decompress(body))):
        id = f"{phase}/{agent}/{position}"
        if type(entry) is list:
            lines.append(_plain_answer(id, entry, lines[entry[2]], description(*entry[:2])))
        else:
            parents = [lines[each].id if type(each) is int else each for each in entry["parents"]]
            lines.append(_message(id, entry, parents, built))
    return lines


def _plain_answer(id: str, entry: list[Any], asked: Line, said: Values) -> Line:
    sender, _, _, detail, *vouches = entry
    if type(detail) is dict:
        kind, payload = "Pitch", {"sender": sender, "evidence": detail}
    else:
        kind, payload = "Offer", {"sender": sender, "base": detail, "vouches": dict(*vouches)}
    to, parents, text = (asked.sender,), [asked.id, *said["notes"]], said.get("text", "")
    return Line(
        id, "transmit", kind, kind, sender, to, parents, text, payload, (), asked.round, False, said
    )


def _message(id: str, entry: Values, parents: list[str], built: Callable[[], Values]) -> Line:
    payload = entry["payload"] or {"profile": built(), "kind": "ItemBuilt"}
    kind, extends = payload.pop("kind"), entry.get("extends", "")
    if kind == "Ranking" and not extends and "columns" in payload:
        payload = {"placings": list(map(_placing, *payload["columns"]))}
    words = (payload["description"] if (extends or kind) == "Offer" else payload).get("text")
    return Line(
        id=id,
        stage=entry["stage"],
        kind=kind,
        base=extends or kind,
        sender=entry["sender"],
        recipients=entry["recipients"],
        parents=parents,
        text=words if isinstance(words, str) else "",
        payload=payload,
        calls=entry.get("calls", ()),
        round=entry["round"],
        is_foreign=bool(extends),
    )


def _placing(item: str, score: float, reason: str) -> Values:
    return {"item": item, "score": score, "reason": reason, "signals": {}, "points": {}}
