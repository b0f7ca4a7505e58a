"""The user's own recommender: a table of scores, a function, or an object with `score`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from harp.agents.pipeline import Nonsense
from harp.agents.stages.transmit.retrieve import top_unseen
from harp.agents.stages.understand.rank_by_evidence import EvidenceRanker
from harp.agents.stages.understand.scored import ScoringRanker
from harp.experiments.config import registry
from harp.experiments.config.recommender import is_code, source_of
from harp.experiments.config.wording import counted
from harp.experiments.datasets.dataset import COLUMNS
from harp.experiments.datasets.scores import read_scores
from harp.graph.matrix import Floats, Matrix
from harp.protocols import (
    Address,
    Facets,
    InputError,
    Pitch,
    Ranking,
    Retriever,
    Turn,
    World,
)
from harp.protocols.errors import unknown

Scorer = Callable[[str, list[str]], Any]
"""Given a user's id and items' ids, a score for each, or a mapping from id to score."""


def _present(given: Any) -> str:
    source = source_of(given)
    if source and not is_code(source) and not Path(source).is_file():
        remedy = "Give a table of scores, or FILE.py:NAME."
        raise unknown("recommender", source, map(str, Path(source).parent.glob("*")), remedy)
    return source


Source = Annotated[str, BeforeValidator(_present)]


class ScoresRanker(ScoringRanker):
    """Orders the candidates by your own scores. Those with none go last."""

    scores: Source = ""
    """A table's file, `FILE.py:NAME`, or from Python a DataFrame, a function or an object."""

    def score(self, turn: Turn, pitches: Sequence[Pitch]) -> tuple[Sequence[float], Sequence[str]]:
        scores = _scores(self.scores, turn, [pitch.sender for pitch in pitches])
        reasons = [
            "The recommender has no score for it."
            if np.isnan(score)
            else f"The recommender scores it {score:.4g}."
            for score in scores
        ]
        return _filled(scores).tolist(), reasons


class ScoresRetriever(Retriever):
    """The items that your own recommender scores highest."""

    reads_requests: ClassVar[bool] = False
    scores: Source = ""

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        items = world.derived(Matrix).addresses
        return top_unseen(
            items, _filled(_scores(self.scores, turn, items)), self.count, turn, world
        )


class EvidenceAndScores(EvidenceRanker):
    """Weighs your own scores as one more signal, `recommender`, standardised in each case."""

    scores: Source = ""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        scores = _scores(self.scores, turn, [pitch.sender for pitch in pitches])
        # Tables often leave out what the user has, which would mark a warm-up target as bad.
        scores = (
            _filled(scores) if turn.final or not np.isnan(scores).any() else np.zeros(len(scores))
        )
        signal = (scores - scores.mean()) / scores.std() if np.ptp(scores) else 0 * scores
        informed = [
            pitch.model_copy(update={"evidence": {**pitch.evidence, "recommender": value}})
            for pitch, value in zip(pitches, signal.tolist(), strict=True)
        ]
        return await super().rank(turn, informed, facets)


def _scores(source: str, turn: Turn, items: Sequence[Address]) -> Floats:
    """NaN where there is none."""
    ids = [item.id for item in items]
    given = turn.world.derived(_Fitted(source))(turn.me.address.id, list(ids))
    if isinstance(given, pd.Series) and given.index.isin(ids).any():
        given = given.to_dict()
    if isinstance(given, Mapping):
        if not isinstance(next(iter(given), ""), str):
            given = {str(item): score for item, score in given.items()}
        given = [given.get(item) for item in ids]
    try:
        scores: Floats = np.asarray(given, float).reshape(len(ids))
    except (TypeError, ValueError):
        raise Nonsense(f"{given!r:.60} instead of a score for each of {len(ids)} items") from None
    return np.where(scores == -np.inf, np.nan, np.minimum(scores, 1e100))


def _filled(scores: Floats) -> Floats:
    if not len(given := scores[~np.isnan(scores)]):
        return np.zeros(len(scores))
    gap = max(np.ptp(given) / len(given), abs(given.min()) * 1e-6) or 1
    return np.where(np.isnan(scores), given.min() - gap, scores)


@dataclass(frozen=True)
class _Loaded:
    source: str

    def __call__(self, world: World) -> Any:
        if not self.source:
            raise InputError("Name your scores, as in --set recommender=scores.csv.")
        found = registry.find("metrics", self.source) if is_code(self.source) else Path(self.source)
        if isinstance(found, Path | pd.DataFrame):
            table = read_scores(found)
            _check_ids(table, world)
            return lambda user, items: table.get(user, {})
        return found() if isinstance(found, type) else found


@dataclass(frozen=True)
class _Fitted:
    """Made again whenever the graph grows, so that `fit` is given what is known and no more."""

    source: str

    def __call__(self, world: World) -> Scorer:
        model = world.derived(_Loaded(self.source), lasting=True)
        scorer: Scorer = getattr(model, "score", None) or getattr(model, "predict", model)
        if not callable(scorer):
            raise InputError(
                f"The recommender {self.source} must be a function of a user's id and a list of "
                "item ids, or an object with such a method called score."
            )
        if hasattr(model, "fit"):
            model.fit(_known(world))
        return scorer


def _known(world: World) -> pd.DataFrame:
    rows = [
        (user.id, item.id, edge["time"], edge["rating"], edge["review"])
        for user in sorted(world.agents("user"))
        for item, edge in world.interactions(user).items()
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"rating": float})


def _check_ids(table: Mapping[str, Mapping[str, float]], world: World) -> None:
    users, items = ([each.id for each in world.agents(kind)] for kind in ("user", "item"))
    scored = {item for each in table.values() for item in each}
    for kind, theirs, ours in (("user", table.keys(), users), ("item", scored, items)):
        if not any(each in theirs for each in ours):
            raise InputError(
                f"No {kind} in the table of scores is in the data. Its ids look like "
                f"{min(theirs, default='')!r}, and the data's like {ours[0]!r}. Spell them alike."
            )
    if absent := [user for user in users if user not in table]:
        warnings.warn(
            f"The table has no score for {counted(len(absent), 'user')}, such as {absent[0]!r}. "
            "It leaves their candidates in a random order.",
            stacklevel=1,
        )
