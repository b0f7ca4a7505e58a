"""Every reply that was paid for. The usable ones are the cache, which all runs share."""

import time
from collections.abc import Iterable

from sqlalchemy import ColumnElement, case, delete, func, insert, literal, or_, select

from harp.protocols import Frozen
from harp.protocols.gateway import Cached, Call, Completion, Tokens
from harp.store.claims import Claims
from harp.store.compression import compress, decompress
from harp.store.database import Database, among
from harp.store.schema import call_uses, calls, carried, keyed_limits, reserves, runs

# These run for every call, and building a statement costs more than running it.
_CACHED = (
    "SELECT id, reply, prompt_tokens, completion_tokens, cost FROM calls"
    " WHERE key = ? AND fault = '' ORDER BY id LIMIT 1"
)
_ADD = (
    "INSERT INTO calls (key, operation, model, paid_by, created, cost, fault, seconds, retries,"
    " presumed, prompt, reply, prompt_tokens, completion_tokens, cached_tokens, thinking_tokens)"
    f" VALUES ({', '.join('?' * 16)})"
)
_RESERVE = "INSERT INTO reserves (run, prompt_tokens, completion_tokens, cost) VALUES (?, ?, ?, ?)"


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
    cached_tokens: int = 0
    """Of the prompt, those that the provider had cached."""
    thinking_tokens: int = 0
    """Of the completion, where the server tells."""
    presumed: bool = False
    """Whether the counts are the most that could be billed, since the server gave none."""


