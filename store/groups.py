"""Groups of runs that differ in their seeds alone: their members, data, code and budget."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import JsonValue
from sqlalchemy import Connection, delete, inspect, select, update
from sqlalchemy.dialects.sqlite import insert

from harp.protocols import Frozen
from harp.store.database import Database
from harp.store.migrations.named_groups import Rows, groups_by_name
from harp.store.schema import groups, members, runs


class Seat(Frozen):
    """One member of a group, whether or not it has begun."""

    dataset: int
    settings: dict[str, Any]
    """As they were planned."""
    fork: tuple[str, int] | None = None
    """The run whose past it shares, and the first round that it plays."""
    run: str | None = None

    @property
    def repeat(self) -> tuple[int, int]:
        return self.settings["seed"], self.settings.get("replicate", 0)


class GroupRecord(Frozen):
    name: str
    study: str
    """The name that was given to the study that made it."""
    budget: dict[str, JsonValue]
    """For all of its runs together."""
    code: dict[str, JsonValue]
    """Hashes: `harp` of HARP's own, and `files` of the user's."""
    seats: tuple[Seat, ...] = ()
    """In order of seed and replicate."""

    @property
    def runs(self) -> list[str]:
        return [seat.run for seat in self.seats if seat.run]


class Groups:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[GroupRecord]:
        """Oldest first."""
        with self._database.reading() as connection:
            listed, seated = _rows(connection)
            names = {row.id: row.name for row in connection.execute(select(runs.c.id, runs.c.name))}
        seats: dict[int, list[Seat]] = {}
        for row in seated:
            planned = {name: row[name] for name in ("dataset", "settings", "fork")}
            seats.setdefault(row["group"], []).append(Seat(**planned, run=names.get(row["run"])))
        return [
            GroupRecord(
                **{name: row[name] for name in ("name", "study", "budget", "code")},
                seats=tuple(sorted(seats[row["id"]], key=lambda seat: seat.repeat)),
            )
            for row in listed
            if row["id"] in seats
        ]

    def find(self, name: str) -> GroupRecord | None:
        return next((group for group in self.all() if group.name == name), None)

    def keep(self, group: GroupRecord) -> None:
        """Adds a group, or adds these seats to it and replaces its budget."""
        with self._database.writing() as connection:
            row = group.model_dump(mode="json", exclude={"seats"})
            connection.execute(insert(groups).values(row).on_conflict_do_update(["name"], set_=row))
            for seat in group.seats:
                values = {"dataset": seat.dataset, "settings": seat.settings, "fork": seat.fork}
                place = {"group": _id_of(groups, group.name), "repeat": _key(seat.repeat)}
                adding = insert(members).values(place | values)
                connection.execute(adding.on_conflict_do_update(list(place), set_=values))

    def seat(self, group: str, played: Mapping[tuple[int, int], str]) -> None:
        """Says which run is each of these seeds and replicates."""
        with self._database.writing() as connection:
            for repeat, run in played.items():
                place = members.c.group == _id_of(groups, group), members.c.repeat == _key(repeat)
                connection.execute(update(members).where(*place).values(run=_id_of(runs, run)))

    def replace(self, run: int, by: int) -> None:
        """In every group that has it."""
        with self._database.writing() as connection:
            connection.execute(update(members).where(members.c.run == run).values(run=by))

    def delete(self, names: Iterable[str]) -> None:
        """Their runs stay."""
        with self._database.writing() as connection:
            connection.execute(delete(groups).where(groups.c.name.in_(list(names))))


def group_names(connection: Connection) -> list[str]:
    listed, seated = _rows(connection)
    with_members = {row["group"] for row in seated}
    return [row["name"] for row in listed if row["id"] in with_members]


def _rows(connection: Connection) -> tuple[Rows, Rows]:
    if not inspect(connection).has_table(groups.name):  # an older store, which is only being read
        return groups_by_name(connection)
    listed, seated = (connection.execute(select(table)).mappings() for table in (groups, members))
    return list(map(dict, listed)), list(map(dict, seated))


def _id_of(table: Any, name: str) -> Any:
    return select(table.c.id).where(table.c.name == name).scalar_subquery()


def _key(repeat: tuple[int, int]) -> str:
    return "/".join(map(str, repeat))
