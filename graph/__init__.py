"""The world: the user–item graph, neighbours, homophily and the gate."""

from harp.graph.attributes import Attributes
from harp.graph.gates import FlooredGate, HomophilyGate
from harp.graph.homophily import ChannelWeights, homophily
from harp.graph.matrix import Matrix
from harp.graph.text.phrases import echoes
from harp.graph.trust import TrustGate

__all__ = [
    "Attributes",
    "ChannelWeights",
    "FlooredGate",
    "HomophilyGate",
    "Matrix",
    "TrustGate",
    "echoes",
    "homophily",
]
