"""What the environment records of a case. Agents never see it."""

from harp.protocols.base import Frozen


class Result(Frozen):
    """Ids are the dataset's own."""

    user: str
    round: int
    final: bool
    """A test case, as opposed to a warm-up case."""
    target: str
    candidates: tuple[str, ...]
    """In the shuffled order in which they were shown."""
    counts: tuple[int, ...]
    """How many users each candidate was known to have."""
    ranking: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()
    """In the order of `ranking`."""
    failure: str = ""
    history: tuple[str, ...] = ()
    """The items known when a test case was ranked, oldest first."""
    instruction: str = ""

    @property
    def rank(self) -> int | None:
        """The target's place, from 1; `None` if the case failed."""
        return self.ranking.index(self.target) + 1 if self.ranking else None

    @property
    def random_rank(self) -> int:
        """The target's place if the shuffled order is left alone."""
        return self.candidates.index(self.target) + 1

    @property
    def popularity_rank(self) -> int:
        order = sorted(range(len(self.candidates)), key=lambda at: -self.counts[at])
        return order.index(self.random_rank - 1) + 1
