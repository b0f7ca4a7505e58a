"""A fitted model as an artifact of plain arrays, and the stages that read one."""

import io
import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from harp.agents.stages.transmit.retrieve import top_unseen
from harp.agents.stages.understand.scored import by_score
from harp.graph.matrix import Floats, Ints
from harp.protocols import (
    Address,
    Artifact,
    Facets,
    InputError,
    Pitch,
    Pitches,
    Ranker,
    Ranking,
    Retriever,
    Scorer,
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


class Model(Scorer):
    def __init__(self, arrays: Arrays) -> None:
        self.name = str(arrays["model"])
        self.addresses = list(map(Address, unpack(arrays["items"])))
        self.items = {item: column for column, item in enumerate(self.addresses)}

    @abstractmethod
    def score_all(self, world: World, users: Sequence[Address]) -> Floats:
        """A row for each user, and a column for each of the model's items."""

    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        """An item that the model never saw scores as one that it knows nothing for."""
        table = _settled(self.score_all(world, users))
        if items is self.addresses:
            return table
        columns = np.array([self.items.get(item, -1) for item in items], np.intp)
        return np.where(columns < 0, self.unseen(table), table[:, columns])

    def unseen(self, table: Floats) -> Floats | float:
        return 0.0

    def history(self, world: World, user: Address) -> Ints:
        known = map(self.items.get, world.interactions(user))
        return np.array([column for column in known if column is not None], np.intp)


def _settled(given: Floats) -> Floats:
    """The scores less their last digits, which vary with the threads and would break ties."""
    table = np.array(given, float, order="C")
    largest = np.maximum(table.max(axis=1, initial=0), -table.min(axis=1, initial=0))
    step = 2.0 ** (np.frexp(largest)[1] - _BITS_KEPT)[:, None]
    table /= step
    np.rint(table, out=table)
    table *= step
    table += 0.0  # so that no zero is negative
    return table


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


def model_in(artifact: Artifact | None) -> Model:
    if artifact is None or artifact.summary.get("model") not in _MODELS:
        raise InputError(
            f"This stage reads a fitted model. Set sync.fit to one of {', '.join(_MODELS)}, and "
            'phases to ["observe", "fit", "test"].'
        )
    return artifact.load(_decode)


class FittedRanker(Ranker):
    """Orders the candidates by the scores of the model that `sync.fit` left."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        model = model_in(turn.artifact)
        scores = turn.scores(model, Pitches.of(pitches).senders).tolist()
        return by_score(pitches, scores, [f"{model.name} scores it {s:.3g}." for s in scores])


class FittedRetriever(Retriever):
    """The items that the model which `sync.fit` left scores highest."""

    reads_requests: ClassVar[bool] = False

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        model = model_in(turn.artifact)
        scores = turn.scores(model, model.addresses, for_all=True)
        return top_unseen(model.addresses, scores, self.count, turn, world)
