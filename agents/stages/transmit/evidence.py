"""Transmit: what a candidate can show about its fit with the user who asks."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import ClassVar, cast

import numpy as np
from pydantic import PositiveInt

from harp.graph.edges import Adjacent
from harp.graph.factors import item_factors, ridge_factors, svd_factors, unit
from harp.graph.matrix import Floats, Ints, sums_by
from harp.graph.text.tfidf import Texts, cosines_between
from harp.graph.walks import Walks, fading
from harp.graph.world import card_of, edges_of
from harp.protocols import Address, ItemCard, Witness, World

SHORT, LONG, LONGEST = 0.7, 0.93, 0.97
"""What each item of a history counts for against the one after it, over three horizons."""
FACTORS = 48
RIDGE_FACTORS, RIDGE_STRETCH, RIDGE_PENALTY = 128, 100, 250
FOLLOW_STEPS, FOLLOW_FADE = 30, 12
BESIDE_STEPS, BESIDE_FADE = 10, 4
NEAR_IN_TIME = 0.1
"""As a share of all interactions, so that it means the same in any dataset's time."""
RATING_PRIOR = 3
ERA_FLOOR = 0.01
FRESH_YEARS = 2
_NANOSECONDS_A_YEAR = 365.25 * 86400e9
_REAL_TIMES_BEGIN = 10**17  # 1973, in nanoseconds. Earlier "times" are positions in a file.


class AudienceOverlap(Witness):
    """Popularity, and how strongly a candidate's audience overlaps with the user's history."""

    history: PositiveInt = 100

    def evidence(
        self, asker: Address, candidates: Sequence[Address], world: World
    ) -> Sequence[dict[str, float]]:
        if not candidates:
            return []
        figures = self._figures(_Question(asker, candidates, world, self.history))
        rows = np.round(np.array(list(figures.values()), float), 3).T.tolist()
        return [dict(zip(figures, row, strict=True)) for row in rows]

    def _figures(self, asked: "_Question") -> dict[str, Floats]:
        return {"popularity": asked.popularity, "overlap": asked.overlap()}


class CollaborativeEvidence(AudienceOverlap):
    """Adds what follows what, how current a candidate is, its text and standing, and vouching."""

    def _figures(self, asked: "_Question") -> dict[str, Floats]:
        text, time = asked.text(), asked.time()
        return {
            **super()._figures(asked),
            "kinship": asked.kinship(),
            "company": asked.company(),
            "follows": asked.follows(),
            "beside": asked.beside(),
            **text,
            **time,
            **asked.standing(),
            # The less its audience can say of an item, the more its content counts.
            "niche_topic": text["topic"] * asked.obscurity,
            "niche_twin": text["twin"] * asked.obscurity,
            "niche_era": (time["era"] - math.log(ERA_FLOOR)) * asked.obscurity,
        }

    def vouch(
        self, asker: Address, sender: Address, candidates: Sequence[Address], world: World
    ) -> dict[Address, float]:
        """A user vouches for what it has, the more so if it chose it near the asker's time."""
        has = cast(Adjacent, world.interactions(sender))
        if not (shared := list(filter(has.positions.__contains__, candidates))):
            return {}
        index = world.derived(_Index)
        now, first = index.now(asker), index.matrix.starts[index.matrix.users[sender]]
        return {
            item: round(
                math.exp(
                    -abs(index.moments.item(first + has.positions[item]) - now) / NEAR_IN_TIME
                ),
                3,
            )
            for item in shared
            if len(world.interactions(item)) > 1
        }


class NoEvidence(Witness):
    """Agents only describe themselves, as in the paper."""

    off: ClassVar[bool] = True

    def evidence(
        self, asker: Address, candidates: Sequence[Address], world: World
    ) -> Sequence[dict[str, float]]:
        return [{} for _ in candidates]


