"""The slot `loop.user`: how the people in a closed loop choose. No recommender can see it."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from harp.protocols.address import Address
from harp.protocols.payloads import Pitch
from harp.protocols.records import WarmupRecord
from harp.protocols.stages import Stage
from harp.protocols.views import Asker, World

T = TypeVar("T")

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

    @abstractmethod
    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> Sequence[float]:
        """How much each item draws the user, in log-odds."""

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
