"""What a run fitted for its whole population."""

from typing import Any, NamedTuple

from harp.experiments.environments.measures import is_of_a_round
from harp.experiments.results.trace.reader import Trace
from harp.protocols.state import JOINED, LEARNED_BY


class Fitted(NamedTuple):
    phase: int
    weights: list[tuple[str, float, float | None]]
    """Each signal's name, weight and importance, the most important first."""
    rest: dict[str, Any]
    title: str


def fitted(trace: Trace) -> list[Fitted]:
    found = []
    for version, summary in sorted(trace.log.artifact_summaries().items()):
        if is_of_a_round(summary):
            continue
        weights, importance = _numbers(summary.get("weights")), _numbers(summary.get("importance"))
        rows = [(name, weight, importance.get(name)) for name, weight in weights.items()]
        rows.sort(key=lambda row: -abs(row[1] if row[2] is None else row[2]))
        shown = ("weights", "importance") if rows else ()
        rest = {name: value for name, value in summary.items() if name not in shown}
        title = "In the graph" if rest.pop(JOINED, None) else "Fitted for all users"
        if slot := rest.pop(LEARNED_BY, None):
            title = f"Learned by {slot}"
        if rows or rest:
            found.append(Fitted(version - 1, rows, rest, title))
    return found


def _numbers(value: object) -> dict[str, float]:
    named = value if isinstance(value, dict) else {}
    return {name: each for name, each in named.items() if isinstance(each, int | float)}
