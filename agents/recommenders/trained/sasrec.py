"""SASRec."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from harp.agents.recommenders.model import Arrays, save, unpack
from harp.agents.recommenders.trained.settings import SasRecSettings
from harp.agents.recommenders.trained.training import (
    Network,
    SequenceModel,
    train,
    weights_of,
    windows,
)
from harp.graph.matrix import Ints, Matrix
from harp.protocols import Artifact, WarmupRecord, World


class _Network(Network):
    def __init__(self, items: int, settings: SasRecSettings) -> None:
        super().__init__()
        self._settings, size = settings, settings.size
        self.items = nn.Embedding(items + 1, size)
        self.places = nn.Parameter(0.02 * torch.randn(settings.length, size))
        nn.init.normal_(self.items.weight, std=0.02)
        self.entry = nn.Sequential(nn.LayerNorm(size), nn.Dropout(settings.dropout))
        block = nn.TransformerEncoderLayer(
            size, 1, size, settings.dropout, batch_first=True, norm_first=True
        )
        self.blocks = nn.TransformerEncoder(
            block, settings.layers, nn.LayerNorm(size), enable_nested_tensor=False
        )

    def states(self, window: Tensor) -> Tensor:
        length = window.shape[1]
        places = torch.arange(length, device=window.device)
        # A position sees the items before it, and itself, so that padding has something to see.
        padding = (window == 0)[:, None, :] & (places[:, None] != places)
        hidden = (places[:, None] < places) | padding
        states: Tensor = self.blocks(self.entry(self.items(window) + self.places[-length:]), hidden)
        return states

    def forward(self, window: Tensor) -> Tensor:
        return self.states(window)[:, -1] @ self.items.weight[1:].T

    def loss(self, known: Matrix, batch: int, draw: np.random.Generator) -> Tensor:
        # Half the windows end a user's history, as the cases do; the rest end anywhere in it.
        users = draw.choice(np.flatnonzero(known.degrees > min(1, known.degrees.max() - 1)), batch)
        back = draw.random(batch) * np.maximum(known.degrees[users] - self._settings.length, 0)
        ends = known.starts[users + 1] - back.astype(int) * draw.integers(2, size=batch)
        length = min(self._settings.length, int(known.degrees[users].max()))
        window = self.tensor(windows(known, users, ends, length + 1))
        real = window[:, 1:] > 0
        states, wanted = self.states(window[:, :-1])[real], self.items(window[:, 1:][real])
        others = self.items(
            self.tensor(draw.integers(len(known.items), size=self._settings.negatives) + 1)
        )
        logits = torch.cat([(states * wanted).sum(1, keepdim=True), states @ others.T], 1)
        return -logits.log_softmax(1)[:, 0].mean()

    def scores(self, known: Matrix, users: Ints) -> Tensor:
        window = windows(known, users, known.starts[users + 1], self._settings.length)
        return self.forward(self.tensor(window))


def fit(settings: SasRecSettings, world: World, records: Sequence[WarmupRecord]) -> Artifact:
    network, summary = train(
        lambda known: _Network(len(known.items), settings), settings, world, records
    )
    about = {"settings": np.array(settings.model_dump_json()), "length": np.array(settings.length)}
    return save(
        "sasrec", world.derived(Matrix).addresses, {**weights_of(network), **about}, **summary
    )


class SasRecModel(SequenceModel):
    def __init__(self, arrays: Arrays) -> None:
        settings = SasRecSettings.model_validate_json(str(arrays["settings"]))
        super().__init__(arrays, _Network(len(unpack(arrays["items"])), settings))
