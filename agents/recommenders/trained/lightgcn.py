"""LightGCN."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import block_array, csr_array, diags_array
from torch import Tensor, nn

from harp.agents.recommenders.model import Arrays, Model, pack, save, unpack
from harp.agents.recommenders.trained.settings import LightGcnSettings
from harp.agents.recommenders.trained.training import Network, train
from harp.graph.matrix import Floats, Ints, Matrix
from harp.protocols import Address, Artifact, WarmupRecord, World


class _Smooth(torch.autograd.Function):
    """A product with a symmetric matrix, whose gradient then needs no transpose."""

    @staticmethod
    def forward(context: Any, adjacency: Tensor, values: Tensor) -> Tensor:
        context.adjacency = adjacency
        return adjacency @ values

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, context.adjacency @ gradients[0]


class _Network(Network):
    def __init__(self, known: Matrix, settings: LightGcnSettings) -> None:
        super().__init__()
        self._settings = settings
        nodes = len(known.users) + len(known.items)
        self.table = nn.Parameter(0.1 * torch.randn(nodes, settings.size))
        self._adjacency: dict[Matrix, Tensor] = {}

    def embeddings(self, graph: Matrix) -> tuple[Tensor, Tensor]:
        if graph not in self._adjacency:
            self._adjacency[graph] = _normalised(graph).to(self.table.device)
        layers: list[Tensor] = [self.table]
        smooth: Any = _Smooth.apply
        for _ in range(self._settings.layers):
            layers.append(smooth(self._adjacency[graph], layers[-1]))
        mean = torch.stack(layers).mean(0)
        return mean[: len(graph.users)], mean[len(graph.users) :]

    def loss(self, known: Matrix, batch: int, draw: np.random.Generator) -> Tensor:
        edges = draw.integers(len(known.rows), size=batch)
        user, liked = self.tensor(known.rows[edges]), self.tensor(known.columns[edges])
        other = self.tensor(draw.integers(len(known.items), size=batch))
        users, items = self.embeddings(known)
        # `embedding` rather than indexing, whose gradient is summed in no fixed order.
        pick = nn.functional.embedding
        margin = (pick(user, users) * (pick(liked, items) - pick(other, items))).sum(1)
        used = pick(torch.cat([user, liked + len(users), other + len(users)]), self.table)
        penalty = self._settings.decay * used.square().sum() / (2 * batch)
        return penalty - nn.functional.logsigmoid(margin).mean()

    def scores(self, known: Matrix, users: Ints) -> Tensor:
        everyone, items = self.embeddings(known)
        return everyone[self.tensor(users)] @ items.T


def _normalised(graph: Matrix) -> Tensor:
    blocks: Any = [[None, graph.sparse], [graph.sparse.T, None]]
    both: Any = block_array(blocks)
    scale = diags_array(np.maximum(np.concatenate([graph.degrees, graph.counts]), 1) ** -0.5)
    scaled = csr_array(scale @ both @ scale, dtype=np.float32)
    scaled.sort_indices()
    parts = [torch.tensor(each) for each in (scaled.indptr, scaled.indices, scaled.data)]
    with warnings.catch_warnings(action="ignore"):  # torch calls its CSR layout a beta
        return torch.sparse_csr_tensor(parts[0], parts[1], parts[2], scaled.shape)


def fit(settings: LightGcnSettings, world: World, records: Sequence[WarmupRecord]) -> Artifact:
    network, summary = train(lambda known: _Network(known, settings), settings, world, records)
    # Smoothing over today's graph lets the warm-up items count, without training on them.
    graph = world.derived(Matrix)
    users, items = (each.detach().cpu().numpy() for each in network.embeddings(graph))
    arrays = {"users": pack(graph.users), "user_vectors": users, "item_vectors": items}
    return save("lightgcn", graph.addresses, arrays, **summary)


class LightGcnModel(Model):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        names = map(Address, unpack(arrays["users"]))
        self._users = dict(zip(names, arrays["user_vectors"], strict=True))
        self._vectors = arrays["item_vectors"]

    def score_all(self, world: World, users: Sequence[Address]) -> Floats:
        # Not by BLAS, whose sums depend on its threads.
        vectors = (self._vector(world, user) for user in users)
        return np.array([np.einsum("ij,j->i", self._vectors, vector) for vector in vectors])

    def unseen(self, table: Floats) -> Floats:
        lowest: Floats = table.min(axis=1, keepdims=True)
        return lowest

    def _vector(self, world: World, user: Address) -> Floats:
        known: Floats | None = self._users.get(user)
        return self._vectors[self.history(world, user)].sum(axis=0) if known is None else known