class _Index:
    """What evidence is read from, made once for each state of the graph."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.walks = world.derived(Walks)
        self.matrix = self.walks.matrix
        self.texts = Texts.of(world)
        self.text_rows = self.texts.rows(self.matrix.items)
        self._times = np.sort(self.matrix.times)
        self.moments: Floats = np.searchsorted(self._times, self.matrix.times) / len(self._times)

    def moment(self, time: int) -> float:
        """The share of all known interactions that came before a time."""
        return int(self._times.searchsorted(time)) / len(self._times)

    def last_time(self, user: Address) -> int:
        """Of the user's last known interaction; for a user with none, of anyone's."""
        row = self.matrix.users[user]
        last = self.matrix.starts[row + 1] - 1
        return int(self.matrix.times[last] if self.matrix.degrees[row] else self._times[-1])

    def now(self, user: Address) -> float:
        return self.moment(self.last_time(user))

    @cached_property
    def factors(self) -> Floats:
        return item_factors(self.matrix, FACTORS)

    @cached_property
    def ridge(self) -> tuple[Floats, Floats]:
        """The items' factors, and the mean of their squares and products."""
        factors = ridge_factors(self.matrix, RIDGE_FACTORS, RIDGE_STRETCH, RIDGE_PENALTY)
        return factors, factors.T @ factors / len(factors)

    @cached_property
    def topics(self) -> tuple[Floats, Floats]:
        """What each user's items are about, and what each item's users' items are about."""
        items = self._world.derived(_topics, lasting=True)[self.text_rows]
        users = unit(self.matrix.sparse @ items)
        audiences = unit(self.matrix.sparse.T @ users)
        # An item that shows no audience gets the average one.
        return users, np.vstack([audiences, audiences.mean(axis=0)])

    @cached_property
    def usual_rating(self) -> float:
        given = np.concatenate([b.details.rating[b.row] for b in edges_of(self._world).blocks])
        ratings = given[~np.isnan(given)]
        return math.fsum(ratings) / len(ratings) if len(ratings) else 0.0


def _softened(values: Floats, floor: float) -> Floats:
    """A logarithm, on which having none at all is only somewhat worse than having little."""
    logarithms: Floats = np.log(values + floor)
    return logarithms


def _topics(world: World) -> Floats:
    return svd_factors(Texts.of(world).vectors, FACTORS)


