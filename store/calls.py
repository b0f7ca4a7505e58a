"""Every reply that was paid for. The usable ones are the cache, which all runs share."""

import time
import zlib

from sqlalchemy import case, delete, func, or_, select

from harp.protocols import Frozen
from harp.protocols.gateway import Cached, Call, Completion
from harp.store.database import Database
from harp.store.schema import calls, runs

# Both run for every call, and building a statement costs more than running it.
_CACHED = (
    "SELECT id, reply, prompt_tokens, completion_tokens FROM calls"
    " WHERE key = ? AND fault = '' ORDER BY id LIMIT 1"
)
_GIVEN = [name for name in calls.c.keys() if name != "id" and not calls.c[name].server_default]  # noqa: SIM118
_ADD = f"INSERT INTO calls ({', '.join(_GIVEN)}) VALUES (:{', :'.join(_GIVEN)})"


class CallRecord(Frozen):
    id: int
    operation: str
    model: str
    prompt: str
    reply: str
    fault: str
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    seconds: float
    retries: int


class Spending(Frozen):
    calls: int = 0
    usable: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    """In US dollars; `None` where no price is known."""


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def cached(self, key: str) -> Cached | None:
        """The first usable reply to a call."""
        with self._database.reading() as connection:
            row = connection.exec_driver_sql(_CACHED, (key,)).first()
        return Cached(row.id, zlib.decompress(row.reply).decode(), *row[2:]) if row else None

    def add(self, run: int | None, call: Call, completion: Completion, cost: float | None) -> int:
        row = {
            **completion.model_dump(exclude={"text", "prompt"}),
            **call.model_dump(include={"key", "operation", "model"}),
            "paid_by": run,
            "created": time.time(),
            "cost": cost,
            "prompt": zlib.compress((completion.prompt or call.prompt).encode(errors="replace"), 1),
            "reply": zlib.compress(completion.text.encode(errors="replace"), 1),
        }
        with self._database.writing() as connection:
            return connection.exec_driver_sql(_ADD, row).lastrowid

    def get(self, call: int) -> CallRecord | None:
        """`None` once it has been pruned."""
        query = select(*(calls.c[name] for name in CallRecord.model_fields))
        with self._database.reading() as connection:
            row = connection.execute(query.where(calls.c.id == call)).first()
        if row is None:
            return None
        texts = {name: zlib.decompress(getattr(row, name)).decode() for name in ("prompt", "reply")}
        return CallRecord.model_validate(row._asdict() | texts)

    def count(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(calls)) or 0

    def prune(self, orphans: bool, before: float | None, model: str | None, dry_run: bool) -> int:
        """Removes those that meet every condition. An unfinished run's budget needs its own."""
        finished = select(runs.c.id).where(runs.c.status == "done", runs.c.summary.is_not(None))
        orphaned = calls.c.paid_by.is_(None)
        conditions = [orphaned if orphans else or_(orphaned, calls.c.paid_by.in_(finished))]
        conditions += [] if before is None else [calls.c.created <= before]
        conditions += [] if model is None else [calls.c.model == model]
        with self._database.writing() as connection:
            if dry_run:
                return connection.scalar(select(func.count(calls.c.id)).where(*conditions)) or 0
            return connection.execute(delete(calls).where(*conditions)).rowcount

    def spending(self, run: int) -> Spending:
        query = select(
            func.count().label("calls"),
            func.count(case((calls.c.fault == "", 1))).label("usable"),
            func.total(calls.c.prompt_tokens).label("prompt_tokens"),
            func.total(calls.c.completion_tokens).label("completion_tokens"),
            func.sum(calls.c.cost).label("cost"),
        )
        with self._database.reading() as connection:
            row = connection.execute(query.where(calls.c.paid_by == run)).one()
        return Spending.model_validate(row._asdict())