class Spending(Frozen):
    calls: int = 0
    usable: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    """In US dollars; `None` where no price is known."""
    presumed_tokens: int = 0
    """Of the tokens, those that may have been billed, and that no server counted."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def cached(self, *keys: str) -> Cached | None:
        """The first usable reply to a call, under any of its keys."""
        for key in keys:
            for id, reply, *counts in self._database.execute(_CACHED, (key,)).rows:
                return Cached(id, decompress(reply).decode(), *counts)
        return None

    def keyed_limits(self) -> list[int]:
        with self._database.reading() as connection:
            return list(connection.scalars(select(keyed_limits.c.tokens)))

    def claims(self) -> Claims:
        return Claims(self._database)

    def reserve(self, run: int, most: Tokens, cost: float | None) -> int:
        """Charges a run the most that a request could cost, until that is known."""
        return self._database.execute(_RESERVE, (run, most.prompt, most.completion, cost)).id

    def cancel(self, reserve: int | None) -> None:
        self._database.execute("DELETE FROM reserves WHERE id = ?", (reserve,))

    def add(
        self,
        run: int | None,
        call: Call,
        completion: Completion,
        cost: float | None,
        reserve: int | None = None,
    ) -> int:
        """In place of its reserve. A usable reply also ends the claim on its call."""
        tokens = completion.tokens
        row = (
            *(call.key, call.operation, call.model, run, time.time(), cost),
            *(completion.fault, completion.seconds, completion.retries, completion.presumed),
            *(_compress(completion.prompt or call.prompt), _compress(completion.text)),
            *(tokens.prompt, tokens.completion, tokens.cached, tokens.thinking),
        )
        with self._database.together():
            added = self._database.execute(_ADD, row).id
            self.cancel(reserve)
            if not completion.fault:
                self._database.execute("DELETE FROM claims WHERE key = ?", (call.key,))
        return added

    def note_uses(self, run: int, used: Iterable[int]) -> None:
        """Records that a run rests on these calls, whoever paid for them."""
        if rows := [{"run": run, "call": call} for call in used]:
            with self._database.writing() as connection:
                connection.execute(insert(call_uses).prefix_with("OR IGNORE"), rows)

    def usable_of(self, run: int) -> set[int]:
        """The usable calls that a run paid for."""
        query = select(calls.c.id).where(calls.c.paid_by == run, calls.c.fault == "")
        with self._database.reading() as connection:
            return set(connection.scalars(query))

    def carry_over(self, source: int, run: int) -> None:
        """Starts a run with what another has spent of its budget, and the calls that it used."""
        spent, (tokens, cost) = self.spending(source), self.carried(source)
        total = {"tokens": tokens + spent.tokens, "cost": _sum(cost, spent.cost)}
        with self._database.writing() as connection:
            connection.execute(insert(carried).values(run=run, **total))
        self.share(source, run)

    def share(self, source: int, run: int) -> None:
        """A run rests on the calls that another used, so pruning keeps them for it."""
        used = select(literal(run), call_uses.c.call).where(call_uses.c.run == source)
        paid = select(literal(run), calls.c.id).where(calls.c.paid_by == source)
        with self._database.writing() as connection:
            connection.execute(insert(call_uses).from_select(["run", "call"], used.union(paid)))

    def carried(self, run: int) -> tuple[int, float | None]:
        with self._database.reading() as connection:
            row = connection.execute(select(carried).where(carried.c.run == run)).first()
        return (row.tokens, row.cost) if row else (0, None)

    def get(self, call: int) -> CallRecord | None:
        """`None` once it has been pruned."""
        query = select(*(calls.c[name] for name in CallRecord.model_fields))
        with self._database.reading() as connection:
            row = connection.execute(query.where(calls.c.id == call)).first()
        if row is None:
            return None
        texts = {name: decompress(getattr(row, name)).decode() for name in ("prompt", "reply")}
        return CallRecord.model_validate(row._asdict() | texts)

    def count(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(calls)) or 0

    def prune(
        self,
        orphans: bool,
        before: float | None,
        model: str | None,
        dry_run: bool,
        in_use: Iterable[int] = (),
    ) -> int:
        """Removes those that meet every condition. An unfinished run keeps all that it rests on.

        An orphan is a call that no run paid for or uses. `in_use` adds to the recorded uses.
        """
        finished = select(runs.c.id).where(runs.c.status == "done", runs.c.summary.is_not(None))
        unpaid, used = calls.c.paid_by.is_(None), select(call_uses.c.call)
        conditions: list[ColumnElement[bool]] = (
            [unpaid, calls.c.id.not_in(used), ~among(calls.c.id, in_use)]
            if orphans
            else [
                or_(unpaid, calls.c.paid_by.in_(finished)),
                calls.c.id.not_in(used.where(call_uses.c.run.not_in(finished))),
            ]
        )
        conditions += [] if before is None else [calls.c.created <= before]
        conditions += [] if model is None else [calls.c.model == model]
        with self._database.writing() as connection:
            if dry_run:
                return connection.scalar(select(func.count(calls.c.id)).where(*conditions)) or 0
            return connection.execute(delete(calls).where(*conditions)).rowcount

    def spending(self, run: int) -> Spending:
        """With the requests that got no reply, and may have been billed."""
        tokens = calls.c.prompt_tokens + calls.c.completion_tokens
        replies = select(
            func.total(calls.c.prompt_tokens),
            func.total(calls.c.completion_tokens),
            func.sum(calls.c.cost),
            func.count(),
            func.count(case((calls.c.fault == "", 1))),
            func.total(case((calls.c.presumed, tokens))),
        ).where(calls.c.paid_by == run)
        unanswered = select(
            func.total(reserves.c.prompt_tokens),
            func.total(reserves.c.completion_tokens),
            func.sum(reserves.c.cost),
        ).where(reserves.c.run == run)
        with self._database.reading() as connection:
            prompt, reply, cost, count, usable, presumed = connection.execute(replies).one()
            more_prompt, more_reply, more_cost = connection.execute(unanswered).one()
        return Spending(
            calls=count,
            usable=usable,
            prompt_tokens=prompt + more_prompt,
            completion_tokens=reply + more_reply,
            cost=_sum(cost, more_cost),
            presumed_tokens=presumed + more_prompt + more_reply,
        )

    def unpriced(self, run: int, usual_model: str) -> dict[str, Tokens]:
        """By model, what a run spent at no known price. A lost request was to the usual one."""
        replies = select(calls.c.model, calls.c.prompt_tokens, calls.c.completion_tokens)
        lost = select(literal(usual_model), reserves.c.prompt_tokens, reserves.c.completion_tokens)
        spent = replies.where(calls.c.paid_by == run, calls.c.cost.is_(None)).union_all(
            lost.where(reserves.c.run == run, reserves.c.cost.is_(None))
        )
        model, prompt, reply = spent.subquery().c
        query = select(model, func.sum(prompt), func.sum(reply)).group_by(model)
        with self._database.reading() as connection:
            return {name: Tokens(*counts) for name, *counts in connection.execute(query)}


def _compress(text: str) -> bytes:
    return compress(text.encode(errors="replace"))


def _sum(*costs: float | None) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None
