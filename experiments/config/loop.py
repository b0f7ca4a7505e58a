"""The `loop.*` settings. Nothing heavy is imported here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from harp.experiments.config.data import listed
from harp.experiments.config.own_code.held import hold
from harp.experiments.config.recommender import is_code, is_preset, source_of
from harp.experiments.config.registry import anchored
from harp.protocols import Frozen, Item, Unit, UserProfile
from harp.protocols.stages import SLOTS

USUAL_PICKINESS = 0.99
USUAL_PRICE_RESPONSE = 2.0
CHANGEABLE = (
    *("loop.user", "loop.pickiness", "loop.position_bias", "loop.drift", "loop.boredom"),
    *("loop.patience", "loop.remembers", "loop.hide_passed", "loop.reflect_every"),
    *("loop.refit_every", "loop.price_response", "environment"),
)
"""Those that an intervention can set."""


class Intervention(Frozen):
    """A change that is made just before a round."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    round: PositiveInt
    set: dict[str, JsonValue] = Field(default_factory=dict)
    """A preset, or settings of stages, agents or behaviours, as in `--set`."""
    add_items: tuple[Item, ...] = ()
    edit_items: tuple[dict[str, JsonValue], ...] = ()
    """Each has an item's `id`, and the fields of its listing that change."""
    withdraw_items: tuple[str, ...] = ()
    restore_items: tuple[str, ...] = ()
    add_users: NonNegativeInt | tuple[str, ...] = 0
    """How many people arrive with no history, or their ids."""
    user: str = ""
    profile: UserProfile | None = None
    """Fields to overwrite in that user's profile."""
    lasts: bool = True
    """Whether those fields are put back before each later round, whatever reflection did."""

    @field_validator("edit_items")
    @classmethod
    def _of_listings(cls, edits: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        if not all("id" in edit and len(edit) > 1 for edit in edits):
            raise ValueError('give an id and what changes, as in { id = "7", title = "Dawn" }')
        items = (Item.model_validate(edit | {"id": str(edit["id"])}) for edit in edits)
        return tuple(item.model_dump(mode="json", exclude_unset=True) for item in items)

    @property
    def changes_world(self) -> bool:
        """Whether it does anything but `set`."""
        of_items = self.add_items or self.edit_items or self.withdraw_items or self.restore_items
        return bool(of_items or self.add_users or self.user)

    @field_validator("set")
    @classmethod
    def _anchored(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {
                key: source_of(value) if key == "recommender" else cls._anchored(value)
                for key, value in given.items()
            }
        if isinstance(given, str) and given.endswith(".toml"):
            return str(Path(given).expanduser().resolve())
        return anchored(given) if isinstance(given, str) else given

    def own_code(self) -> Iterator[str]:
        """The classes and functions that `set` names."""
        values = list(self.set.items())
        for key, value in values:
            if isinstance(value, dict):
                values += value.items()
            elif isinstance(value, str) and is_code(value) and (".py:" in value or _names(key)):
                yield value

    @model_validator(mode="after")
    def _user_with_profile(self) -> Self:
        if bool(self.user) != (self.profile is not None):
            raise ValueError("give `user` and `profile` together")
        return self


def _names(key: str) -> bool:
    """Whether a setting's value is the name of some code."""
    is_slot = key in (*SLOTS, "loop.user", "environment") or (
        key.startswith("agents.") and key.count(".") == 1
    )
    return is_slot or key.rpartition(".")[2] in ("use", "function", "scores", "recommender")


def _functions(given: object) -> tuple[str, ...]:
    names = (hold(each) if callable(each) else anchored(str(each)) for each in listed(given))
    return tuple(dict.fromkeys(names))


def _ids(given: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, listed(given))))


def _method(given: object) -> object:
    if given is None or isinstance(given, dict):
        return given
    return Intervention._anchored(given) if is_preset(given) else source_of(given)


class LoopSettings(Frozen):
    rounds: int = Field(default=0, ge=0, le=10_000)
    """With any, the closed loop takes the place of the test."""
    slate: PositiveInt = 5
    user: dict[str, JsonValue] = Field(default_factory=lambda: dict[str, JsonValue](use="fitted"))
    """The user model."""
    pickiness: float | None = Field(default=None, gt=0, lt=1)
    """Skipping a slate appeals to a user as much as an item at this quantile of its taste. By
    default it is 0.99, and is moved to give the acceptance of any impressions in the log."""
    acceptance: float | None = Field(default=None, gt=0, lt=1)
    """A measured share of slates from which something is taken, to which skipping is fitted."""
    acceptance_of: Annotated[str | dict[str, JsonValue] | None, BeforeValidator(_method)] = None
    """The preset or recommender that has that acceptance. By default, the run's first method."""
    acceptance_slate: PositiveInt | None = None
    """The size of the slates that have that acceptance. By default, the run's first `slate`."""
    position_bias: Unit | None = None
    """The chance that a user stops reading after each item. By default it is learnt from the
    positions in the log's impressions, and is otherwise 0."""
    price_response: float | None = Field(default=None, ge=0, le=100)
    """What an item loses in log-odds if its price doubles. By default it is learnt from the
    prices in the log's impressions, and is otherwise 2."""
    drift: Unit = 0.0
    """How far taste moves towards each item that is taken."""
    boredom: Unit = 0.0
    """How much an item loses by being like those taken lately."""
    patience: NonNegativeInt = 0
    """The bad slates in a row after which a user leaves. 0 is never."""
    remembers: bool = True
    """Whether a user who is shown an item again feels about it as it did the first time."""
    hide_passed: int = Field(default=0, ge=0, le=50)
    """How many of the items that a user last passed over are kept from any retriever's results."""
    refit_every: NonNegativeInt = 0
    """Rounds between two fittings, in a method that fits. 0 is never."""
    measures: Annotated[tuple[str, ...], BeforeValidator(_functions)] = ()
    """Your own functions of a `Round`, or of its slates and the world."""
    watch: Annotated[tuple[str, ...], BeforeValidator(_ids)] = ()
    """Ids of items, for the shares of people's visits in which one is shown, and taken."""
    watch_words: str = ""
    """A phrase, for how many visits' agents hear it, and how many memories hold it."""
    reflect_every: NonNegativeInt = 1
    """Rounds between two reflections, in a method that reflects. 0 is never."""
    interventions: tuple[Intervention, ...] = ()

    def own_code(self) -> Iterator[str]:
        """The classes and functions that its interventions and `acceptance_of` name."""
        method = self.acceptance_of
        given: dict[str, Any] = method if isinstance(method, dict) else {"recommender": method}
        measured = Intervention.model_construct(round=1, set=given)
        for each in (*self.interventions, measured):
            yield from each.own_code()

    @model_validator(mode="after")
    def _within_the_run(self) -> Self:
        if any(each.round > self.rounds for each in self.interventions):
            raise ValueError(f"an intervention comes after the last round, {self.rounds}")
        return self
