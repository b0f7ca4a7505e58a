"""What a warm-up leaves for those who learn from it."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from harp.protocols.address import Address
from harp.protocols.base import Frozen
from harp.protocols.columns import Kept
from harp.protocols.payloads import Facets, Offer, Outcome, Pitch, Weight, Write
from harp.protocols.profiles import UserProfile


@dataclass(frozen=True)
class Lesson:
    """All that a user knows of a warm-up case once its target is revealed."""

    outcome: Outcome
    target: Pitch
    facets: Facets
    kept: Sequence[Kept]


@dataclass(frozen=True)
class Remembered:
    writes: Sequence[Write] = ()
    profile: UserProfile | None = None
    """A new profile for the user, if it should change."""


class Heard(Frozen):
    """An offer, and what the gate made of it."""

    offer: Offer
    weight: Weight
    kept: bool


_HEARD = TypeAdapter(list[Heard])


def pack_heard(heard: Sequence[Heard]) -> str:
    """Compressed, since a population's offers would not fit in memory as objects."""
    return b64encode(zlib.compress(_HEARD.dump_json(list(heard), round_trip=True))).decode()


class WarmupRecord(Frozen):
    """A warm-up case, once its target has been revealed."""

    user: Address
    round: int
    candidates: tuple[Address, ...]
    pick: Address | None
    """What was ranked first; `None` if the case was not ranked."""
    target: Address
    signals: tuple[dict[str, float], ...] = ()
    """For each candidate, what its ranker went by at the time."""
    packed_heard: str = ""

    @property
    def heard(self) -> list[Heard]:
        """Each neighbour's offer and weight. They are kept where some stage is a `Learner`."""
        packed = self.packed_heard
        return _HEARD.validate_json(zlib.decompress(b64decode(packed))) if packed else []
