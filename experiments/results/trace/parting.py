"""Where two runs first tell a user different things."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from harp.experiments.results.trace.gist import fields, kind, leaves, spelled
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Address, Case, Facets, Failure, Message, Ranking, Weighed
from harp.protocols.base import shorten


class FieldDifference(NamedTuple):
    field: str
    a: str
    b: str


class Parting(NamedTuple):
    user: str
    shared: int
    """How many messages were the same in both runs before this one."""
    a: Message | None
    b: Message | None
    """`None` where that run has no more to say."""
    differences: list[FieldDifference]
    """Field by field, if the two are the same kind of message."""

    @property
    def first(self) -> Message:
        """The one that comes earlier in its run's rounds."""
        return min(filter(None, (self.a, self.b)), key=lambda message: message.round)

    @property
    def gist(self) -> str:
        """The first field that differs, or else what each run says instead of the other."""
        if self.differences:
            field, a, b = self.differences[0]
            return f"{field}: {shorten(a, 60)} → {shorten(b, 60)}"
        return " → ".join(kind(each.payload) if each else "the end" for each in (self.a, self.b))

    def record(self) -> dict[str, Any]:
        return self._asdict() | {"differences": [each._asdict() for each in self.differences]}


def parting(a: Trace, b: Trace, user: str) -> Parting | None:
    """`None` if every message is the same. Ids and model calls are not compared.

    Methods with other phases part at once and for everyone, so of those it compares what the user
    decided in its last case: whom it kept, its facets, and its ranking.
    """
    plans = ([(each.name, each.round) for each in t.record.phases] for t in (a, b))
    is_alike = next(plans) == next(plans)
    pairs = zip_longest(*(map(_messages if is_alike else _decisions, (a, b), (user, user))))
    for shared, (ours, theirs) in enumerate(pairs):
        if ours is None or theirs is None or kind(ours.payload) != kind(theirs.payload):
            return Parting(user, shared, ours, theirs, [])
        if ours != theirs and (differences := _differences(a, ours, theirs)):
            return Parting(user, shared, ours, theirs, differences)
    return None


def _decisions(trace: Trace, user: str) -> list[Message]:
    cases = [turn for turn in trace.user(user) if turn.last(Case)]
    decided = (Weighed, Facets, Ranking, Failure)
    last = {
        type(m.payload): m for t in cases[-1:] for m in t.messages if isinstance(m.payload, decided)
    }
    return list(last.values())


def parting_if_traced(a: Trace, b: Trace, user: str) -> Parting | None:
    """For a user of both runs, who may be outside the `trace_share` of either."""
    traced = all(next(trace.turns(Address.user(user)), None) for trace in (a, b))
    return parting(a, b, user) if traced else None


def _messages(trace: Trace, user: str) -> Iterator[Message]:
    turn = None
    for turn in trace.turns(Address.user(user)):
        yield from turn.messages
    if turn is None:
        raise trace.no_turns(user)


def _differences(trace: Trace, a: Message, b: Message) -> list[FieldDifference]:
    ours, theirs = _content(a), _content(b)
    sections = list(dict.fromkeys(path[0] for path in ours | theirs))
    sections.sort(key=["kept"].count, reverse=True)
    return [
        FieldDifference(
            " › ".join(spelled(k + 1 if isinstance(k, int) else k, trace.name) for k in path),
            spelled(ours.get(path), trace.name) or "–",
            spelled(theirs.get(path), trace.name) or "–",
        )
        for path in sorted(ours | theirs, key=lambda path: sections.index(path[0]))
        if ours.get(path) != theirs.get(path)
    ]


def _content(message: Message) -> dict[tuple[Any, ...], Any]:
    whole = {"round": message.round, "from": message.sender, **fields(message.payload)}
    if isinstance(weighed := message.payload, Weighed):
        # By neighbour, not by position, so that the first lines say who came, went or moved.
        weights = whole.pop("weights")
        whole["kept"] = {sender: f"#{place}" for place, sender in enumerate(weighed.kept, 1)}
        whole["weights"] = {sender: weights[sender] for sender in (*weighed.kept, *weights)}
    # A note cites the message that wrote it, whose id counts phases that the runs need not share.
    return {
        path: value
        for path, value in leaves(whole)
        if not (path[-1] == "message" and "notes" in path)
    }
