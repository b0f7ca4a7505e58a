"""One recommender in one run. Every process that plays turns makes the same calls to its own."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harp.agents.guards import stage_errors
from harp.agents.scoring import Scores, table_of
from harp.experiments.config import registry
from harp.experiments.config.own_code.held import name_in_words
from harp.experiments.config.recommender import is_code, is_table, method_of, takes
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import COLUMNS
from harp.experiments.datasets.scores import read_scores
from harp.experiments.runner.own_recommender import answers
from harp.experiments.runner.own_recommender.ids import KnownIds
from harp.experiments.runner.own_recommender.service import Service
from harp.graph.matrix import Floats, Matrix
from harp.graph.world import edges_of
from harp.protocols import Address, InputError, Scorer, World, keyed_hash


class Feedback(NamedTuple):
    """What a user was shown in a round, and what it did. It is what `observe` is told."""

    user: str
    items: tuple[str, ...]
    accepted: str | None
    rating: float | None
    left: bool


class Recommender:
    def __init__(self, source: str, world: World, ids: KnownIds, settings: Settings) -> None:
        if not source:
            raise InputError("Name your recommender, as in --set recommender=scores.csv.")
        self._world, self._ids = world, ids
        self.table: dict[str, dict[str, float]] | None = None
        self.warnings: list[str] = []
        self._unobserved: list[list[Feedback]] = []
        self._is_fitted = False
        found: Any = registry.find("metrics", source) if is_code(source) else Path(source)
        self.name = found.name if isinstance(found, Path) else name_in_words(found)
        if is_table(found):
            table = self.table = read_scores(found)
            self.warnings = ids.check_table(table)
            found = lambda user, items: table.get(user, {})  # noqa: E731
        with self._guarded("its creation"):
            self.model: Any = found() if isinstance(found, type) else found
        method, shapes = method_of(self.model)
        self._recommend: Callable[..., Any] = getattr(self.model, method)
        self.scorer = _Checked(self.model) if isinstance(self.model, Scorer) else None
        self._only_lists = "scores" not in shapes
        methods = [getattr(self.model, name, None) for name in (method, "fit", "observe")]
        self.is_service = any(map(iscoroutinefunction, [self.model, *methods]))
        self._service = Service(self.name, settings)

    @property
    def fits(self) -> bool:
        """A `fit(X, y)` is a library's, of a model that comes trained."""
        return hasattr(self.model, "fit") and takes(self.model.fit, 1)

    def hear(self, slates: Sequence[Feedback]) -> None:
        if hasattr(self.model, "observe"):
            self._unobserved.append(list(slates))

    def prepare(self, *, refit: bool) -> None:
        """Before a phase in which it serves. It is first fitted, and so observes after that."""
        if not self._is_fitted:
            self._is_fitted, refit = True, False
            self._fit()
        for slates in self._unobserved:
            self._tell("observe", slates, len(slates), *slates[:1])
        self._unobserved.clear()
        if refit:
            self._fit()

    async def scores(self, user: Address, round: int, items: Sequence[Address]) -> Floats:
        """NaN where it has none."""
        if self.scorer:
            return Scores(self._world).alone(self.scorer, user, items)
        ids = [item.id for item in items]
        if self._only_lists:
            listed = await self.items(user, round, len(self._ids.items))
            places = {item: -place for place, item in reversed(list(enumerate(listed)))}
            return np.array([places.get(item, np.nan) for item in items], float)
        given = await self._ask(user, round, user.id, handed_over := list(ids))
        answers.check_order_kept(given, ids, handed_over)
        if self.table is not None:
            return answers.as_scores([given.get(item) for item in ids], ids, self._ids)
        scores = answers.as_scores(given, ids, self._ids)
        if answers.is_all_nan(given, scores):
            # A few items may be new to it. That all the others are too is a fault.
            for_all = await self._ask(user, round, user.id, list(self._ids.items))
            answers.refuse_all_nan(for_all, self._ids)
        return scores

    async def items(self, user: Address, round: int, count: int) -> list[Address]:
        given = await self._ask(user, round, self._world.user(user), self._world, count)
        return answers.as_items(given, self._ids)

    async def _ask(self, user: Address, round: int, *arguments: Any) -> Any:
        await self._service.catch_up()
        with _keyed_luck(self._world.seed, user, round):
            given = self._recommend(*arguments)
            if isinstance(given, Iterator):  # a generator draws as it is read
                given = list(given)
        return await self._service.answer(given) if isawaitable(given) else given

    def _tell(self, method: str, news: Any, *key: object) -> None:
        call = partial(getattr(self.model, method), news)
        if self.is_service:
            self._service.tell(method, call)
            return
        with self._guarded(method, *key):
            call()

    def _fit(self) -> None:
        if self.fits:
            known = _known(self._world)
            self._tell("fit", known, len(known))

    @contextmanager
    def _guarded(self, purpose: str, *key: object) -> Iterator[None]:
        """For the calls that are made of every copy, which must leave them all alike."""
        seed = keyed_hash(self._world.seed, purpose, repr(key))
        with stage_errors("recommender", self, purpose), _keyed_luck(seed):
            yield

    @property
    def __name__(self) -> str:
        """What an error calls it."""
        return self.name


class _Checked(Scorer):
    """A user's own, with keyed luck, and with its scores read as any recommender's are."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        with _keyed_luck(world.seed, *users, world.derived(_age)):
            return answers.bounded(table_of(self._scorer, world, tuple(users), tuple(items)))

    def for_request(self, request: str) -> Scorer:
        asked = self._scorer.for_request(request)
        return self if asked is self._scorer else _Checked(asked)


@contextmanager
def _keyed_luck(seed: int, *key: str | int) -> Iterator[None]:
    """The global generators of Python, NumPy and torch draw by the run's seed."""
    before = random.getstate(), np.random.get_state()
    drawn = keyed_hash(seed, "recommender", *key)
    random.seed(drawn)
    np.random.seed(drawn % 2**32)
    try:
        with ExitStack() as stack:
            if torch := sys.modules.get("torch"):
                stack.enter_context(torch.random.fork_rng(devices=[]))
                torch.default_generator.manual_seed(drawn % 2**63)
            yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])


def _age(world: World) -> int:
    """A number that differs from one round to the next."""
    return len(world.derived(Matrix).rows) + sum(world.exposure.values())


def _known(world: World) -> pd.DataFrame:
    rows = [
        (user.id, item.id, *details)
        for user in sorted(world.agents("user"))
        for edges in [edges_of(world).of(user)]
        for item, *details in zip(edges.ends, *edges.columns(slice(None)), strict=True)
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"rating": float})
