"""A store, as its parts."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Self

from sqlalchemy import insert, select

from harp.protocols import HarpError
from harp.store.calls import Calls
from harp.store.checks import Checks
from harp.store.database import Database, NoStore
from harp.store.datasets import Datasets
from harp.store.groups import Groups
from harp.store.journal import Journal
from harp.store.log import Log
from harp.store.runs import Runs
from harp.store.schema import metadata, runs


class Store:
    """One SQLite file. Several processes may use it at once."""

    def __init__(self, path: str | Path, *, create: bool = False, read_only: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._database = Database(self.path, create=create, read_only=read_only)
        self.datasets = Datasets(self._database)
        self.runs = Runs(self._database)
        self.groups = Groups(self._database)
        self.calls = Calls(self._database)
        self.checks = Checks(self._database)

    @staticmethod
    def if_any(path: str | Path) -> AbstractContextManager["Store | None"]:
        """To read, where there may be no store yet."""
        try:
            return Store(path, read_only=True)
        except NoStore:
            return nullcontext()

    def journal(self, run: int) -> Journal:
        """Where a run's turns are written."""
        return Journal(self._database, run)

    def log(self, run: int) -> Log:
        """Where they are read back."""
        return Log(self._database, run)

    def size(self) -> int:
        """In bytes, with the write-ahead log."""
        files = self.path, self.path.with_name(self.path.name + "-wal")
        return sum(file.stat().st_size for file in files if file.exists())

    def compact(self) -> None:
        self._database.compact()

    def copy(self, path: Path) -> None:
        """Writes the whole store, as it is now, to a new file."""
        self._database.copy(path)

    def take(self, other: "Store", dataset: int, **columns: Any) -> None:
        """Copies in the one run of another store, which made no model call. It comes whole."""
        with other._database.reading() as source, self._database.writing() as target:
            run = source.execute(select(runs)).one()._asdict() | {"dataset": dataset, **columns}
            del run["id"]
            self.runs.check_free(str(run["name"]))
            new = target.execute(insert(runs).values(run)).lastrowid
            for table in (table for table in metadata.sorted_tables if "run" in table.c):
                for rows in source.execute(select(table)).mappings().partitions(10_000):
                    target.execute(insert(table), [{**row, "run": new} for row in rows])

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            is_strange = isinstance(error, Exception) and not isinstance(error, HarpError | OSError)
            if error and is_strange and (damage := self._database.damage(error)):
                raise damage from error
        finally:
            self.close()
