"""The gated graph: who was heard by whom, and at what weight."""

from typing import Any

import networkx as nx

from harp.experiments.results.printable import printable
from harp.experiments.results.summary import first_test
from harp.experiments.results.trace.gist import kind
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Address, Enquiry, InputError, Message, Offer, Pitch, Write
from harp.protocols.profiles import CHANNELS


def gated_graph(
    trace: Trace, user: str | None = None, round: int | None = None
) -> "nx.DiGraph[str]":
    """An edge from each neighbour to the user who weighed it, by default in the last round.

    Links, and whatever else agents said to each other, are edges too.
    """
    round = trace.record.phases[first_test(trace.record)].round if round is None else round
    if user is not None:
        trace.user(user)
    graph: nx.DiGraph[str] = nx.DiGraph(run=trace.record.name, round=round)

    def node(address: Address) -> str:
        graph.add_node(printable(address), kind=address.kind, label=printable(trace.name(address)))
        return printable(address)

    me = None if user is None else trace.address(user)
    for turn in trace.turns(me, [round]) if me else trace.every_turn([round]):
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
        for message in filter(_is_unusual, turn.messages):
            for to in (each for each in message.recipients if each.id and each != message.sender):
                _note(graph, node(message.sender), node(to), "said", kind(message.payload))
    for source, target, link_kind, weight in trace.links():
        if not me or (printable(source) in graph and printable(target) in graph):
            _note(graph, node(source), node(target), "links", link_kind)
            graph.edges[printable(source), printable(target)][printable(f"{link_kind}_weight")] = (
                weight
            )
    if not graph:
        raise InputError(
            f"No neighbour was weighed in round {round} of run {trace.record.name!r}, so there is "
            "no graph. Choose another round, or a run whose method has neighbours."
        )
    return graph


def _is_unusual(message: Message) -> bool:
    """Whether it is other than the asking, answering and noting of every turn."""
    usual = isinstance(message.payload, Enquiry | Offer | Pitch | Write)
    among = {each.kind for each in (message.sender, *message.recipients)}
    return bool(message.sender.id) and not (usual and among <= {"user", "item"})


def _note(graph: "nx.DiGraph[str]", source: str, target: str, attribute: str, word: str) -> None:
    graph.add_edge(source, target)
    known = graph.edges[source, target].get(attribute, "").split()
    graph.edges[source, target][attribute] = " ".join(dict.fromkeys([*known, printable(word)]))