class _Question:
    """One user's enquiry. Each method gives a figure for every candidate."""

    def __init__(
        self, asker: Address, candidates: Sequence[Address], world: World, depth: int
    ) -> None:
        index = self._index = world.derived(_Index)
        self._asker, self._world, self._candidates = asker, world, candidates
        self._walks, self._matrix = index.walks, index.matrix
        self._recent: Ints = self._matrix.history(self._matrix.users[asker])[::-1][:depth]
        # In an evaluation, an item with no known user is there only as someone's held-out target.
        # So that no figure can single it out, an item with one user shows no audience either.
        columns = self._matrix.columns_of(candidates)
        counts = np.maximum(self._walks.counts[columns], 1)
        self._columns = np.where(counts > 1, columns, -1)
        self._edges, self._owners = self._walks.audiences(self._columns)
        self._short, self._long = (fading(len(self._recent), keep) for keep in (SHORT, LONG))
        self.popularity: Floats = np.log1p(counts)
        self.obscurity: Floats = counts**-0.5

    def overlap(self) -> Floats:
        reach = self._walks.reach(self._recent, self._short)
        chance = self._over_audience(reach[self._matrix.rows[self._edges]])
        return _softened(chance * len(self._matrix.items), 0.3)

    def kinship(self) -> Floats:
        factors = self._index.factors
        return factors[self._columns] @ (self._short @ factors[self._recent])

    def company(self) -> Floats:
        """How well the history predicts a candidate, against how well it predicts any item."""
        factors, spread = self._index.ridge
        mine = fading(len(self._recent), LONGEST) @ factors[self._recent]
        return np.arcsinh(factors[self._columns] @ mine / math.sqrt(mine @ spread @ mine + 1e-18))

    def follows(self) -> Floats:
        steps = -np.arange(1, FOLLOW_STEPS + 1)
        return _softened(self._near(steps, FOLLOW_FADE, LONGEST), 0.02)

    def beside(self) -> Floats:
        steps = np.arange(1, BESIDE_STEPS + 1)
        return _softened(self._near(np.concatenate([steps, -steps]), BESIDE_FADE, SHORT), 0.01)

    def _near(self, steps: Ints, fade: float, keep: float) -> Floats:
        """How much of the user's history others have these many steps from a candidate."""
        matrix, recent = self._matrix, self._recent
        mine = np.zeros(len(matrix.items))
        mine[recent] = keep ** np.arange(len(recent)) / np.sqrt(matrix.counts[recent])
        others, rows = self._edges[:, None] + steps, matrix.rows[self._edges][:, None]
        same_user = (others >= matrix.starts[rows]) & (others < matrix.starts[rows + 1])
        had = mine[matrix.columns.take(others, mode="clip")] * same_user
        return self._over_audience(had @ np.exp(-np.abs(steps) / fade))

    def text(self) -> dict[str, Floats]:
        texts, (users, audiences) = self._index.texts, self._index.topics
        theirs, mine = texts.rows(self._candidates), self._index.text_rows[self._recent]
        cosines = cosines_between(texts.vectors, theirs, mine)
        filed = cosines_between(texts.category_vectors, theirs, mine)
        topics = self._world.derived(_topics, lasting=True)
        return {
            "topic": topics[theirs] @ (self._short @ topics[mine]),
            "categories": filed @ (self._short + self._long) / 2,
            "twin": (cosines * 0.95 ** np.arange(len(self._recent))).max(axis=1, initial=0),
            "audience_taste": audiences[self._columns] @ users[self._matrix.users[self._asker]],
        }

    def time(self) -> dict[str, Floats]:
        """Measured from the user's last known time. The case's own time is never seen."""
        index, last = self._index, self._index.last_time(self._asker)
        near = np.exp(-np.abs(index.moments[self._edges] - index.now(self._asker)) / NEAR_IN_TIME)
        theirs, mine = (np.array([c.year or np.nan for c in cards], float) for cards in self._cards)
        now = 1970 + last / _NANOSECONDS_A_YEAR if last > _REAL_TIMES_BEGIN else np.inf
        alike = np.nan_to_num(np.exp(-np.abs(theirs[:, None] - mine) / 3), nan=0.1)
        return {
            "current": _softened(self._over_audience(near), 0.25),
            "unreleased": (theirs > now).astype(float),
            "era": np.log(alike @ self._short[: len(mine)] + ERA_FLOOR),
            "fresh": np.nan_to_num(np.exp(-np.abs(now - theirs - 1) / FRESH_YEARS)),
        }

    def standing(self) -> dict[str, Floats]:
        mine = np.log1p(self._matrix.counts[self._recent])
        theirs, liked = map(self._above_usual, self._cards)
        return {
            "fame_fit": np.log(
                np.exp(-2 * np.abs(self.popularity[:, None] - mine)) @ self._short + 0.02
            ),
            "rating": theirs,
            "rating_fit": theirs * (liked @ self._short[: len(liked)]),
        }

    @cached_property
    def _cards(self) -> tuple[list[ItemCard], list[ItemCard]]:
        """The candidates', and those of as much of the history as the short horizon weighs."""
        recent = (self._matrix.addresses[column] for column in self._recent[:20])
        card = partial(card_of, self._world)
        return list(map(card, self._candidates)), list(map(card, recent))

    def _above_usual(self, cards: list[ItemCard]) -> Floats:
        usual = self._index.usual_rating
        trusted = (
            c.count / (c.count + RATING_PRIOR) * ((c.rating or usual) - usual) for c in cards
        )
        return np.fromiter(trusted, float)

    def _over_audience(self, values: Floats) -> Floats:
        """A sum over each candidate's users, scaled up where it shows only some of them."""
        sums = sums_by(self._owners, values, len(self._columns))
        scale = self._walks.counts[self._columns] / np.maximum(self._walks.shown[self._columns], 1)
        scaled: Floats = sums * scale
        return scaled
