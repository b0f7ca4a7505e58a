"""The one shape that every format is read into."""

import hashlib
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import pandas as pd
from pydantic import Field, TypeAdapter

from harp.protocols import Frozen, InputError, Item
from harp.protocols.base import slim
from harp.protocols.errors import unknown

COLUMNS = ("user", "item", "time", "rating", "review")
OF_A_SALE = ("order", "quantity", "price")
REMOVED_PART, USER_COLUMNS_PART = "removed.json", "user_columns.parquet"
REPEATED, PRICES_UNREAD = "repeats a user and item", "are read with --set data.repeats=true"
"""A cause of skipping and the end of a note, which mark what `data.repeats` would have kept."""
UNLABELLED = "a blank label"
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
    """False where the rows have at most an order."""
    unordered: bool = False
    """True where they have none, so that all times are equal and the seed draws an order."""
    baskets: bool = False
    """Whether a user's rows of one time are held out together. One order's rows share a time."""
    repeats: bool = False
    """Whether a user and an item may have several rows."""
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
    warnings: tuple[str, ...] = ()
    """Those of the notes that may mean that the data was misread."""
    unused: tuple[str, ...] = ()
    """Columns that play no part."""
    test_from: int | None = None
    """The time of the split, where it is one date for everyone."""

    def remarks(self) -> tuple[str, ...]:
        """All that a result should be read with."""
        skipped = "; ".join(f"{cause}: {count:,}" for cause, count in self.skipped.items())
        return (*self.notes, f"Rows left out ({skipped}).") if skipped else self.notes


_ITEMS = TypeAdapter(list[Item])
_USERS = TypeAdapter(dict[str, User])
_CAUSES = TypeAdapter(dict[str, str])
_OPTIONAL_TABLES = ("links", "exposures", "candidates", "truth", "judged", "impressions")
_DECIDING_FACTS = {"domain", "timed", "unordered", "baskets", "test_from", "repeats"}
_LATER_FACTS = ("warnings", "unused", "test_from", "unordered", "baskets", "repeats")


