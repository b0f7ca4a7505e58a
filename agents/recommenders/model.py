"""A fitted model as an artifact of plain arrays, and the stages that read one."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from harp.agents.stages.transmit.retrieve import top_unseen
from harp.agents.stages.understand.scored import ScoringRanker
from harp.graph.matrix import Floats, Ints
from harp.graph.world import items_in
from harp.protocols import (
    Address,
    Artifact,
    InputError,
    Pitch,
    Retriever,
    Turn,
    World,
)

Arrays = Mapping[str, NDArray[Any]]

_BITS_KEPT = 28

# A store names its model by key, so that opening one can import nothing else.
_MODELS = {
    "itemknn": "harp.agents.recommenders.classics:NeighbourModel",
    "ease": "harp.agents.recommenders.classics:EaseModel",
    "bm25": "harp.agents.recommenders.bm25:Bm25Model",
    "lightgcn": "harp.agents.recommenders.trained.lightgcn:LightGcnModel",
    "sasrec": "harp.agents.recommenders.trained.sasrec:SasRecModel",
    "p5": "harp.agents.recommenders.trained.p5:P5Model",
}


class Model(ABC):
    def __init__(self, arrays: Arrays) -> None:
        self.name = str(arrays["model"])
        self.addresses = list(map(Address, unpack(arrays["items"])))
        self.items = {item: column for column, item in enumerate(self.addresses)}

    @abstractmethod
    def score_all(self, turn: Turn) -> Floats:
        """A score for each of the model's items."""

    def settled(self, turn: Turn) -> Floats:
        """The scores less their last digits, which vary with the threads and would break ties."""
        scores = self.score_all(turn).astype(float)
        step = 2.0 ** (np.frexp(np.abs(scores).max(initial=0))[1] - _BITS_KEPT)
        settled: Floats = np.round(scores / step) * step + 0.0  # so that no zero is negative
        return settled

    def score(self, turn: Turn, items: Sequence[Address]) -> list[float]:
        """An item that the model never saw scores as one that it knows nothing for."""
        scores = self.settled(turn)
        unseen = self.unseen(scores)
        return [float(scores[self.items[i]]) if i in self.items else unseen for i in items]

    def unseen(self, scores: Floats) -> float:
        return 0.0

    def history(self, turn: Turn) -> Ints:
        known = map(self.items.get, items_in(turn.me.history))
        return np.array([column for column in known if column is not None], np.intp)


def pack(texts: Iterable[str]) -> NDArray[np.uint8]:
    """Texts as one array. NumPy's own strings would each be as wide as the longest."""
    return np.frombuffer(json.dumps(list(texts)).encode(), np.uint8)


def unpack(packed: NDArray[np.uint8]) -> list[str]:
    texts: list[str] = json.loads(packed.tobytes())
    return texts


def save(name: str, items: Sequence[Address], arrays: Arrays, **summary: JsonValue) -> Artifact:
    buffer = io.BytesIO()
    contents: dict[str, Any] = {"model": np.array(name), "items": pack(items), **arrays}
    np.savez_compressed(buffer, **contents)
    return Artifact({"model": name, "items": len(items), **summary}, buffer.getvalue())


def _decode(data: bytes) -> Model:
    arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    model: Model = resolve_name(_MODELS[str(arrays["model"])])(arrays)
    return model


def model_of(turn: Turn) -> Model:
    if turn.artifact is None or turn.artifact.summary.get("model") not in _MODELS:
        raise InputError(
            f"This stage reads a fitted model. Set sync.fit to one of {', '.join(_MODELS)}, and "
            'phases to ["observe", "fit", "test"].'
        )
    return turn.artifact.load(_decode)


class FittedRanker(ScoringRanker):
    """Orders the candidates by the scores of the model that `sync.fit` left."""

    def score(self, turn: Turn, pitches: Sequence[Pitch]) -> tuple[Sequence[float], Sequence[str]]:
        model = model_of(turn)
        scores = model.score(turn, [pitch.sender for pitch in pitches])
        return scores, [f"{model.name} scores it {s:.3g}." for s in scores]


class FittedRetriever(Retriever):
    """The items that the model which `sync.fit` left scores highest."""

    reads_requests: ClassVar[bool] = False

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        model = model_of(turn)
        return top_unseen(model.addresses, model.settled(turn), self.count, turn, world)
