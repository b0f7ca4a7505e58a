"""The one shape that every format is read into."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import pandas as pd
from pydantic import Field, TypeAdapter

from harp.protocols import Frozen, Item

COLUMNS = ("user", "item", "time", "rating", "review")
ROWS_AT_ONCE = 20_000
"""For work that copies the rows, so that it takes little memory."""


class User(Frozen):
    """What a dataset says of a user, besides the interactions."""

    instruction: str = ""
    persona: str = ""
    candidates: tuple[str, ...] = ()
    """The test case's candidates, where the dataset ships them."""


class About(Frozen):
    """Where a dataset came from and how it was understood."""

    name: str
    format: str = "tables"
    domain: str = "catalogue"
    """The domain that suits it, unless a setting names another."""
    benchmark: str = ""
    """`books`, `goodreads`, `movietv` or `yelp`, for the paper's own sets."""
    timed: bool = True
    """False where the file's order stands in for the time."""
    instructions_from: str = ""
    """What the instructions were made from, if the dataset did not come with them."""
    skipped: dict[str, int] = Field(default_factory=dict)
    """Rows that were left out, counted by cause."""
    first_skipped: dict[str, str] = Field(default_factory=dict)
    """By cause, the file and line of the first such row."""
    files: dict[str, str] = Field(default_factory=dict)
    """The file that each table came from."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The column that played each part."""
    licence: str = ""
    """The publisher's terms, for a dataset that was asked for by name."""
    notes: tuple[str, ...] = ()


_ITEMS = TypeAdapter(list[Item])
_USERS = TypeAdapter(dict[str, User])


@dataclass(frozen=True, eq=False)
class Dataset:
    about: About
    interactions: pd.DataFrame
    """A row for each distinct pair, in any order: `user`, `item` and `review` as text (never
    missing), `time` as int64 nanoseconds, `rating` as a float out of 5 or NaN."""
    items: Mapping[str, Item] = field(default_factory=dict)
    """Every listed item. An item that has interactions need not be listed."""
    users: Mapping[str, User] = field(default_factory=dict)
    removed_users: Mapping[str, str] = field(default_factory=dict)
    """Why preparation removed each user that it did. It is not stored."""

    @cached_property
    def digest(self) -> str:
        """A hash of the content, under which a store keeps one copy."""
        digest, table = hashlib.sha256(), self.interactions[list(COLUMNS)]
        for start in range(0, len(table), ROWS_AT_ONCE):
            rows = pd.util.hash_pandas_object(table.iloc[start : start + ROWS_AT_ONCE], index=False)
            digest.update(rows.to_numpy().tobytes())
        for part in self._json_parts().values():
            digest.update(part)
        return digest.hexdigest()

    def to_parts(self) -> dict[str, bytes]:
        table = self.interactions[list(COLUMNS)].to_parquet(index=False, compression="zstd")
        return {"interactions.parquet": table, **self._json_parts()}

    @classmethod
    def from_parts(cls, parts: Mapping[str, bytes]) -> Self:
        return cls(
            About.model_validate_json(parts["about.json"]),
            pd.read_parquet(io.BytesIO(parts["interactions.parquet"])),
            {item.id: item for item in _ITEMS.validate_json(parts["items.json"])},
            _USERS.validate_json(parts["users.json"]),
        )

    def _json_parts(self) -> dict[str, bytes]:
        return {
            "about.json": self.about.model_dump_json().encode(),
            "items.json": _ITEMS.dump_json(list(self.items.values()), exclude_defaults=True),
            "users.json": _USERS.dump_json(dict(self.users), exclude_defaults=True),
        }
