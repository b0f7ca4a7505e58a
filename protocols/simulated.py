"""The slot `loop.user`: how the people in a closed loop choose. No recommender can see it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from harp.protocols.address import Address
from harp.protocols.payloads import Pitch
from harp.protocols.records import WarmupRecord
from harp.protocols.stages import Stage
from harp.protocols.views import Asker, World

T = TypeVar("T")
Table = Iterable[Iterable[float]]
"""Rows of numbers, such as a NumPy array."""

USER_SLOT = "loop.user"
LIKED = 4
"""The least rating, out of 5, that is a like."""


class Past(Protocol):
    """What a user model learns from. It is the same whatever the recommender, and never changes."""

    @property
    def world(self) -> World:
        """The real log, less the test items."""

    @property
    def before_warmup(self) -> World:
        """The same, less the warm-up's items too."""

    @property
    def cases(self) -> Sequence[WarmupRecord]:
        """Real choices that `before_warmup` does not hold, each among drawn items."""

    @property
    def exposures(self) -> Mapping[Address, Sequence[Address]]:
        """By user, the items that it was shown and did not choose, where the data says."""

    def derived(self, compute: Callable[["Past"], T]) -> T:
        """`compute(past)`, such as a fitted model, made once."""


@dataclass(frozen=True)
class Visit:
    """One user's look at one slate."""

    past: Past
    user: Address
    round: int
    """Of the loop, from 1."""
    pitches: Sequence[Pitch]
    """Of the items that it sees, in order, as the recommender got them."""
    reasons: Sequence[str]
    """Why each was recommended, or which friend passed it on."""
    taken: Sequence[Address]
    """In earlier rounds, oldest first."""
    persona: str
    pickiness: float
    mind: Asker


class Impression(NamedTuple):
    """What a user makes of an item that it has read about."""

    appeal: float
    """The log-odds of taking it rather than nothing."""
    why: str = ""
    """For the trace."""


class Decision(NamedTuple):
    take: Address | None = None
    """`None` skips the slate."""
    rating: float | None = None
    """Out of 5. The recommender learns it."""
    leave: bool = False
    """Whether this was its last visit."""


class UserModel(Stage):
    """How simulated users choose: by a keyed draw from the softmax over a slate and skipping."""

    def __init_subclass__(cls, **options: Any) -> None:
        """As with `__eq__` and `__hash__`, a new `appeal` does not inherit the old `appeals`."""
        super().__init_subclass__(**options)
        if "appeals" in vars(cls) and "appeal" not in vars(cls):
            raise TypeError(f"{cls.__name__} defines appeals(), so must define appeal() to match.")
        nearest = next(each for each in cls.__mro__ if "appeal" in vars(each))
        if "appeals" not in vars(nearest):
            cls.appeals = UserModel.appeals  # type: ignore[method-assign]

    @abstractmethod
    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> Sequence[float]:
        """How much each item draws the user, in log-odds."""

    def appeals(self, past: Past, users: Sequence[Address], items: Sequence[Address]) -> Table:
        """`appeal` with a row for each user. Define it too where many cost less together."""
        return [self.appeal(past, user, items) for user in users]

    def skipping(self, past: Past, user: Address, pickiness: float) -> float | None:
        """The appeal of taking nothing. By default, that quantile of the items that it lacks."""
        return None

    def liking(self, past: Past, user: Address, items: Sequence[Address]) -> Sequence[float] | None:
        """The chance that it would like each. By default, that of preferring it to nothing."""
        return None

    def rating(self, past: Past, user: Address, items: Sequence[Address]) -> Sequence[float] | None:
        """The rating that it would give each on average, out of 5. By default it gives none."""
        return None

    async def read(self, visit: Visit) -> Sequence[Impression] | None:
        """One for each pitch, in place of `appeal`, for a user who heeds what is said."""
        return None

    def decide(self, visit: Visit, drawn: Decision) -> Decision:
        """The last word. `drawn` is what its taste, behaviours and luck came to."""
        return drawn
