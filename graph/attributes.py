"""The attributes by which a person can describe an item without naming it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from harp.graph.matrix import Ints
from harp.graph.text.phrases import Words, words
from harp.protocols import Address, Item, World
from harp.protocols.errors import unknown


class Attributes:
    """An item's categories, as `comedy`; its year; and its other short columns, as `brand acme`.

    All are in lower case. A column's value that no other item shares would name its item, and is
    left out. The index covers every listed item, whether or not anyone has it.
    """

    def __init__(self, world: World) -> None:
        listings = world.listings
        self.items = sorted({*map(Address.item, listings), *world.agents("item")})
        self._rows = {item: row for row, item in enumerate(self.items)}
        self._addresses = np.array(self.items, object)
        shared = Counter(name for item in listings.values() for name in _of_columns(item))
        held = []
        for item in self.items:
            listing = listings.get(item.id) or Item(id=item.id)
            columns = (name for name in _of_columns(listing) if shared[name] > 1)
            held.append({*map(str.casefold, listing.categories), *columns})
        self.names: list[str] = sorted(set().union(*held))
        self._columns = {name: column for column, name in enumerate(self.names)}
        columns_held = np.array([self._columns[n] for each in held for n in sorted(each)], np.int32)
        starts = np.cumsum([0, *map(len, held)])
        shape = len(self.items), len(self.names)
        self._by_item = csr_array((np.ones(len(columns_held), bool), columns_held, starts), shape)
        self._by_name = self._by_item.tocsc()

    @staticmethod
    def of(world: World) -> "Attributes":
        """The world's, which is made again only when a listing changes."""
        return world.derived(Attributes, lasting=True)

    def held_by(self, item: Address) -> list[str]:
        """An item's own, in order of name."""
        if item not in self._rows:
            return []
        row, table = self._rows[item], self._by_item
        return [self.names[at] for at in table.indices[table.indptr[row] : table.indptr[row + 1]]]

    def count(self, name: str) -> int:
        """How many items have an attribute."""
        return len(self._holders(name))

    def fitting(
        self, having: Iterable[str], lacking: Iterable[str] = (), but: Iterable[Address] = ()
    ) -> list[Address]:
        """The items with every attribute of `having` and none of `lacking`, `but` for some."""
        fits = np.ones(len(self.items), bool)
        for name in having:
            has = np.zeros(len(self.items), bool)
            has[self._holders(name)] = True
            fits &= has
        for name in lacking:
            fits[self._holders(name)] = False
        fits[[self._rows[item] for item in but if item in self._rows]] = False
        found: list[Address] = self._addresses[fits].tolist()
        return found

    def splitting(self, items: Sequence[Address]) -> Iterator[tuple[str, int]]:
        """Each that only some of the items have, with how many do. The most even split is first."""
        rows = np.fromiter(map(self._rows.__getitem__, items), np.int32, len(items))
        counts = np.bincount(self._by_item[rows].indices, minlength=len(self.names))
        columns = np.flatnonzero((counts > 0) & (counts < len(items)))
        unevenness = np.abs(2 * counts[columns] - len(items))
        for column in columns[np.argsort(unevenness, kind="stable")]:
            yield self.names[column], int(counts[column])

    def named_in(self, text: str) -> list[str]:
        """Those that a text names, in its order. Of two that overlap, the longer counts."""
        said, found, at = words(text), [], 0
        while at < len(said):
            ends = range(min(len(said), at + self._longest), at, -1)
            end = next((each for each in ends if said[at:each] in self._by_words), None)
            if end is not None:
                alike = self._by_words[said[at:end]]
                spelled = [name for name in alike if name in text.casefold()]
                found.append(max(spelled, key=len, default=alike[0]))
            at = end or at + 1
        return list(dict.fromkeys(found))

    @cached_property
    def _by_words(self) -> dict[Words, list[str]]:
        """Some differ only in a plural or a sign, as `c#` and `c++` do. The commonest is first."""
        found: dict[Words, list[str]] = {}
        for name in sorted(self.names, key=self.count, reverse=True):
            found.setdefault(words(name), []).append(name)
        return found

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._by_words), default=0)

    def _holders(self, name: str) -> Ints:
        if name not in self._columns:
            raise unknown("attribute", name, self.names, "They are the items' categories.")
        column, table = self._columns[name], self._by_name
        holders: Ints = table.indices[table.indptr[column] : table.indptr[column + 1]]
        return holders


def _of_columns(item: Item) -> set[str]:
    title = item.title.casefold()
    return {
        value if column == "year" else f"{column} {value}".casefold()
        for column, values in item.attributes.items()
        for value in values
        if value.casefold() != title
    }
