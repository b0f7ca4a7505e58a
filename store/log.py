"""The reading side of a run: messages, profiles, memories and results."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, func, select

from harp.protocols import (
    Address,
    Artifact,
    Message,
    Payload,
    Profile,
    Result,
)
from harp.protocols.effects import NoteVersion, ProfileVersion
from harp.store.database import Database, among
from harp.store.packing import Packed
from harp.store.schema import artifacts, descriptions, notes, profiles, results, turns
from harp.store.states import NOTE_COLUMNS, States, read_note, read_profile


class Log:
    def __init__(self, database: Database, run: int) -> None:
        self._database = database
        self._run = run

    def messages(self, phase: int, agent: Address) -> list[Message]:
        """One turn; empty if it was not taken, or was left out of a sampled trace."""
        row = next(self._rows(turns, turns.c.phase == phase, turns.c.agent == agent), None)
        if row is None or row.body is None:
            return []
        packed = Packed(phase, agent, row.body)
        described = self._rows(descriptions, among(descriptions.c.agent, packed.speakers))
        versions: dict[Address, list[ProfileVersion]] = {}
        for each in self.profiles([agent, *packed.speakers]):
            versions.setdefault(each.agent, []).append(each)

        def profile(owner: Address, version: int) -> Profile | Payload | None:
            known = [each.profile for each in versions.get(owner, ()) if each.version <= version]
            return known[-1] if known else None

        bodies = {(row.agent, row.digest): row.body for row in described}
        cited = self._notes(
            among(notes.c.agent, packed.speakers), among(notes.c.message, packed.cited(bodies))
        )
        return packed.expand(bodies, {each.note.message: each.note for each in cited}, profile)

    def has_answered(self, agent: Address) -> bool:
        """Whether it described itself to someone, in a turn whose messages were kept."""
        return any(self._rows(descriptions, descriptions.c.agent == agent))

    def agents(self, phase: int, *, traced: bool = False) -> list[Address]:
        """Those whose turn in a phase is staged; or of those, the ones whose messages were kept."""
        query = select(turns.c.agent).where(turns.c.run == self._run, turns.c.phase == phase)
        query = query.where(turns.c.body.is_not(None)) if traced else query
        with self._database.reading() as connection:
            return [Address(agent) for agent in connection.scalars(query)]

    def turn_count(self, phase: int) -> int:
        query = select(func.count()).where(turns.c.run == self._run, turns.c.phase == phase)
        with self._database.reading() as connection:
            return connection.scalar(query) or 0

    def tallies(self) -> Iterator[tuple[int, dict[str, float]]]:
        """What each turn counted, with its phase."""
        query = select(turns.c.phase, turns.c.tally)
        with self._database.reading() as connection:
            for row in connection.execute(
                query.where(turns.c.run == self._run, turns.c.tally.is_not(None))
            ):
                yield row.phase, row.tally

    def profiles(self, agents: Iterable[Address]) -> list[ProfileVersion]:
        """Every version of these agents' profiles, each agent's oldest first."""
        return self._profiles(among(profiles.c.agent, agents))

    def states(self, version: int, seed: int) -> States:
        return States(self._database, self._run, version, seed)

    def notes(self, agent: Address) -> list[NoteVersion]:
        """Every note that an agent was ever sent, oldest first."""
        return sorted(self._notes(notes.c.agent == agent), key=lambda each: each.version)

    def notes_of_version(self, version: int) -> list[NoteVersion]:
        return self._notes(notes.c.version == version)

    def results(
        self, *, final: bool | None = None, round: int | None = None, user: str | None = None
    ) -> Iterator[Result]:
        """In order of user and round."""
        wanted = {"final": final, "round": round, "user": user}
        conditions = [
            results.c[name] == value for name, value in wanted.items() if value is not None
        ]
        for row in self._rows(results, *conditions):
            yield from Result.model_validate_json(zlib.decompress(row.body)).cases()

    def artifact(self, version: int) -> Artifact | None:
        row = next(self._rows(artifacts, artifacts.c.version == version), None)
        return Artifact(row.summary, row.data) if row else None

    def artifact_summaries(self) -> dict[int, dict[str, Any]]:
        query = select(artifacts.c.version, artifacts.c.summary).where(artifacts.c.run == self._run)
        with self._database.reading() as connection:
            return {row.version: row.summary for row in connection.execute(query)}

    def _rows(self, table: Table, *conditions: ColumnElement[bool]) -> Iterator[Row[Any]]:
        query = select(table).where(table.c.run == self._run, *conditions)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(*table.primary_key)).all()
        return iter(rows)

    def _profiles(self, condition: ColumnElement[bool]) -> list[ProfileVersion]:
        rows = ((Address(row.agent), row) for row in self._rows(profiles, condition))
        return [ProfileVersion(a, r.version, r.message, read_profile(a, r.body)) for a, r in rows]

    def _notes(self, *conditions: ColumnElement[bool]) -> list[NoteVersion]:
        query = select(*NOTE_COLUMNS).where(notes.c.run == self._run, *conditions)
        with self._database.reading() as connection:
            return list(map(read_note, connection.execute(query.order_by(*notes.primary_key))))
