"""The tables. A change here needs a migration and a new `FORMAT_VERSION`."""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

FORMAT_VERSION = 7
APPLICATION_ID = int.from_bytes(b"HARP")

metadata = MetaData()


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _owner(name: str, table: str) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=True)


datasets = Table(
    "datasets",
    metadata,
    _key("id", Integer),
    Column("digest", Text, nullable=False, unique=True),
)

dataset_parts = Table(
    "dataset_parts",
    metadata,
    _owner("dataset", "datasets"),
    _key("name", Text),
    _key("chunk", Integer),
    _required("body", LargeBinary),
)

# Beside the parts, so that a trace can name its items without reading the dataset.
titles = Table(
    "titles",
    metadata,
    _owner("dataset", "datasets"),
    _key("item", Text),
    _required("title", Text),
    sqlite_with_rowid=False,
)

runs = Table(
    "runs",
    metadata,
    _key("id", Integer),
    Column("name", Text, nullable=False, unique=True),
    Column("dataset", Integer, ForeignKey("datasets.id"), nullable=False),
    _required("status", Text),
    _required("cause", Text),
    _required("created", Float),
    _required("seconds", Float),
    _required("settings", JSON),
    _required("facts", JSON),
    _required("phases", JSON),
    _required("phases_done", Integer),
    Column("summary", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

# Runs that differ in their seeds alone. `code` has the hashes of HARP's and the user's.
groups = Table(
    "groups",
    metadata,
    _key("id", Integer),
    Column("name", Text, nullable=False, unique=True),
    _required("study", Text),
    _required("budget", JSON),
    _required("code", JSON),
)

# All that a group needs to begin a member is kept, so that it can be resumed before each has a run.
members = Table(
    "members",
    metadata,
    _owner("group", "groups"),
    _key("repeat", Text),
    Column("run", Integer, ForeignKey("runs.id", ondelete="CASCADE")),
    Column("dataset", Integer, ForeignKey("datasets.id"), nullable=False),
    _required("settings", JSON),
    Column("fork", JSON(none_as_null=True)),
)

checks = Table(
    "checks",
    metadata,
    _key("content", Text),
    _key("user_model", Text),
    _required("result", JSON),
)

turns = Table(
    "turns",
    metadata,
    _owner("run", "runs"),
    _key("phase", Integer),
    _key("agent", Text),
    Column("tally", JSON(none_as_null=True)),
    Column("body", LargeBinary),
)

# Profiles, notes and artifacts are written by phase N as version N + 1, which no turn reads
# until that phase's barrier.
profiles = Table(
    "profiles",
    metadata,
    _owner("run", "runs"),
    _key("agent", Text),
    _key("version", Integer),
    _required("message", Text),
    _required("body", Text),
    Index("profiles_by_version", "run", "version"),
    sqlite_with_rowid=False,
)

notes = Table(
    "notes",
    metadata,
    _owner("run", "runs"),
    _key("agent", Text),
    _key("message", Text),
    _required("version", Integer),
    _required("round", Integer),
    _required("replaces", Boolean),
    _required("text", Text),
    Column("evicted", Integer),
    Column("author", Text),  # where it is not the agent in whose turn the note was written
    Index("notes_by_version", "run", "version"),
    sqlite_with_rowid=False,
)

descriptions = Table(
    "descriptions",
    metadata,
    _owner("run", "runs"),
    _key("agent", Text),
    _key("digest", Text),
    _required("body", LargeBinary),
    sqlite_with_rowid=False,
)

# In whose turns an agent passed on a note, so that following one reads no other turn.
hearings = Table(
    "hearings",
    metadata,
    _owner("run", "runs"),
    _key("phase", Integer),
    _key("agent", Text),
    _key("listener", Text),
    sqlite_with_rowid=False,
)

# One turn, played again without each of its kept neighbours.
replays = Table(
    "replays",
    metadata,
    _owner("run", "runs"),
    _key("user", Text),
    _key("round", Integer),
    _required("body", Text),
)

# Runs that have done some work, by a hash of all that the work depends on.
shortcuts = Table("shortcuts", metadata, _key("key", Text), _owner("run", "runs"))

results = Table(
    "results",
    metadata,
    _owner("run", "runs"),
    _key("user", Text),
    _key("round", Integer),
    _required("final", Boolean),
    _required("body", LargeBinary),
    Index("results_by_round", "run", "round", "user"),
)

# What an agent did to the world in its own turn. It is kept where the turn's messages are not.
deeds = Table(
    "deeds",
    metadata,
    _owner("run", "runs"),
    _key("phase", Integer),
    _key("agent", Text),
    _required("body", Text),
)

# What happened in a turn, or before or after a phase's turns. `round` is the loop's.
events = Table(
    "events",
    metadata,
    _owner("run", "runs"),
    _key("phase", Integer),
    _key("part", Integer),
    _key("agent", Text),
    _required("round", Integer),
    _required("body", Text),
)

artifacts = Table(
    "artifacts",
    metadata,
    _owner("run", "runs"),
    _key("version", Integer),
    _required("summary", JSON),
    _required("data", LargeBinary),
)

calls = Table(
    "calls",
    metadata,
    _key("id", Integer),
    _required("key", Text),
    Column("paid_by", Integer, ForeignKey("runs.id", ondelete="SET NULL")),
    _required("created", Float),
    _required("operation", Text),
    _required("model", Text),
    _required("fault", Text),
    _required("prompt_tokens", Integer),
    _required("completion_tokens", Integer),
    Column("cost", Float),
    _required("seconds", Float),
    _required("retries", Integer),
    _required("prompt", LargeBinary),
    _required("reply", LargeBinary),
    Column("cached_tokens", Integer, nullable=False, server_default="0"),
    Column("thinking_tokens", Integer, nullable=False, server_default="0"),
    Column("presumed", Boolean, nullable=False, server_default="0"),
    Index("calls_by_key", "key"),
    Index("calls_by_payer", "paid_by"),
    sqlite_autoincrement=True,
)

# The sole right to pay for a call. It lasts while its holder's lock is held.
claims = Table(
    "claims",
    metadata,
    _key("key", Text),
    _required("holder", Integer),
    sqlite_with_rowid=False,
)

# The most that a request could cost, written before it is sent. It stays if no reply comes.
reserves = Table(
    "reserves",
    metadata,
    _key("id", Integer),
    Column("run", Integer, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    _required("prompt_tokens", Integer),
    _required("completion_tokens", Integer),
    Column("cost", Float),
)

# What the runs that this one retries had spent of its budget.
carried = Table(
    "carried",
    metadata,
    _owner("run", "runs"),
    _required("tokens", Integer),
    Column("cost", Float),
)

# The calls that a run took from the cache.
call_uses = Table(
    "call_uses",
    metadata,
    _owner("run", "runs"),
    _key("call", Integer),
    sqlite_with_rowid=False,
)

# In format 1, the limit on a reply was part of a call's key. These are the values that it had.
keyed_limits = Table("keyed_limits", metadata, _key("tokens", Integer))
