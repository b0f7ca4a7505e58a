"""P5, with one new token for each item."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from harp.agents.recommenders.model import Arrays, save, unpack
from harp.agents.recommenders.trained.settings import P5Settings
from harp.agents.recommenders.trained.training import (
    Network,
    SequenceModel,
    train,
    weights_of,
    windows,
)
from harp.graph.matrix import Ints, Matrix
from harp.protocols import Artifact, WarmupRecord, World
from harp.protocols.base import shorten
from harp.protocols.errors import Unavailable

PROMPT = "Next item after"
NEW_TOKEN_PACE = 100
"""How much faster the items' tokens learn than T5's weights, which start out knowing something."""


class _Network(Network):
    def __init__(self, t5: Any, prompt: Sequence[int], items: int, length: int) -> None:
        super().__init__()
        self.t5, self.prompt, self._length = t5, list(prompt), length
        # Tokens begin as noise, so an item's id says nothing of when it first appeared.
        self.tokens = nn.Embedding(items + 1, t5.config.d_model)
        self.bias = nn.Parameter(torch.zeros(items))
        t5.shared.requires_grad_(False)

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        new = {"params": [self.tokens.weight, self.bias], "lr": rate * NEW_TOKEN_PACE}
        return torch.optim.Adam([{"params": self.t5.parameters()}, new], rate, fused=True)

    def forward(self, window: Tensor) -> Tensor:
        """The log-probability of each item's token as the answer."""
        words = self.t5.shared(self.tensor(self.prompt)).expand(len(window), -1, -1)
        shown = torch.cat([window.new_ones(words.shape[:2]), (window > 0).long()], 1)
        state = self.t5(
            inputs_embeds=torch.cat([words, self.tokens(window)], 1),
            attention_mask=shown,
            decoder_input_ids=window.new_zeros(len(window), 1),
            use_cache=False,
        ).last_hidden_state[:, 0]
        logits: Tensor = state @ self.tokens.weight[1:].T * state.shape[1] ** -0.5 + self.bias
        return logits.log_softmax(1)

    def loss(self, known: Matrix, batch: int, draw: np.random.Generator) -> Tensor:
        edges = draw.integers(len(known.rows), size=batch)
        window = self.tensor(windows(known, known.rows[edges], edges, self._length))
        return nn.functional.nll_loss(self.forward(window), self.tensor(known.columns[edges]))

    def scores(self, known: Matrix, users: Ints) -> Tensor:
        window = windows(known, users, known.starts[users + 1], self._length)
        return self.forward(self.tensor(window))


def fit(settings: P5Settings, world: World, records: Sequence[WarmupRecord]) -> Artifact:
    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    try:
        t5 = library.T5Model.from_pretrained(settings.model)
        tokenizer = library.AutoTokenizer.from_pretrained(settings.model)
    except OSError as error:
        raise Unavailable(
            f"Cannot load {settings.model}: {shorten(str(error), 200)} Download it, and name its "
            "folder in sync.fit.model."
        ) from error
    prompt = tokenizer(PROMPT, add_special_tokens=False).input_ids
    network, summary = train(
        lambda known: _Network(t5, prompt, len(known.items), settings.length),
        settings,
        world,
        records,
    )
    # Of T5's vocabulary only the prompt is used, so only that is stored.
    used = [0, *prompt]
    t5.set_input_embeddings(nn.Embedding.from_pretrained(t5.shared.weight[used]))  # type: ignore[no-untyped-call]
    config = json.dumps({**t5.config.to_dict(), "vocab_size": len(used)}, default=str)
    about = {"config": np.array(config), "length": np.array(settings.length)}
    arrays = {**weights_of(network, np.float16), **about}
    return save("p5", world.derived(Matrix).addresses, arrays, **summary)


class P5Model(SequenceModel):
    def __init__(self, arrays: Arrays) -> None:
        library: Any = transformers
        config = library.T5Config.from_dict(json.loads(str(arrays["config"])))
        sizes = len(unpack(arrays["items"])), int(arrays["length"])
        super().__init__(
            arrays, _Network(library.T5Model(config), range(1, config.vocab_size), *sizes)
        )
