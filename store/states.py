"""Profiles and memories as they stood at a barrier, read one agent at a time."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Integer, Select, Text, bindparam, func, or_, select

from harp.protocols import Address, ItemProfile, Message, Note, Payload, Profile, UserProfile
from harp.protocols.base import slim
from harp.protocols.effects import NoteVersion, in_memory_order
from harp.store.database import Database
from harp.store.schema import notes, profiles

NOTE_COLUMNS = tuple(
    notes.c[name]
    for name in ("agent", "version", "text", "author", "round", "message", "replaces", "evicted")
)
_RUN, _VERSION = bindparam("run", type_=Integer), bindparam("version", type_=Integer)
_AGENT = bindparam("agent", type_=Text)
_PROFILE = (
    select(profiles.c.body)
    .where(profiles.c.run == _RUN, profiles.c.agent == _AGENT, profiles.c.version <= _VERSION)
    .order_by(profiles.c.version.desc())
)
_HELD = (
    notes.c.run == _RUN,
    notes.c.version <= _VERSION,
    or_(notes.c.evicted.is_(None), notes.c.evicted > _VERSION),
)
_MEMORY = select(*NOTE_COLUMNS).where(notes.c.agent == _AGENT, *_HELD)


class States:
    """`version` counts the barriers that have been passed."""

    def __init__(self, database: Database, run: int, version: int, seed: int) -> None:
        self._database, self._seed = database, seed
        self._given = {"run": run, "version": version}

    def profile(self, agent: Address) -> Profile | Payload | None:
        rows = self._database.look_up(_PROFILE, {"agent": str(agent), **self._given})
        return read_profile(agent, rows[0][0]) if rows else None

    def memory(self, agent: Address) -> tuple[Note, ...]:
        rows = self._database.look_up(_MEMORY, {"agent": str(agent), **self._given})
        return tuple([each.note for each in in_memory_order(map(read_note, rows), self._seed)])

    def changed(self) -> tuple[list[Address], list[Address]]:
        """Those whose profiles, and those whose memories, the last barrier changed."""
        built, written = (
            select(table.c.agent).where(table.c.run == _RUN, table.c.version == _VERSION).distinct()
            for table in (profiles, notes)
        )
        return self._agents(built), self._agents(written)

    def crowded(self, capacity: int) -> Iterator[list[NoteVersion]]:
        """For each agent that may have no room for its newest notes, all that it holds."""
        is_new = notes.c.version == _VERSION
        overfull = or_(func.count() > capacity, func.max(is_new & notes.c.replaces))
        agents = select(notes.c.agent).where(*_HELD).group_by(notes.c.agent)
        agents = agents.having(func.max(is_new), overfull).correlate(None)
        query = select(*NOTE_COLUMNS).where(notes.c.agent.in_(agents), *_HELD)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(notes.c.agent), self._given)
            yield from (list(map(read_note, own)) for _, own in groupby(rows, itemgetter(0)))

    def _agents(self, query: Select[Any]) -> list[Address]:
        with self._database.reading() as connection:
            return list(map(Address, connection.scalars(query, self._given)))


def read_profile(agent: Address, body: str) -> Profile | Payload:
    if agent.is_item or agent.is_user:
        profile: Profile = (ItemProfile if agent.is_item else UserProfile).model_validate_json(body)
        return slim(profile)
    return Payload.read(json.loads(body), "Payload")


def read_note(row: Any) -> NoteVersion:
    """From the `NOTE_COLUMNS`."""
    agent, version, text, author, round, message, replaces, evicted = row
    author = Address(author) if author else Message.split_id(message)[1]
    note = slim(Note(text=text, author=author, round=round, message=message))
    return NoteVersion(Address(agent), version, note, bool(replaces), evicted)
