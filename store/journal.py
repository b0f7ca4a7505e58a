"""The writing side of a run: turns are staged as they end, and published at the barrier."""

from collections.abc import Iterable, Sequence
from functools import cache

from sqlalchemy import bindparam, delete, func, insert, literal, select, update

from harp.protocols import Address, Artifact, Event
from harp.store import schema
from harp.store.database import Database, among
from harp.store.events import Part, pack_events
from harp.store.packing import COLUMNS, Batch
from harp.store.schema import artifacts, notes, profiles, results, runs, turns

CACHE_KIB = 48 << 10
LOG_PAGES = 16_000
# A description may come from several workers, and a turn may build a profile more than once.
_ON_REPEAT = {"descriptions": "OR IGNORE", "profiles": "OR REPLACE"}
_HAS_HEARINGS = func.json_extract(runs.c.facts, "$.has_hearings")


@cache
def _inserting(table: str, columns: tuple[str, ...]) -> str:
    """Plain SQL, since binding a row through SQLAlchemy takes longer than writing it."""
    if table == "hearings":
        return (
            "INSERT INTO hearings (run, phase, listener, agent)"
            " SELECT {run}, ?, ?, value FROM json_each(?)"
        )
    names, marks = ", ".join(f'"{each}"' for each in columns), ", ?" * len(columns)
    return f"INSERT {_ON_REPEAT.get(table, '')} INTO {table} (run, {names}) VALUES ({{run}}{marks})"


class Journal:
    def __init__(self, database: Database, run: int) -> None:
        self._database = database
        self._run = run

    def stage(self, batch: Batch) -> None:
        """Commits whole turns: after a crash, each is either all there or not at all."""
        if not batch.turns:
            return
        with self._database.writing() as connection:
            # Rows land all over their tables, whose pages would be read and copied again and again.
            connection.exec_driver_sql(f"PRAGMA cache_size = -{CACHE_KIB}")
            connection.exec_driver_sql(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")
            # Each turn's hearings would otherwise copy the pages that they touch to a file.
            connection.exec_driver_sql("PRAGMA temp_store = MEMORY")
            for table, columns in COLUMNS.items():
                if rows := getattr(batch, table):
                    statement = _inserting(table, columns)
                    connection.exec_driver_sql(statement.format(run=int(self._run)), rows)

    def publish(
        self,
        phase: int,
        evicted: Iterable[tuple[Address, str]],
        artifact: Artifact | None,
        before: Sequence[Event] = (),
        after: Sequence[Event] = (),
    ) -> None:
        """Passes a phase's barrier, logging which (agent, message) notes overflowed.

        `before` and `after` are what happened outside its turns.
        """
        version = phase + 1
        with self._database.writing() as connection:
            for part, events in ((Part.BEFORE, before), (Part.AFTER, after)):
                if events:
                    row = self._run, phase, int(part), "", events[0].round, pack_events(events, "")
                    connection.execute(insert(schema.events).values(row))
            if rows := [{"owner": agent, "writer": message} for agent, message in evicted]:
                marking = update(notes).where(
                    notes.c.run == self._run,
                    notes.c.agent == bindparam("owner"),
                    notes.c.message == bindparam("writer"),
                )
                connection.execute(marking.values(evicted=version), rows)
            if artifact:
                contents = {"summary": artifact.summary, "data": artifact.data}
                connection.execute(
                    insert(artifacts).values(run=self._run, version=version, **contents)
                )
            connection.execute(
                update(runs).where(runs.c.id == self._run).values(phases_done=version)
            )

    def unstage(self, phase: int, round: int) -> None:
        """Removes the turns that no barrier has published: those from a phase and round on."""
        unpublished = {
            turns: turns.c.phase >= phase,
            profiles: profiles.c.version > phase,
            notes: notes.c.version > phase,
            results: results.c.round >= round,
            schema.deeds: schema.deeds.c.phase >= phase,
            schema.events: schema.events.c.phase >= phase,
            schema.hearings: schema.hearings.c.phase >= phase,
        }
        with self._database.writing() as connection:
            for table, condition in unpublished.items():
                connection.execute(delete(table).where(table.c.run == self._run, condition))

    def borrow(self, source: int, phase: int, agents: Iterable[Address]) -> None:
        """Stages, as this run's own, the profiles that these agents built in another."""
        listed = list(agents)
        with self._database.writing() as connection:
            for table, made in (
                (turns, turns.c.phase == phase),
                (profiles, profiles.c.version == phase + 1),
            ):
                rows = select(literal(self._run), *table.c[1:])
                rows = rows.where(table.c.run == source, made, among(table.c.agent, listed))
                copying = insert(table).prefix_with("OR IGNORE").from_select(table.c.keys(), rows)
                connection.execute(copying)

    def keep_replay(self, user: str, round: int, body: str) -> None:
        row = {"run": self._run, "user": user, "round": round, "body": body}
        with self._database.writing() as connection:
            connection.execute(insert(schema.replays).prefix_with("OR REPLACE"), row)

    def inherit(self, source: int, phases: int, before_round: int) -> None:
        """Starts this run with the first `phases` of another."""
        earlier = {
            turns: turns.c.phase < phases,
            profiles: profiles.c.version <= phases,
            notes: notes.c.version <= phases,
            artifacts: artifacts.c.version <= phases,
            results: results.c.round < before_round,
            schema.deeds: schema.deeds.c.phase < phases,
            schema.events: schema.events.c.phase < phases,
            schema.descriptions: literal(True),
            schema.hearings: schema.hearings.c.phase < phases,
        }
        with self._database.writing() as connection:
            for table, condition in earlier.items():
                rows = select(literal(self._run), *table.c[1:]).where(
                    table.c.run == source, condition
                )
                connection.execute(insert(table).from_select(table.c.keys(), rows))
            if not connection.scalar(select(_HAS_HEARINGS).where(runs.c.id == source)):
                unindexed = func.json_remove(runs.c.facts, "$.has_hearings")
                connection.execute(
                    update(runs).where(runs.c.id == self._run).values(facts=unindexed)
                )
            later = update(notes).where(notes.c.run == self._run, notes.c.evicted > phases)
            connection.execute(later.values(evicted=None))
            connection.execute(
                update(runs).where(runs.c.id == self._run).values(phases_done=phases)
            )
