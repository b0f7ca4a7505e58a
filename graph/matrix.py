"""The graph as a sparse matrix, for the work that is too slow edge by edge."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from harp.graph.edges import Block, Floats, Ints
from harp.graph.world import edges_of
from harp.protocols import Address, World

__all__ = ["Floats", "Ints", "Matrix", "spans", "sums_by"]


class Matrix:
    """The interactions. Get the current one by `world.derived(Matrix)`, and only read it.

    `users` and `items` give each address its row or column. The arrays `rows`, `columns`, `times`,
    `ratings` and `rounds` have an entry for each interaction, by user and then oldest first.
    With repeats, a user and an item have one entry, which is their latest.
    """

    def __init__(self, world: World) -> None:
        edges = edges_of(world)
        self.users, self.items = dict(edges.users.places), dict(edges.items.places)

        def joined(part: Callable[[Block], NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate([np.zeros(0, np.int16), *map(part, edges.blocks)])

        rows = joined(lambda block: block.user)
        order = np.argsort(rows, kind="stable")
        self.rows: Ints = rows[order].astype(np.intp)
        self.columns: Ints = joined(lambda block: block.item)[order].astype(np.intp)
        self.times: Ints = joined(lambda block: block.details.time[block.row])[order]
        self.ratings: Floats = joined(lambda block: block.details.rating[block.row])[order]
        """NaN for none."""
        self.rounds: Ints = joined(lambda block: block.round)[order]
        self._with_repeats = copy(self) if edges.repeats else None
        if edges.repeats:
            self._keep(self._latest(), self)

    def before(self, round: int) -> Self:
        """The same users and items, with only the edges that were known when a round began."""
        earlier, whole = object.__new__(type(self)), self._with_repeats or self
        earlier.users, earlier.items = self.users, self.items
        earlier._keep(whole.rounds < round, whole)
        earlier._with_repeats = copy(earlier) if self._with_repeats else None
        if self._with_repeats:
            earlier._keep(earlier._latest(), earlier)
        return earlier

    def _keep(self, entries: NDArray[Any], of: "Matrix") -> None:
        self.rows, self.columns = of.rows[entries], of.columns[entries]
        self.times, self.rounds = of.times[entries], of.rounds[entries]
        self.ratings = of.ratings[entries]

    def _latest(self) -> Ints:
        """The last entry of each pair."""
        pairs = (self.rows * len(self.items) + self.columns)[::-1]
        return np.sort(len(pairs) - 1 - np.unique(pairs, return_index=True)[1])

    @cached_property
    def sparse(self) -> "csr_array[np.float64]":
        """Users by items, with a 1 for each interaction."""
        shape = len(self.users), len(self.items)
        return csr_array((np.ones(len(self.rows)), (self.rows, self.columns)), shape)

    @cached_property
    def degrees(self) -> Ints:
        """How many items each user has."""
        return np.bincount(self.rows, minlength=len(self.users))

    @cached_property
    def counts(self) -> Ints:
        """How many users each item has."""
        return np.bincount(self.columns, minlength=len(self.items))

    @cached_property
    def starts(self) -> Ints:
        """Where each user's edges begin, and lastly where they all end."""
        return np.concatenate([[0], np.cumsum(self.degrees)])

    @cached_property
    def addresses(self) -> list[Address]:
        """The item in each column."""
        return list(self.items)

    def select(
        self, users: Sequence[Address] | None = None, items: Sequence[Address] | None = None
    ) -> "csr_array[np.float64]":
        """`sparse`, with these as its rows and columns. One that is not in the graph has zeros."""
        table = self.sparse
        if users is not None:
            table = csr_array(_picking(users, self.users) @ table)
        if items is not None:
            table = csr_array(table @ _picking(items, self.items).T)
        return table

    def history(self, row: int) -> Ints:
        """The columns of a user's items, oldest first."""
        return self.columns[self.starts[row] : self.starts[row + 1]]

    def columns_of(self, items: Iterable[Address]) -> Ints:
        """-1 for an item that is not in the graph."""
        return np.array([self.items.get(item, -1) for item in items], np.intp)


def _picking(chosen: Sequence[Address], places: dict[Address, int]) -> "csr_array[np.float64]":
    """A row for each, with a 1 in its place."""
    found = np.array([places.get(each, -1) for each in chosen], np.intp)
    known = np.flatnonzero(found >= 0)
    return csr_array((np.ones(len(known)), (known, found[known])), (len(chosen), len(places)))


def spans(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Several ranges of indexes laid end to end, and for each index which range it is from."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owners)) + (starts - np.cumsum(sizes) + sizes)[owners], owners


def sums_by(groups: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(groups, values, size).astype(float, copy=False)
