"""The `loop.*` settings. Nothing heavy is imported here."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from harp.experiments.config.registry import anchored
from harp.protocols import Frozen, Item, UserProfile


class Intervention(Frozen):
    """A change that is made just before a round."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    round: PositiveInt
    set: dict[str, JsonValue] = Field(default_factory=dict)
    """Stages' settings, as in `--set`."""
    add_items: tuple[Item, ...] = ()
    user: str = ""
    profile: UserProfile | None = None
    """Fields to overwrite in that user's profile."""

    @field_validator("set")
    @classmethod
    def _anchored(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: cls._anchored(value) for key, value in given.items()}
        return anchored(given) if isinstance(given, str) else given

    def own_code(self) -> Iterator[str]:
        """What `set` names as `FILE.py:NAME`."""
        values = list(self.set.values())
        for value in values:
            if isinstance(value, dict):
                values += value.values()
            elif isinstance(value, str) and ".py:" in value:
                yield value

    @model_validator(mode="after")
    def _user_with_profile(self) -> Self:
        if bool(self.user) != (self.profile is not None):
            raise ValueError("give `user` and `profile` together")
        return self


class LoopSettings(Frozen):
    rounds: int = Field(default=0, ge=0, le=10_000)
    """With any, the closed loop takes the place of the test."""
    slate: PositiveInt = 5
    pickiness: float = Field(default=0.99, gt=0, lt=1)
    """Skipping a slate appeals to a user as much as an item at this quantile of its taste."""
    reflect_every: NonNegativeInt = 1
    """Rounds between two reflections, in a method that reflects. 0 is never."""
    interventions: tuple[Intervention, ...] = ()

    @model_validator(mode="after")
    def _within_the_run(self) -> Self:
        if any(each.round > self.rounds for each in self.interventions):
            raise ValueError(f"an intervention comes after the last round, {self.rounds}")
        return self
