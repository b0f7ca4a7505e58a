"""The gated graph: who was heard by whom, and at what weight."""

from typing import Any

import networkx as nx

from harp.experiments.results.printable import printable
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Address, InputError
from harp.protocols.profiles import CHANNELS


def gated_graph(
    trace: Trace, user: str | None = None, round: int | None = None
) -> "nx.DiGraph[str]":
    """An edge from each neighbour to the user who weighed it, by default in the last round."""
    round = trace.record.phases[-1].round if round is None else round
    if user is not None:
        trace.user(user)
    graph: nx.DiGraph[str] = nx.DiGraph(run=trace.record.name, round=round)

    def node(address: Address) -> str:
        kind = address.partition(":")[0]
        graph.add_node(printable(address), kind=kind, label=printable(trace.name(address)))
        return printable(address)

    for each in trace.users() if user is None else [user]:
        for turn in trace.turns(Address.user(each), [round]):
            for edge in turn.edges:
                about: dict[str, Any] = {
                    "base": edge.offer.base,
                    "weight": edge.score,
                    "kept": edge.kept,
                    "homophily": edge.homophily,
                    **dict(zip(CHANNELS, edge.channels, strict=True)),
                    "matched": printable(", ".join(edge.matched)) or None,
                }
                known = {name: value for name, value in about.items() if value is not None}
                graph.add_edge(node(edge.neighbour), node(turn.agent), **known)
    if not graph:
        raise InputError(
            f"No neighbour was weighed in round {round} of run {trace.record.name!r}, so there is "
            "no graph. Choose another round, or a run whose method has neighbours."
        )
    return graph
