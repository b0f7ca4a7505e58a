"""A visit in which the person stated what it wants, as the lines of a dialogue."""

from collections.abc import Iterable
from typing import NamedTuple

from harp.experiments.results.trace.happenings import VisitStep
from harp.protocols import Address, Event


class Turn(NamedTuple):
    """What the agent said or offered, and the person's reply."""

    number: int
    question: str
    slate: list[Address]
    step: int
    """Of the visit, by which the slate's ranking is found."""
    reply: str
    left: int | None
    """The candidates after the reply."""


class Script(NamedTuple):
    wish: Event | None
    """What a simulated person had in mind, which no agent saw."""
    turns: list[Turn]
    taken: list[Address]
    ending: str


def script_of(visit: Iterable[VisitStep]) -> Script | None:
    """Of one user's visit. `None` unless it was a conversation."""
    wish, ending = None, ""
    turns: list[Turn] = []
    slate: list[Address] = []
    taken: list[Address] = []
    for event in (each for step in visit for each in step.in_order):
        values = event.values
        if event.kind == "wished":
            wish = event
        elif event.kind == "shown" and event.item:
            slate.append(event.item)
        elif event.kind == "took" and event.item:
            taken.append(event.item)
        elif event.kind == "said" and (slate or "left" in values):
            said = values.get("question", ""), slate, event.step, values["text"]
            turns.append(Turn(len(turns) + 1, *said, values.get("left")))
            slate = []
        elif event.kind == "found":
            ending = f"Found in {len(turns)} turns."
        elif event.kind == "missed":
            ending = ending or f"Not found: {values.get('why')}."
        elif event.kind == "failed":
            ending = f"Cut short by a failure: {values['cause']}"
    if not any(each.left is not None for each in turns):
        return None
    return Script(wish, turns, taken, ending)
