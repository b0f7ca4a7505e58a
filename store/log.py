"""The reading side of a run: messages, profiles, memories and results."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Row, Select, Table, bindparam, func, select

from harp.protocols import (
    Act,
    Address,
    Artifact,
    Event,
    Message,
    Payload,
    Profile,
    Result,
    SentAct,
)
from harp.protocols.effects import NoteVersion, ProfileVersion
from harp.store.compression import decompress
from harp.store.database import Database, among
from harp.store.events import Part, unpack_events
from harp.store.lines import Line, Values, lines_of
from harp.store.packing import COLUMNS, Batch
from harp.store.schema import (
    artifacts,
    deeds,
    descriptions,
    events,
    hearings,
    notes,
    profiles,
    replays,
    results,
    turns,
)
from harp.store.states import NOTE_COLUMNS, States, read_note, read_profile
from harp.store.unpacking import message_of

MOST_DESCRIPTIONS = 1 << 16


def _body(table: Table, *key: str) -> Select[Any]:
    return select(table.c.body).where(*(table.c[name] == bindparam(name) for name in key))


_TURN = _body(turns, "run", "phase", "agent")
_SAID = _body(descriptions, "run", "agent", "digest")
_RESULT = _body(results, "run", "user", "round")
_BUILT = _body(profiles, "run", "agent", "version")


class Log:
    def __init__(self, database: Database, run: int) -> None:
        self._database = database
        self._run = run
        self._said = lru_cache(MOST_DESCRIPTIONS)(self._read_said)

    def messages(self, phase: int, agent: Address) -> list[Message]:
        """One turn; empty if it was not taken, or was left out of a sampled trace."""
        lines = self.lines(phase, agent)
        answers = [line for line in lines if line.description]
        speakers = {Address(line.sender) for line in answers}
        versions = [each for each in self.profiles(speakers) if each.version <= phase]
        profile_of: dict[str, Profile | Payload] = {each.agent: each.profile for each in versions}
        cited = {id for line in answers for id in line.parents}
        found = self._notes(among(notes.c.agent, speakers), among(notes.c.message, cited))
        note_of = {each.note.message: each.note for each in found}
        return [message_of(line, note_of, profile_of) for line in lines]

    def lines(self, phase: int, agent: str) -> list[Line]:
        """`messages`, as plain rows."""
        given = {"run": self._run, "phase": phase, "agent": str(agent)}
        rows = self._database.look_up(_TURN, given)
        return self._lines(phase, agent, rows[0][0]) if rows and rows[0][0] else []

    def turns(self, phase: int) -> Iterator[tuple[str, list[Line]]]:
        """Every turn of a phase whose messages were kept, with its agent."""
        query = select(turns.c.agent, turns.c.body).where(
            turns.c.run == self._run, turns.c.phase == phase, turns.c.body.is_not(None)
        )
        with self._database.reading() as connection:
            for agent, body in connection.execute(query.order_by(turns.c.agent)):
                yield agent, self._lines(phase, agent, body)

    def hearings(self, agent: str, phases: range) -> list[tuple[int, str]]:
        """The phase and the owner of each turn in which an agent cited a note."""
        rows = self._rows(hearings, among(hearings.c.phase, phases), hearings.c.agent == agent)
        return [(row.phase, row.listener) for row in rows]

    def note(self, agent: str, message: str) -> NoteVersion | None:
        """`None` if the agent refused it."""
        return next(iter(self._notes(notes.c.agent == agent, notes.c.message == message)), None)

    def every_note(self) -> Iterator[NoteVersion]:
        query = select(*NOTE_COLUMNS).where(notes.c.run == self._run).order_by(*notes.primary_key)
        with self._database.reading() as connection:
            yield from map(read_note, connection.execute(query))

    def replay(self, user: str, round: int) -> str | None:
        row = next(self._rows(replays, replays.c.user == user, replays.c.round == round), None)
        return row.body if row else None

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

    def outcomes(self, phase: int, round: int | None) -> set[int]:
        """`Batch.outcomes`, of all that is stored of a phase. `round` is that of its rankings."""
        batch = Batch()
        for table, made in (
            (profiles, profiles.c.version == phase + 1),
            (notes, notes.c.version == phase + 1),
            (deeds, deeds.c.phase == phase),
            (events, (events.c.phase == phase) & (events.c.part == Part.TURN)),
            (results, results.c.round == round),
        ):
            rows = (row._mapping for row in self._rows(table, made))
            names = COLUMNS[table.name]
            getattr(batch, table.name).extend(tuple(row[name] for name in names) for row in rows)
        return batch.outcomes()

    def failing(self, phase: int | None = None) -> set[Address]:
        """Those in whose turns a request got no usable reply, by default in any phase."""
        query = select(turns.c.agent, turns.c.tally).where(turns.c.run == self._run)
        query = query if phase is None else query.where(turns.c.phase == phase)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(turns.c.tally.is_not(None)))
            return {Address(r.agent) for r in rows if any(n.startswith("failed:") for n in r.tally)}

    def profiles(self, agents: Iterable[Address]) -> list[ProfileVersion]:
        """Every version of these agents' profiles, each agent's oldest first."""
        return self._profiles(among(profiles.c.agent, agents))

    def states(self, version: int, seed: int) -> States:
        return States(self._database, self._run, version, seed)

    def notes(self, agent: Address) -> list[NoteVersion]:
        """Every note that an agent was ever sent, oldest first."""
        return sorted(self._notes(notes.c.agent == agent), key=lambda each: each.version)

    def results(
        self, *, final: bool | None = None, round: int | None = None, user: str | None = None
    ) -> Iterator[Result]:
        """One for each target, in order of user and round."""
        for result in self._results(final=final, round=round, user=user):
            yield from result.cases()

    def rankings(self, *, user: str | None = None) -> Iterator[Result]:
        """One for each ranking. Where targets share it, `target` is the best placed."""
        return map(Result.led_by_best, self._results(user=user))

    def result(self, user: str, round: int) -> Result | None:
        rows = self._database.look_up(_RESULT, {"run": self._run, "user": user, "round": round})
        return Result.model_validate_json(decompress(rows[0][0])) if rows else None

    def events(
        self, *, round: int | None = None, agent: str | None = None, phase: int | None = None
    ) -> Iterator[Event]:
        """In order of phase, and a phase's visits in order of user. `round` is the loop's."""
        conditions = []
        if round is not None:
            conditions.append(events.c.round == round)
        if phase is not None:
            conditions.append(events.c.phase == phase)
        if agent is not None:
            conditions.append((events.c.agent == str(agent)) | (events.c.part != Part.TURN))
        found = self._events(*conditions)
        return found if agent is None else (each for each in found if each.agent == agent)

    def turn_events(self, phase: int) -> list[Event]:
        """Those of a phase's turns, from which its barrier's follow."""
        return list(self._events(events.c.phase == phase, events.c.part == Part.TURN))

    def barrier_events(self) -> Iterator[Event]:
        """All that happened outside any turn: acts, interventions, and what was settled."""
        return self._events(events.c.part != Part.TURN)

    def deeds(self, phase: int | None = None) -> list[SentAct]:
        """In order of phase and agent."""
        return [
            SentAct(Address(sender), tuple(map(Address, to)), act)
            for row in self._rows(deeds, *([] if phase is None else [deeds.c.phase == phase]))
            for sender, to, dumped, extends in from_json(row.body)
            if isinstance(act := Payload.read(dumped, extends), Act)
        ]

    def artifact(self, version: int) -> Artifact | None:
        row = next(self._rows(artifacts, artifacts.c.version == version), None)
        return Artifact(row.summary, row.data) if row else None

    def artifact_summaries(self) -> dict[int, dict[str, Any]]:
        query = select(artifacts.c.version, artifacts.c.summary).where(artifacts.c.run == self._run)
        with self._database.reading() as connection:
            return {row.version: row.summary for row in connection.execute(query)}

    def _events(self, *conditions: ColumnElement[bool]) -> Iterator[Event]:
        query = select(events.c.body, events.c.round, events.c.agent)
        query = query.where(events.c.run == self._run, *conditions).order_by(*events.primary_key)
        with self._database.reading() as connection:
            for row in connection.execute(query):
                yield from unpack_events(*row)

    def _lines(self, phase: int, agent: str, body: bytes) -> list[Line]:
        def built() -> dict[str, Any]:
            given = {"run": self._run, "agent": str(agent), "version": phase + 1}
            fields: dict[str, Any] = from_json(self._database.look_up(_BUILT, given)[0][0])
            return fields

        return lines_of(phase, agent, body, self._said, built)

    def _read_said(self, agent: str, digest: str) -> Values:
        given = {"run": self._run, "agent": agent, "digest": digest}
        said: Values = from_json(decompress(self._database.look_up(_SAID, given)[0][0]))
        return said

    def _results(self, **wanted: object) -> Iterator[Result]:
        given = (results.c[name] == value for name, value in wanted.items() if value is not None)
        for row in self._rows(results, *given):
            yield Result.model_validate_json(decompress(row.body))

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