@dataclass(frozen=True, eq=False)
class Dataset:
    about: About
    interactions: pd.DataFrame
    """A row for each distinct pair, in any order: `user`, `item` and `review` as text (never
    missing), `time` as int64 nanoseconds, `rating` as a float out of 5 or NaN. Where the data has
    its own split, `split` is `train`, `valid` or `test`.

    With repeats there is a row for each item of each order, with its `quantity`, and `order` is a
    number. Where prices were read, `price` is that of one unit, or NaN."""
    items: Mapping[str, Item] = field(default_factory=dict)
    """Every listed item. An item that has interactions need not be listed."""
    users: Mapping[str, User] = field(default_factory=dict)
    removed_users: Mapping[str, str] = field(default_factory=dict)
    """Why preparation removed each user that it did."""
    links: pd.DataFrame | None = None
    """Edges between users: `source` and `target` as text, and `weight`."""
    exposures: pd.DataFrame | None = None
    """What was shown and not chosen: `user`, `item` and `time`, and `held_out` if the data's own
    split holds some out."""
    candidates: pd.DataFrame | None = None
    """A row for each item of a list: `user`, `list` (a number), `item` and `chosen`. A list with
    nothing chosen serves any test item that it holds."""
    truth: pd.DataFrame | None = None
    """In made-up data, each `agent`'s factors. A user's times an item's is the true utility."""
    judged: pd.DataFrame | None = None
    """The truth, which no agent sees: `user`, `item`, `liked`, and `rating` or NaN."""
    impressions: pd.DataFrame | None = None
    """A row for each item of a slate that was shown: `user`, `item`, `time`, `slate` (a number),
    `chosen`, its `place` from 0 or NaN, and any `price`. It has none that a split holds out."""
    user_columns: pd.DataFrame | None = None
    """`user`, and as text any columns by which a verdict can be divided. They change no result."""

    @cached_property
    def digest(self) -> str:
        """A hash of the whole, under which a store keeps one copy."""
        return self._hashes[0]

    @cached_property
    def content(self) -> str:
        """A hash of all that can change a result, and not of its name or of any note."""
        return self._hashes[1]

    @cached_property
    def log_content(self) -> str:
        """The same, whether or not the log was read with a truth or a date."""
        about, rows = self.about, self.interactions
        if about.test_from is not None:
            about, rows = about.model_copy(update={"test_from": None}), rows.drop(columns="split")
        elif self.judged is None:
            return self.content
        return replace(self, about=about, interactions=rows, judged=None).content

    @cached_property
    def _hashes(self) -> tuple[str, str]:
        whole = hashlib.sha256()
        for table in self._tables().values():
            for start in range(0, len(table), ROWS_AT_ONCE):
                rows = table.iloc[start : start + ROWS_AT_ONCE]
                whole.update(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes())
        content, parts = whole.copy(), self._json_parts()
        if self.user_columns is not None:
            whole.update(self.user_columns.to_csv(index=False).encode())
        for part in parts.values():
            whole.update(part)
        facts = _DECIDING_FACTS if self.about.repeats else _DECIDING_FACTS - {"repeats"}
        deciding = self.about.model_dump_json(include=facts).encode()
        for part in (deciding, parts["items.json"], parts["users.json"]):
            content.update(part)
        return whole.hexdigest(), content.hexdigest()

    def training_exposures(self) -> pd.DataFrame | None:
        """A held-out one is a negative of its case, however early it came."""
        rows = self.exposures
        return rows if rows is None or "held_out" not in rows else rows[~rows["held_out"]]

    def to_parts(self) -> dict[str, bytes]:
        tables = {**self._tables(), "user_columns": self.user_columns}
        return {
            f"{name}.parquet": table.to_parquet(index=False, compression="zstd")
            for name, table in tables.items()
            if table is not None
        } | self._json_parts()

    @classmethod
    def from_parts(cls, parts: Mapping[str, bytes]) -> Self:
        tables = {
            name.removesuffix(".parquet"): pd.read_parquet(io.BytesIO(body))
            for name, body in parts.items()
            if name.endswith(".parquet")
        }
        return cls(
            About.model_validate_json(parts["about.json"]),
            items={item.id: slim(item) for item in _ITEMS.validate_json(parts["items.json"])},
            users=_USERS.validate_json(parts["users.json"]),
            removed_users=_CAUSES.validate_json(parts.get(REMOVED_PART, b"{}")),
            **tables,
        )

    def unknown_user(self, user: str, others: Iterable[str], remedy: str = "") -> InputError:
        """Why an id names nobody."""
        if cause := self.removed_users.get(user):
            return InputError(f"User {user!r} was filtered out of the data: {cause}.")
        return unknown("user", user, others, self.numbering_hint(user) or remedy)

    def numbering_hint(self, user: str) -> str:
        pickled = self.about.files.get("interactions", "").endswith(".pkl")
        hint = "If your ids number the pickle's rows, as MemRec's do, set data.columns.user=row."
        return hint if pickled and user.isdecimal() else ""

    def _tables(self) -> dict[str, pd.DataFrame]:
        columns = [name for name in (*COLUMNS, *OF_A_SALE, "split") if name in self.interactions]
        more = {name: getattr(self, name) for name in _OPTIONAL_TABLES}
        return {"interactions": self.interactions[columns]} | {
            name: table for name, table in more.items() if table is not None
        }

    def _json_parts(self) -> dict[str, bytes]:
        # What is absent leaves no mark, so that a dataset stored earlier keeps its digest.
        bare = About(name="")
        absent = {name for name in _LATER_FACTS if getattr(self.about, name) == getattr(bare, name)}
        removed = dict(self.removed_users)
        return {
            "about.json": self.about.model_dump_json(exclude=absent).encode(),
            "items.json": _ITEMS.dump_json(list(self.items.values()), exclude_defaults=True),
            "users.json": _USERS.dump_json(dict(self.users), exclude_defaults=True),
        } | ({REMOVED_PART: _CAUSES.dump_json(removed)} if removed else {})
