"""BM25, with the instruction and the recent history as the query."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt
from scipy.sparse import csc_array

from harp.agents.recommenders.model import Arrays, Model, pack, save, unpack
from harp.graph.matrix import Floats
from harp.graph.text.tfidf import count_terms, stems_of, terms_of
from harp.protocols import Address, Artifact, Experience, Fitter, Unit, WarmupRecord, World


class Bm25(Fitter):
    """Indexes every listed item's text for BM25."""

    k1: NonNegativeFloat = 1.2
    b: Unit = 0.75
    history: NonNegativeInt = 10
    """How many of the last items lend their titles and categories to the query."""

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        counts, vocabulary = count_terms(map(terms_of, world.listings.values()))
        table, lengths = counts.tocoo(), counts.sum(axis=1)
        spread = np.bincount(table.col, minlength=len(vocabulary))
        idf = np.log(1 + (len(lengths) - spread + 0.5) / (spread + 0.5))
        usual = lengths.sum() / max(1, len(lengths))
        damping = self.k1 * (1 - self.b + self.b * lengths[table.row] / usual)
        weights = idf[table.col] * table.data * (self.k1 + 1) / (table.data + damping)
        arrays = {
            "weights": weights.astype(np.float32),
            "rows": table.row,
            "columns": table.col,
            "terms": pack(vocabulary),
            "history": np.array(self.history),
        }
        return save("bm25", list(map(Address.item, world.listings)), arrays)


class Bm25Model(Model):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        terms = unpack(arrays["terms"])
        self._terms = {term: column for column, term in enumerate(terms)}
        entries = arrays["weights"], (arrays["rows"], arrays["columns"])
        self._weights = csc_array(entries, (len(self.items), max(1, len(terms))))
        self._history = int(arrays["history"])
        self._request = ""

    def for_request(self, request: str) -> Self:
        asked = copy(self)
        asked._request = request
        return asked

    def score_all(self, world: World, users: Sequence[Address]) -> Floats:
        return np.array([self._scores(world.user(user).history) for user in users])

    def _scores(self, history: Sequence[Experience]) -> Floats:
        recent = [seen.card for seen in history[: -self._history - 1 : -1]]
        query = {term: float(count) for term, count in Counter(stems_of(self._request)).items()}
        # Together, the history's items count for as much as one text.
        for card in recent:
            for term in stems_of(" ".join((card.title, *card.categories))):
                query[term] = query.get(term, 0) + 1 / len(recent)
        known = [term for term in query if term in self._terms]
        columns = np.array([self._terms[term] for term in known], np.intp)
        scores: Floats = self._weights[:, columns] @ np.array([query[term] for term in known])
        return scores
