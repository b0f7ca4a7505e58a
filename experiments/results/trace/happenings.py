"""Any event in words. An environment's own kinds need no wording of their own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from harp.experiments.config.wording import counted
from harp.experiments.results.trace.gist import Namer, spelled
from harp.protocols import Address, Event, Result
from harp.protocols.base import shorten

Phrase = list[str]
"""Pieces of text. Those that are an `Address` are to be named, or linked."""

_PLAIN = {
    "visited": "comes",
    "skipped": "takes nothing",
    "withdrew": "withdraws",
    "restored": "restores",
    "rated": "rates",
    "reviewed": "reviews",
}


class VisitStep(NamedTuple):
    number: int
    shown: list[Event]
    """The slate, and then the tips beside it."""
    taken: list[Address]
    in_order: list[Event]
    """All of its events."""

    @property
    def slate(self) -> list[Address]:
        return [each.item for each in self.shown if each.item and each.place]


def steps_of(visit: Iterable[Event]) -> list[VisitStep]:
    """Of one user's events in one round. Step 0 is what came before the first slate."""
    steps = []
    for number, group in groupby(sorted(visit, key=lambda e: e.step), lambda e: e.step):
        events = list(group)
        shown = [each for each in events if each.kind == "shown"]
        taken = [each.item for each in events if each.kind == "took" and each.item]
        steps.append(VisitStep(number, shown, taken, events))
    return steps


def as_row(event: Event) -> dict[str, Any]:
    """As `harp export --events` writes it. An item goes by the data's own id."""
    item, source = event.item.id if event.item else None, event.source or None
    return event._asdict() | {"item": item, "source": source, "values": dict(event.values)}


def in_words(phrase: Phrase, name: Namer) -> str:
    return "".join(name(each) if isinstance(each, Address) else each for each in phrase)


def told(event: Event) -> Phrase:
    """What its agent did, to follow the agent's name."""
    item, values = [" ", event.item] if event.item else [], dict(event.values)
    match event.kind:
        case "shown":
            return ["is shown", *item, *where(event)]
        case "took":
            values.pop("tip", None)
            said = ["takes", *item, *where(event)]
            if (rating := values.pop("rating", None)) is not None:
                said.append(f", and rates it {rating:g}")
            if (chance := values.pop("satisfaction", None)) is not None:
                said.append(f"; the chance that it likes it is {chance:.2f}")
        case "said" if "question" in values:
            asker, question = Address(values.pop("to")), values.pop("question")
            said = ["is asked by ", asker, f": “{question}” It answers: “{values.pop('text')}”"]
        case "said":
            return [f"says: “{values['text']}”"]
        case "failed":
            return [f"meets a failure: {values['cause']}"]
        case "left":
            said = ["leaves for good"]
        case "joined" if values.pop("account", False):
            said = ["is opened as an account"]
        case "joined":
            said = ["joins, with no history and the taste of ", Address(values.pop("like"))]
        case "listed":
            del values["listing"]
            like = [", like ", Address(values.pop("like"))] if "like" in values else []
            said = ["lists", *item, *like]
        case "edited":
            said, values = ["edits", *item], values.pop("changes") | values
        case "tipped":
            said = ["puts", *item, f" before {counted(len(values.pop('to')), 'user')}"]
        case "refused":
            return [f"has its act {values['act']} refused: {values['reason']}"]
        case "acted":
            act = dict(values.pop("act"))
            said, values = [f"does {act.pop('kind', 'an act')}"], act | values
        case kind if kind in _PLAIN:
            said = [_PLAIN[kind], *item]
        case kind:
            return [f"— {kind}", *item, *_details(values)]
    if "by" in values:
        said += [", by ", Address(values.pop("by"))]
    reason = values.pop("reason", "")
    return [*said, *_details(values), *([f". Why: {reason}"] if reason else [])]


def on_show(shown: Event) -> Phrase:
    """An item in a list of those that were shown."""
    remark = shown.values.get("text") or ("" if shown.values.get("read", True) else "not read")
    sender = shown.sender or shown.values.get("tip")
    tip = [", a tip from ", Address(sender)] if sender else []
    return [shown.item or "", *tip, *([f" ({remark})"] if remark else [])]


def with_taken(result: Result, taken: Sequence[Address]) -> Result:
    """A visit's result, with the items that one step took as its targets."""
    first, *further = [item.id for item in taken] or [""]
    return result.model_copy(update={"target": first, "others": [(id, None) for id in further]})


def where(event: Event) -> Phrase:
    if event.place:
        return [f", at place {event.place} on the slate"]
    if event.sender:
        return [", on a tip from ", event.sender]
    return [", on a tip"] if event.source.startswith("tip") else []


def _details(values: Mapping[str, Any]) -> Iterator[str]:
    if words := spelled(dict(values), str):
        yield f" ({shorten(words, 300)})"
