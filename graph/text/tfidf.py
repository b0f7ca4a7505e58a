"""Items' text as TF-IDF vectors."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, count

import numpy as np
from scipy.sparse import csc_array, csr_array

from harp.graph.matrix import Floats, Ints, spans
from harp.graph.text.phrases import terms
from harp.protocols import Address, Item, World

DESCRIPTION_READ = 1500

Sparse = csr_array


def stems_of(text: str) -> list[str]:
    # Not through the cache, which whole descriptions would only fill.
    return list(terms.__wrapped__(text))


def terms_of(item: Item) -> list[str]:
    """An item's words, with those of its title and categories twice, and its attributes whole."""
    heading = stems_of(" ".join((item.title, *item.categories)))
    numbers = [word for word in item.title.split() if word.isdecimal()]
    attributes = [f"{name}={value}" for name, values in item.attributes.items() for value in values]
    lines = (" ".join(each.split()) for each in attributes)
    return [*heading, *heading, *numbers, *stems_of(item.description[:DESCRIPTION_READ]), *lines]


def count_terms(documents: Iterable[list[str]]) -> tuple[Sparse, dict[str, int]]:
    """Documents by terms, and each term's column."""
    from sklearn.feature_extraction.text import CountVectorizer

    listed = list(documents)
    # In the order met. There must be at least one column.
    vocabulary = dict(zip(dict.fromkeys(chain(*listed)), count())) or {"": 0}
    counter = CountVectorizer(analyzer=list, vocabulary=vocabulary, dtype=float)
    return csr_array(counter.transform(listed or [[]])[: len(listed)]), vocabulary


def tfidf(documents: Iterable[list[str]]) -> tuple[Sparse, dict[str, int], Floats]:
    """Unit rows, each term's column, and each column's idf."""
    from sklearn.feature_extraction.text import TfidfTransformer

    counts, vocabulary = count_terms(documents)
    weigher = TfidfTransformer(sublinear_tf=True).fit(counts)
    idf = weigher.idf_ - 1  # so that a term which all have counts for nothing
    # A term that one item has makes nothing alike, so it takes next to none of its length.
    weigher.idf_ = np.where(counts.count_nonzero(axis=0) > 1, idf, 1e-6)
    return csr_array(weigher.transform(counts)), vocabulary, idf


def cosines_between(table: Sparse, rows: Ints, others: Ints) -> Floats:
    """Between a few unit rows. SciPy's slicing would cost many times the arithmetic."""
    both = np.concatenate([rows, others])
    entries, owners = spans(table.indptr[both], table.indptr[both + 1] - table.indptr[both])
    terms = np.unique(table.indices[entries[owners < len(rows)]])
    places = np.minimum(np.searchsorted(terms, table.indices[entries]), len(terms) - 1)
    dense = np.zeros((len(both), len(terms)))
    if len(terms):
        shared = terms[places] == table.indices[entries]
        dense[owners[shared], places[shared]] = table.data[entries[shared]]
    return dense[: len(rows)] @ dense[len(rows) :].T


class Texts:
    """Of the listed items, so that it says nothing of who has them. Get it by `Texts.of`."""

    def __init__(self, world: World) -> None:
        self._listings = world.listings
        self._rows = {Address.item(item): row for row, item in enumerate(world.listings)}
        self.vectors, self._vocabulary, self._idf = tfidf(map(terms_of, self._items()))

    @classmethod
    def of(cls, world: World) -> "Texts":
        return world.derived(cls, lasting=True)

    def rows(self, items: Iterable[Address]) -> Ints:
        """An item that is not listed gets the last row, which is empty."""
        return np.array([self._rows.get(item, len(self._rows)) for item in items], np.intp)

    def alike(self, rows: Ints, weights: Floats) -> Floats:
        """Every row's cosine with these rows, averaged by the weights."""
        query = csr_array(weights[None, :]) @ self.vectors[rows]
        scores: Floats = self._by_term[:, query.indices] @ query.data
        return scores

    def meeting(self, request: str) -> Floats:
        """How much of a request each row meets, from 0 to 1. A category counts most."""
        stems = [stem for stem in stems_of(request) if stem in self._vocabulary]
        columns = [self._vocabulary[stem] for stem in stems]
        met = np.zeros(self.vectors.shape[0])
        named, categories = self._categories
        # A word that a few titles happen to have must not outweigh a category that was named.
        idf = self._idf[columns]
        if filed := [r for stem, r in zip(stems, idf, strict=True) if stem in categories]:
            idf = np.minimum(idf, max(filed))
        for stem, column, weight in zip(stems, columns, idf, strict=True):
            strength = np.zeros(len(met))
            strength[self._by_term[:, [column]].indices] = 0.5
            if stem in categories:
                strength[named[:, [categories[stem]]].indices] = 1
            met += strength * weight
        return met / max(1e-9, float(idf.sum()))

    @cached_property
    def category_vectors(self) -> Sparse:
        """Each category whole, as one term."""
        return tfidf([each.casefold() for each in i.categories] for i in self._items())[0]

    def _items(self) -> list[Item]:
        return [*self._listings.values(), Item(id="")]

    @cached_property
    def _by_term(self) -> csc_array:
        return csc_array(self.vectors)

    @cached_property
    def _categories(self) -> tuple[csc_array, dict[str, int]]:
        counts, vocabulary = count_terms(stems_of(" ".join(i.categories)) for i in self._items())
        return csc_array(counts), vocabulary
