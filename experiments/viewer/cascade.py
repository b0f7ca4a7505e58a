"""Where each agent stands in the drawing of a spread: a column for each hop."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harp.experiments.results.trace.spread import Reached
from harp.protocols import Address

COLUMN, ROW = 250, 38
MOST_IN_A_COLUMN = 14


class Node(NamedTuple):
    agent: Address
    x: int
    y: int
    source: "Node | None"
    steps: Sequence[Reached]


class Cascade(NamedTuple):
    nodes: list[Node]
    hidden: dict[int, int]
    """By hop, how many agents found no room."""
    width: int
    height: int


def cascade(origin: Address, reached: Sequence[Reached]) -> Cascade:
    """Each agent once, at its fewest hops. Those who told others are the first to find room."""
    steps = defaultdict(list)
    for each in reached:
        steps[each.agent].append(each)
    nearest = [min(own, key=lambda each: each.hops) for own in steps.values()]
    sources = {each.source for each in nearest}
    placed, hidden = {origin: Node(origin, 10, ROW, None, steps[origin])}, dict[int, int]()
    last = max((each.hops for each in nearest if each.agent != origin), default=0)
    for hops in range(1, last + 1):
        column = [each for each in nearest if each.hops == hops and each.agent != origin]
        drawable = [each for each in column if each.source in placed]
        shown = sorted(drawable, key=lambda each: each.agent not in sources)[:MOST_IN_A_COLUMN]
        hidden[hops] = len(column) - len(shown)
        for row, each in enumerate(sorted(shown, key=lambda each: placed[each.source].y), 1):
            at = 10 + hops * COLUMN, row * ROW
            placed[each.agent] = Node(each.agent, *at, placed[each.source], steps[each.agent])
    height = max(node.y for node in placed.values()) + ROW * (1 + any(hidden.values()))
    return Cascade(list(placed.values()), hidden, (last + 1) * COLUMN, height)
