"""The list of runs: their names, settings and status."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import Timeout
from pydantic import JsonValue
from sqlalchemy import Row, delete, insert, select, update

from harp.protocols import Frozen, InputError
from harp.protocols.errors import unknown
from harp.store.database import Database
from harp.store.groups import group_names
from harp.store.schema import datasets, members, runs, shortcuts

Status = Literal["running", "stopped", "failed", "done"]
NOT_BEGUN = "It has not begun."


class PhaseInfo(Frozen):
    name: str
    round: int
    turns: int


class RunRecord(Frozen):
    id: int
    name: str
    dataset: int
    status: Status
    cause: str
    """Why it stopped or failed."""
    created: float
    seconds: float
    settings: dict[str, JsonValue]
    facts: dict[str, JsonValue]
    """What was known when it began: versions, hashes of outside code, the dataset's description."""
    phases: tuple[PhaseInfo, ...]
    phases_done: int
    summary: dict[str, JsonValue] | None


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> list[str]:
        with self._database.reading() as connection:
            return list(connection.scalars(select(runs.c.name).order_by(runs.c.id)))

    def all(self) -> list[RunRecord]:
        with self._database.reading() as connection:
            rows = connection.execute(select(runs).order_by(runs.c.id)).all()
        return [self._record(row) for row in rows]

    def get(self, name: str) -> RunRecord:
        with self._database.reading() as connection:
            row = connection.execute(select(runs).where(runs.c.name == name)).one_or_none()
        if row is None:
            listing = f"`harp runs` lists {self._database.path}."
            raise unknown("run", name, self.taken_names(), listing)
        return self._record(row)

    def mark(self, run: int, key: str) -> None:
        """Records that a run has done the work which a key stands for."""
        with self._database.writing() as connection:
            connection.execute(insert(shortcuts).prefix_with("OR IGNORE"), {"key": key, "run": run})

    def marked(self, key: str) -> list[RunRecord]:
        """The latest few."""
        query = select(runs).join(shortcuts).where(shortcuts.c.key == key)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(runs.c.id.desc()).limit(3)).all()
        return [self._record(row) for row in rows]

    def taken_names(self) -> set[str]:
        """A group's name serves wherever a run's does, so the two must differ."""
        with self._database.reading() as connection:
            return {*connection.scalars(select(runs.c.name)), *group_names(connection)}

    def free_name(self, stem: str) -> str:
        taken = self.taken_names()
        numbered = (f"{stem}-{number}" for number in itertools.count(2))
        return next(name for name in itertools.chain([stem], numbered) if name not in taken)

    def check_free(self, name: str) -> None:
        if name in self.taken_names():
            raise InputError(
                f"A run named {name!r} is already in {self._database.path}, and is left as it was. "
                f"Choose another --name, such as {self.free_name(name)!r}."
            )

    def create(
        self,
        name: str | None,
        stem: str,
        dataset: int,
        settings: dict[str, JsonValue],
        facts: dict[str, JsonValue],
        phases: Sequence[PhaseInfo],
    ) -> RunRecord:
        """A run called `name`, which must be free, or with no name the first free `stem-N`."""
        with self._database.writing() as connection:
            name = name or self.free_name(stem)
            self.check_free(name)
            connection.execute(
                insert(runs).values(
                    name=name,
                    dataset=dataset,
                    status="stopped",
                    cause=NOT_BEGUN,
                    created=time.time(),
                    seconds=0,
                    settings=settings,
                    facts=facts,
                    phases=[phase.model_dump() for phase in phases],
                    phases_done=0,
                )
            )
        return self.get(name)

    def update(self, run: int, **columns: Any) -> None:
        with self._database.writing() as connection:
            connection.execute(update(runs).where(runs.c.id == run).values(**columns))

    @contextmanager
    def holding(self, run: RunRecord) -> Iterator[None]:
        """The sole right to write to a run."""
        lock = self._database.lock(str(run.id))
        try:
            # The wait outlasts another process's glance at whether the run is alive.
            lock.acquire(timeout=0.5)
        except Timeout:
            raise InputError(
                f"Run {run.name!r} is being run by another process. Wait for it, or stop it first."
            ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def scratch(self, run: RunRecord) -> Iterator[Path]:
        """A place for a file that lasts while a run is played."""
        file = Path(self._database.lock(f"{run.id}.scratch").lock_file)
        file.parent.mkdir(exist_ok=True)
        try:
            yield file
        finally:
            file.unlink(missing_ok=True)

    def clear_scratch(self) -> None:
        """Removes what killed runs left."""
        for file in Path(self._database.lock("any").lock_file).parent.glob("*.scratch"):
            if not self._is_held(int(file.stem)):
                file.unlink(missing_ok=True)

    def delete(self, name: str) -> None:
        """Removes a run, and its dataset if no other run uses it. Its paid calls stay cached."""
        run = self.get(name)
        with self.holding(run), self._database.writing() as connection:
            connection.execute(delete(runs).where(runs.c.id == run.id))
            used = select(runs.c.dataset).union(select(members.c.dataset))
            unused = datasets.c.id.not_in(used)
            connection.execute(delete(datasets).where(datasets.c.id == run.dataset, unused))

    def _record(self, row: Row[Any]) -> RunRecord:
        columns = row._asdict()
        if row.status == "running" and not self._is_held(row.id):
            columns |= {"status": "stopped", "cause": "Its process ended without a word."}
        return RunRecord.model_validate(columns)

    def _is_held(self, run: int) -> bool:
        lock = self._database.lock(str(run))
        if not Path(lock.lock_file).exists():
            return False
        try:
            with lock.acquire(blocking=False):
                return False
        except OSError:  # Timeout is one; so is a lock that belongs to another account
            return True
