"""The `data.*` settings. Nothing heavy is imported here."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from harp.protocols import Frozen

Format = Literal[
    "auto", "tables", "movielens", "amazon", "yelp", "recbole", "instructrec", "lists", "mind"
]


def listed(given: object) -> Sequence[object]:
    """One value, or several with commas between them, where a list is expected."""
    if isinstance(given, str):
        return [part for each in given.strip("[]").split(",") if (part := each.strip(" '\""))]
    return given if isinstance(given, list | tuple) else [given]


def _words(given: object) -> list[object]:
    """`--set` reads `false` as a truth value, and here it is a cell's text."""
    return [str(each).lower() if isinstance(each, bool) else each for each in listed(given)]


class Columns(Frozen):
    """The column that plays each part: its name, or its position counted from 1."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    user: str = ""
    item: str = ""
    time: str = ""
    """`none` ignores a time column, and likewise for the other optional parts."""
    sequence: str = ""
    """Orders the rows whose times are equal, such as a position in the session."""
    order: str = ""
    """Rows that share it were chosen together, such as the lines of an invoice."""
    rating: str = ""
    review: str = ""
    label: str = ""
    """Whether a row was chosen, or only shown."""
    event: str = ""
    """The kind of event. `data.positive` says which kinds are choices."""
    quantity: str = ""
    """A row with 0 or less is a return."""
    price: str = ""
    """Of one unit, in the log or in the table of items."""
    total: str = ""
    """What was paid for a whole line, where the log has no price of a unit."""
    impression: str = ""
    """Rows that share it were shown together."""
    position: str = ""
    """An item's place among those that were shown together."""
    split: str = ""
    item_id: str = ""
    """The item table's id, where it is not named as in the interactions."""
    title: str = ""
    description: str = ""
    categories: str = ""
    seller: str = ""
    """Who sells an item, such as its brand."""
    instruction: str = ""
    persona: str = ""
    source: str = ""
    """The user whom a link starts from."""
    target: str = ""
    weight: str = ""


class Files(Frozen):
    """The file or sheet that holds each table: a name in the dataset's folder, or a path."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    interactions: str = ""
    items: str = ""
    users: str = ""
    """A table of instructions, personas, or columns to compare by."""
    valid: str = ""
    test: str = ""
    """With this, `interactions` is the training table."""
    candidates: str = ""
    """The lists to rank."""
    links: str = ""
    """Edges between users."""
    truth: str = ""
    """What users thought of items that were shown to them at random, or of all items."""


class Synthetic(Frozen):
    """The population that the data `synthetic` is."""

    users: int = Field(default=300, ge=4, le=1_000_000)
    items: int = Field(default=600, ge=30, le=200_000)
    topics: int = Field(default=12, ge=2, le=1000)
    history: int = Field(default=20, ge=4, le=1000)
    """Items for each user."""
    skew: float = Field(default=0.8, ge=0, le=5)
    """The exponent of the Zipf law by which items get seen, whatever their worth."""
    friends: int = Field(default=4, ge=0, le=200)
    """Links from each user."""
    misleading: float = Field(default=0, ge=0, le=1)
    """The share of a user's items that it has in common with a circle of other tastes."""
    sellers: int = Field(default=30, ge=1, le=200_000)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.items < max(2 * self.history, self.topics):
            raise ValueError("give at least as many items as topics, and twice the history")
        if self.users * self.items > 2e9 or self.users * (self.history + self.friends) > 3e7:
            raise ValueError(
                "users times items is limited to 2 billion, and all their items and friends to "
                "30 million"
            )
        return self


class DataSettings(Frozen):
    """How a dataset is read and prepared."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    format: Format = "auto"
    files: Files = Files()
    columns: Columns = Columns()
    synthetic: Synthetic = Synthetic()
    separator: str = ""
    """Found from the file if empty. `tab` is a tab."""
    encoding: str = ""
    """Found from the file if empty: UTF-8, UTF-16, UTF-32 or Windows-1252."""
    date_order: Literal["auto", "day-first", "month-first"] = "auto"
    time_unit: Literal["auto", "s", "ms", "us", "ns", "days"] = "auto"
    """What a time given as a number counts. `days` is a spreadsheet's serial date."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark of prices and quantities, for a column in which no cell settles it."""
    repeats: bool = False
    """Whether choosing an item again is an interaction too. It also has prices read."""
    row_order: Literal["auto", "time", "none"] = "auto"
    """What the order of the rows means in a log with no times. With `none`, the seed draws one."""
    hold_out: Literal["auto", "item", "basket"] = "auto"
    """`basket` also holds out what shares a target's order or moment. `auto` does so except in
    a published format."""
    anonymous: Annotated[tuple[str, ...], BeforeValidator(listed)] | None = None
    """User ids that stand for nobody, such as `guest`. Found from the ids if not given."""
    rating_scale: PositiveFloat | None = None
    """The best possible rating. Found from the ratings if not given."""
    rating_floor: float | None = None
    """The worst possible rating, where that is below 0."""
    unrated: Annotated[tuple[float, ...], BeforeValidator(listed)] = ()
    """Codes in the rating column that mean no rating."""
    positive: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    """The labels or kinds of event that are choices. Every other row is an exposure."""
    directed: bool = True
    """If false, each link also holds in the other direction."""
    test_from: str = ""
    """A date. Everything from then on is a test item, and is known to nobody."""
    merge_valid: bool = False
    """Counts validation rows as training rows. Otherwise only the dev split uses them."""

    exclude_items: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    """The ids of items to leave out, such as postage and fees."""
    min_rating: float | None = Field(default=None, ge=0, le=5)
    """Leaves out interactions rated below this, out of 5."""
    k_core: int = Field(default=0, ge=0)
    """Leaves out users and items with fewer interactions, until none is left to leave out."""
    keep_users: str = ""
    """A file of user ids. Everyone else leaves the data, and the graph."""
    sample_users: PositiveInt | None = None
    """Keeps a seeded sample of this many users. Everyone else leaves the data, and the graph."""
    make_instructions: Literal["off", "item", "review"] = "off"
    """Writes each user's instruction from the held-out item, or from its review."""

    cache: str = ""
    """The folder for downloads. The user's cache folder if empty."""
    mirror: str = ""
    """A URL under which to find a known dataset's files, in place of its publisher's."""

    @field_validator("test_from", mode="before")
    @classmethod
    def _spelled(cls, given: object) -> object:
        return given.isoformat() if isinstance(given, date) else given
