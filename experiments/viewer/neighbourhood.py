"""Where each neighbour stands in the drawing: items to the user's left, users to its right."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from harp.experiments.results.trace.turns import Edge

ROW = 35
REACH = 135
"""From the user to the farthest neighbour."""
WIDEST_STROKE = 11
MOST_KEPT, MOST_CUT = 24, 3


class Node(NamedTuple):
    edge: Edge
    x: float
    y: float
    before: float
    after: float
    """Stroke widths, for the base score and the gated one."""


class Drawing(NamedTuple):
    nodes: list[Node]
    height: int
    hidden: int


def draw(edges: Sequence[Edge]) -> Drawing:
    """Those kept, and of each kind the few who came nearest to it. The user is at (0, 0)."""
    items = _chosen([edge for edge in edges if edge.neighbour.is_item])
    users = _chosen([edge for edge in edges if not edge.neighbour.is_item])
    shown = items + users
    # The longer column lends its weakest to the shorter, so that the drawing stays balanced.
    half = math.ceil(len(shown) / 2)
    left, right = items[:half] + users[half:], users[:half] + items[half:]
    left, right = (sorted(side, key=lambda edge: not edge.kept) for side in (left, right))
    scale = WIDEST_STROKE / (max((max(e.offer.base, e.score) for e in shown), default=0) or 1)
    height = max(half, 4) * ROW
    nodes = []
    for sign, side in ((-1, left), (1, right)):
        for row, edge in enumerate(side):
            y = (row - (len(side) - 1) / 2) * ROW
            x = sign * REACH * math.sqrt(1 - 0.55 * (2 * y / height) ** 2)
            before, after = (round(max(0.6, s * scale), 1) for s in (edge.offer.base, edge.score))
            nodes.append(Node(edge, round(x, 1), y, before, after))
    return Drawing(nodes, height + 8, len(edges) - len(shown))


def _chosen(edges: Sequence[Edge]) -> list[Edge]:
    kept, cut = [e for e in edges if e.kept], [e for e in edges if not e.kept]
    return kept[:MOST_KEPT] + cut[:MOST_CUT]
