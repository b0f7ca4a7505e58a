"""What the environment records of a case. Agents never see it."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from pydantic import Field

from harp.protocols.base import Frozen

NO_RANKING = "agents.user: It gave no ranking."


Id = TypeVar("Id", bound=str)


def habits_first(items: Sequence[Id], history: Sequence[Id]) -> list[Id]:
    """Those that the history has most often, then latest. The rest follow, in their order."""
    times, latest = Counter(history), {item: at for at, item in enumerate(history)}
    own = sorted(times.keys() & items, key=lambda item: (-times[item], -latest[item]))
    return own + [item for item in items if item not in times]


class Standing(Frozen):
    """Where a target stands among all the items that its user could be offered."""

    count: int
    random: int
    popularity: int
    bought_before: int | None = None


class Result(Frozen):
    """Ids are the dataset's own."""

    user: str
    round: int
    final: bool
    """A test case, as opposed to a warm-up case."""
    target: str
    """In a closed loop, what the user accepted; empty if nothing."""
    candidates: tuple[str, ...]
    """In the order in which they were shown: shuffled, or as they were retrieved."""
    counts: tuple[int, ...]
    """How many users each candidate was known to have."""
    ranking: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()
    """In the order of `ranking`."""
    failure: str = ""
    history: tuple[str, ...] = ()
    """The items known when a test case was ranked, oldest first, with any repeats."""
    instruction: str = ""
    signals: tuple[dict[str, float], ...] = ()
    """What the ranker went by, in the order of `candidates`."""
    packed_heard: str = ""
    """The offers and their weights, in a warm-up that a stage learns from."""
    standing: Standing | None = None
    """Where the case was the whole catalogue."""
    others: tuple[tuple[str, Standing | None], ...] = ()
    """Further targets of the same ranking, as it is stored. `cases` gives each its own result."""
    measured: dict[str, float] = Field(default_factory=dict)
    """What each of the user's own metrics gave the ranking; in a closed loop, `satisfaction`."""
    rating: float | None = None
    """What a simulated user gave the item that it took."""
    left: bool = False
    """Whether a simulated user left after this slate."""

    def cases(self) -> list["Result"]:
        if not self.others:
            return [self]
        return [
            self.model_copy(update={"target": target, "standing": standing, "others": ()})
            for target, standing in [(self.target, self.standing), *self.others]
        ]

    @property
    def targets(self) -> tuple[str, ...]:
        return self.target, *(target for target, _ in self.others)

    def led_by_best(self) -> "Result":
        """The same, with the best placed of its targets as `target`."""
        if not self.others:
            return self
        cases = sorted(self.cases(), key=lambda each: each.rank or len(self.ranking) + 1)
        others = tuple((each.target, each.standing) for each in cases[1:])
        return cases[0].model_copy(update={"others": others})

    @property
    def rank(self) -> int | None:
        """The target's place, from 1; `None` if the case failed or it was not retrieved."""
        return self.ranking.index(self.target) + 1 if self.target in self.ranking else None

    @property
    def target_count(self) -> int:
        return self.standing.count if self.standing else self.counts[self.random_rank - 1]

    @property
    def random_rank(self) -> int:
        """The target's place if the shuffled order is left alone."""
        return self.standing.random if self.standing else self.candidates.index(self.target) + 1

    @property
    def popularity_rank(self) -> int:
        if self.standing:
            return self.standing.popularity
        # By the counts that cards show, in which none is as one.
        order = sorted(range(len(self.candidates)), key=lambda at: -max(self.counts[at], 1))
        return order.index(self.random_rank - 1) + 1

    @property
    def bought_before_rank(self) -> int:
        """Its place if the user's own items come first, and the others by popularity."""
        if self.standing and self.standing.bought_before:
            return self.standing.bought_before
        counts = dict(zip(self.candidates, self.counts, strict=True))
        by_popularity = sorted(counts, key=lambda item: -max(counts[item], 1))
        return habits_first(by_popularity, self.history).index(self.target) + 1

    @property
    def is_repeat(self) -> bool:
        return self.target in self.history
