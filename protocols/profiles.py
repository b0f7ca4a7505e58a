"""How users and items describe themselves, on four aligned channels."""

from enum import StrEnum
from operator import not_
from typing import Literal, get_args

from pydantic import Field

from harp.protocols.base import Frozen

Channel = Literal["preference", "quality", "context", "audience"]
CHANNELS: tuple[Channel, ...] = get_args(Channel)


class Quality(StrEnum):
    """An item's standing, or the least that a user accepts. Listed from low to high."""

    INCONSISTENT = "inconsistent"
    AVERAGE = "average"
    HIGH = "high"

    @classmethod
    def of_bar(cls, stars: float) -> "Quality":
        """The level that a user who expects this many stars out of 5 asks for."""
        return cls.HIGH if stars >= 4 else cls.AVERAGE if stars >= 3 else cls.INCONSISTENT


class ItemProfile(Frozen):
    serves: tuple[str, ...] = ()
    quality_signal: Quality | None = None
    context: tuple[str, ...] = ()
    audience: tuple[str, ...] = ()
    city: str = ""
    """Where the user names a city too, this decides the context channel."""
    sources: dict[str, str] = Field(default_factory=dict)
    """For each phrase, the field or lexicon entry that gave it."""


class UserProfile(Frozen):
    primary_interests: tuple[str, ...] = ()
    secondary_interests: tuple[str, ...] = ()
    unlikely_interests: tuple[str, ...] = ()
    quality_bar: Quality | None = None
    behavior_pattern: tuple[str, ...] = ()
    city_preference: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    """Settings, occasions or periods."""
    summary: str = ""
    rules: tuple[str, ...] = ()
    """Instructions to whoever ranks for this user."""
    asked_for: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """What its person has asked for in conversations, latest first. Reflection keeps it."""

    @property
    def interests(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(self.primary_interests + self.secondary_interests + self.asked_for)
        )


Profile = UserProfile | ItemProfile
