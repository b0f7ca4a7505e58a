"""Profiles and memories as they stood at a barrier."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Integer, Select, Text, bindparam, column, func, or_, select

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
_AGENTS = select(column("value", Text)).select_from(func.json_each(bindparam("agents", type_=Text)))
# Beside max(), SQLite takes the other columns from the row that has the maximum.
_PROFILES = (
    select(profiles.c.agent, profiles.c.body, func.max(profiles.c.version))
    .where(profiles.c.run == _RUN, profiles.c.agent.in_(_AGENTS), profiles.c.version <= _VERSION)
    .group_by(profiles.c.agent)
)
_HELD = (
    notes.c.run == _RUN,
    notes.c.version <= _VERSION,
    or_(notes.c.evicted.is_(None), notes.c.evicted > _VERSION),
)
_NOTES = select(*NOTE_COLUMNS).where(notes.c.agent.in_(_AGENTS), *_HELD).order_by(notes.c.agent)


class States:
    """`version` counts the barriers that have been passed."""

    def __init__(self, database: Database, run: int, version: int, seed: int) -> None:
        self._database, self._seed = database, seed
        self._given = {"run": run, "version": version}

    def profiles(self, agents: Sequence[Address]) -> dict[Address, Profile | Payload]:
        bodies = {agent: body for agent, body, _ in self._look_up(_PROFILES, agents)}
        return {agent: read_profile(agent, bodies[agent]) for agent in agents if agent in bodies}

    def memories(self, agents: Sequence[Address]) -> dict[Address, tuple[Note, ...]]:
        found = {}
        for agent, rows in groupby(self._look_up(_NOTES, agents), itemgetter(0)):
            held = in_memory_order(map(read_note, rows), self._seed)
            found[Address(agent)] = tuple([each.note for each in held])
        return found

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
        written = select(notes.c.agent).where(notes.c.run == _RUN, is_new).correlate(None)
        agents = select(notes.c.agent).where(notes.c.agent.in_(written), *_HELD)
        agents = agents.group_by(notes.c.agent).having(overfull).correlate(None)
        query = select(*NOTE_COLUMNS).where(notes.c.agent.in_(agents), *_HELD)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(notes.c.agent), self._given)
            yield from (list(map(read_note, own)) for _, own in groupby(rows, itemgetter(0)))

    def _look_up(self, query: Select[Any], agents: Sequence[Address]) -> list[Any]:
        return self._database.look_up(query, {"agents": json.dumps(agents), **self._given})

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
