"""A run's log as flat tables, a batch of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeGuard

import pyarrow as pa
from pydantic_core import to_json

from harp.experiments.results.trace.reader import Trace
from harp.protocols import CHANNELS, ENVIRONMENT, Event, Result
from harp.store.lines import Line

ROWS_AT_ONCE = 50_000
CALLS_AT_ONCE = 1_000
"""Fewer, since each holds a prompt."""

Row = tuple[Any, ...]
TEXT, WHOLE, NUMBER, FLAG = pa.string(), pa.int32(), pa.float64(), pa.bool_()

COLUMNS: dict[str, dict[str, Any]] = {
    "messages": {
        **{"id": TEXT, "phase": WHOLE, "round": WHOLE, "loop_round": WHOLE, "turn": TEXT},
        **dict.fromkeys(("stage", "kind", "sender", "recipient", "recipients"), TEXT),
        **dict.fromkeys(("parents", "text", "payload"), TEXT),
    },
    "edges": {
        **{"message": TEXT, "round": WHOLE, "user": TEXT, "neighbour": TEXT, "offer": TEXT},
        **dict.fromkeys(("base", "score", "homophily", *CHANNELS), NUMBER),
        **{"kept": FLAG, "disliked": FLAG},
    },
    "placings": {
        **{"message": TEXT, "round": WHOLE, "user": TEXT, "draft": FLAG, "rank": WHOLE},
        **{"item": TEXT, "pitch": TEXT, "score": NUMBER, "reason": TEXT, "target": FLAG},
    },
    "notes": {
        **{"message": TEXT, "round": WHOLE, "agent": TEXT, "author": TEXT, "text": TEXT},
        **{"replaces": FLAG, "held_from": WHOLE, "held_until": WHOLE},
    },
    "calls": {
        **{"message": TEXT, "call": pa.int64(), "operation": TEXT, "cached": FLAG, "usable": FLAG},
        **{"tokens": WHOLE, "cost": NUMBER, "model": TEXT, "prompt_tokens": WHOLE},
        **{"completion_tokens": WHOLE, "thinking_tokens": WHOLE, "seconds": NUMBER},
        **{"retries": WHOLE, "fault": TEXT, "prompt": TEXT, "reply": TEXT},
    },
}
_EVENTS = {
    **dict.fromkeys(("round", "run_round", "step"), WHOLE),
    **dict.fromkeys(("agent", "kind", "item", "source", "values"), TEXT),
}
_PUTTING = "Case", ENVIRONMENT
_OF_THE_REFERENCE = ("id", "operation", "cached", "usable", "tokens", "cost")
_OF_THE_CALL = list(COLUMNS["calls"])[1 + len(_OF_THE_REFERENCE) :]


class Tables:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        names = (name for r in trace.log.rankings() for signals in r.signals for name in signals)
        self._signals = list(dict.fromkeys(names))
        placings = COLUMNS["placings"] | {f"signal_{name}": NUMBER for name in self._signals}
        tables = COLUMNS | {"placings": placings}
        self._values = _numbers_in(trace.log.events())
        if trace.settings.loop.rounds:
            tables["events"] = _EVENTS | {f"value_{name}": NUMBER for name in self._values}
        about = {"harp.run": trace.record.name, "harp.partial": trace.partial}
        self.schemas = {name: pa.schema(columns, about) for name, columns in tables.items()}
        self._rows: dict[str, list[Row]] = {name: [] for name in tables}

    def batches(self) -> Iterator[tuple[str, Any]]:
        """Each table's name with some of its rows, as an Arrow batch."""
        trace = self._trace
        for phase, info in enumerate(trace.record.phases):
            for agent, lines in trace.log.turns(phase):
                self._add_messages(
                    lines, (phase, info.round, trace.loop_round(info.round) or None, agent)
                )
                if len(lines) > 1:
                    for step in _steps(lines):
                        self._add_edges(step, info.round, agent)
                        self._add_placings(step, info.round, agent)
                yield from self._take()
        for agent, version, note, replaces, evicted in trace.log.every_note():
            about = note.message, note.round, agent, note.author, note.text
            self._rows["notes"].append((*about, replaces, version, evicted))
            if len(self._rows["notes"]) >= ROWS_AT_ONCE:
                yield from self._take()
        for event in trace.log.events() if "events" in self.schemas else ():
            self._add_event(event)
            if len(self._rows["events"]) >= ROWS_AT_ONCE:
                yield from self._take()
        yield from self._take(every=True)

    def _take(self, *, every: bool = False) -> Iterator[tuple[str, Any]]:
        for name, rows in self._rows.items():
            if len(rows) >= (1 if every else CALLS_AT_ONCE if name == "calls" else ROWS_AT_ONCE):
                columns = list(zip(*rows, strict=True))
                rows.clear()
                yield name, pa.record_batch(columns, schema=self.schemas[name])

    def _add_messages(self, lines: Sequence[Line], turn: Row) -> None:
        for id, stage, kind, _, sender, to, parents, text, payload, calls, *_ in lines:
            whole = None if kind in ("Offer", "Pitch") else to_json(payload)
            alone, listed = (to[0], _alone(to[0])) if len(to) == 1 else (None, to_json(to))
            self._rows["messages"].append(
                (id, *turn, stage, kind, sender, alone, listed, to_json(parents), text, whole)
            )
            for reference in calls:
                call = self._trace.store.calls.get(reference["id"])
                details = (getattr(call, name, None) for name in _OF_THE_CALL)
                self._rows["calls"].append((id, *map(reference.get, _OF_THE_REFERENCE), *details))

    def _add_event(self, event: Event) -> None:
        round, step, agent, kind, item, source, values = event
        run_round = round + self._trace.settings.warmup_rounds
        row = round, run_round, step, agent, kind, item, source or None, to_json(dict(values))
        numbers = (float(x) if _is_number(x := values.get(n)) else None for n in self._values)
        self._rows["events"].append((*row, *numbers))

    def _add_edges(self, lines: Sequence[Line], round: int, user: str) -> None:
        offers = {line.payload["sender"]: line for line in lines if line.base == "Offer"}
        for weighed in (line for line in lines if line.base == "Weighed"):
            kept, disliked = set(weighed.payload["kept"]), weighed.payload.get("disliked", ())
            for neighbour, (score, match, channels) in weighed.payload["weights"].items():
                offer = offers.get(neighbour)
                offered = (offer.id, offer.payload["base"]) if offer else (None, None)
                scores = (score, match, *channels, None, None, None, None)[:6]
                row = weighed.id, round, user, neighbour, *offered, *scores, neighbour in kept
                self._rows["edges"].append((*row, neighbour in disliked))

    def _add_placings(self, lines: Sequence[Line], round: int, user: str) -> None:
        if not (rankings := [line for line in lines if line.base == "Ranking"]):
            return
        pitches = {line.payload["sender"]: line.id for line in lines if line.base == "Pitch"}
        result = self._trace.log.result(user.partition(":")[2], round)
        targets, given = _targets(result), [r for r in rankings if ENVIRONMENT in r.recipients]
        if self._trace.loop_round(round):
            targets = {line.payload["target"] for line in lines if line.base == "Outcome"} | targets
        for ranking in rankings:
            start = (
                ranking.id,
                round,
                user,
                not (result and result.ranking and [ranking] == given[-1:]),
            )
            for rank, each in enumerate(ranking.payload["placings"], 1):
                item, signals = each["item"], map(each.get("signals", {}).get, self._signals)
                placed = rank, item, pitches.get(item), each["score"], each["reason"]
                self._rows["placings"].append((*start, *placed, item in targets, *signals))


@lru_cache(maxsize=64)
def _alone(recipient: str) -> bytes:
    return to_json([recipient])


def _steps(lines: Sequence[Line]) -> list[Sequence[Line]]:
    """A visit's lines, cut before each further case."""
    cases = [at for at, line in enumerate(lines) if (line.base, line.sender) == _PUTTING]
    return [lines[start:end] for start, end in pairwise([0, *cases[1:], len(lines)])]


def _numbers_in(events: Iterable[Event]) -> list[str]:
    """The names of the values that are ever a number."""
    named = (name for e in events for name, value in e.values.items() if _is_number(value))
    return list(dict.fromkeys(named))


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)


def _targets(result: Result | None) -> set[str]:
    return {f"item:{each}" for each in (result.targets if result else ())}
