"""Opens a store's file safely, and hands out transactions."""

import json
import os
import re
import sqlite3
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePath
from typing import Any, NamedTuple, cast
from urllib.parse import quote

import psutil
from filelock import FileLock
from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    NullPool,
    QueuePool,
    Select,
    create_engine,
    func,
    select,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from harp.protocols import HarpError, InputError, Stopped
from harp.protocols.errors import out_of_memory
from harp.store.compression import GARBLED
from harp.store.migrations.views import show_as_current
from harp.store.schema import APPLICATION_ID, FORMAT_VERSION, metadata

BUSY_SECONDS = 120
NETWORK_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "afs", "afp", "9p", "lustre", "gpfs", "ceph", "beegfs", "webdav"),
    *("fuse.sshfs", "fuse.glusterfs", "fuse.gcsfuse", "fuse.s3fs", "fuse.rclone", "fuse.ceph"),
)
# \\server\share or \\?\UNC\server\share, and not a local device such as \\?\C:
_WINDOWS_SHARE = re.compile(r"\\\\(?![?.]\\(?!UNC))", re.IGNORECASE)
_GARBLED = re.compile("Could not decode to UTF-8|json_invalid")
_AFTER_DAMAGE = "Restore a copy, or salvage it with: sqlite3 FILE .recover | sqlite3 NEW_FILE"
_FIRST_USE = "Start one with `harp run DATA`, or name another with --store."


class NoStore(InputError):
    """There is none at a path; or another process has only begun to make one."""


class Executed(NamedTuple):
    rows: list[Any]
    rowcount: int
    id: int


class Database:
    def __init__(self, path: Path, *, create: bool, read_only: bool) -> None:
        self.path = path
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {path / 'harp.db'}.")
        if not path.exists() and not create:
            raise NoStore(f"There is no store at {path}. {_FIRST_USE}")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} to hold the store. Create it.")
        self._address = f"{uri(real := path.resolve())}?mode={'ro' if read_only else 'rwc'}"
        has_log = real.with_name(real.name + "-wal").exists()
        if read_only and not has_log and not os.access(real.parent, os.W_OK):
            self._address += "&immutable=1"  # else SQLite would have to make a file beside it
        self._format = FORMAT_VERSION
        """Older only where the store is read and not migrated."""
        self._direct: sqlite3.Connection | None = None
        self._guard = threading.RLock()
        self._pool = QueuePool(cast(Any, self._connect), dialect=_engine().dialect)
        try:
            self._prepare(read_only)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection on which each statement sees what was committed when it began."""
        try:
            with Connection(_engine(), self._pool.connect()) as connection:
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            if explained := self._explain(error.orig if isinstance(error, DBAPIError) else error):
                raise explained from error
            raise

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.reading() as connection:
            # Taking the write lock first makes a second writer wait, where an upgrade would fail.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def execute(self, statement: str, values: Any = ()) -> Executed:
        """One statement as its own transaction, at a third of the cost, for each model call."""
        with self._guard:
            try:
                self._direct = self._direct or self._connect()
                cursor = self._direct.execute(statement, values)
                return Executed(cursor.fetchall(), cursor.rowcount, cursor.lastrowid or 0)
            except sqlite3.Error as error:
                raise self._explain(error) or error from error

    @contextmanager
    def together(self) -> Iterator[None]:
        """Makes one transaction of what is given to `execute`. Nothing may be awaited inside."""
        with self._guard:
            self.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.execute("COMMIT")
            finally:
                if self._direct and self._direct.in_transaction:
                    self.execute("ROLLBACK")

    def look_up(self, query: Select[Any], given: Mapping[str, object]) -> list[Any]:
        """For the queries that a run makes of each agent, which are too many for `reading`."""
        return self.execute(_compiled(query), given).rows

    def compact(self) -> None:
        """Gives free pages back to the disk. It is atomic, and needs room for a second copy."""
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA temp_store = FILE")
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def copy(self, path: Path) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    def lock(self, name: str) -> FileLock:
        """A lock that the system releases when its process ends, however it ends."""
        real = self.path.resolve()
        return FileLock(real.with_name(real.name + ".locks") / name, thread_local=False)

    def damage(self, error: BaseException) -> HarpError | None:
        """If what was read made no sense, whether the file is at fault."""
        if stop := out_of_memory(error):  # the check would fail too
            return stop
        cause = error.orig if isinstance(error, DBAPIError) else error
        is_garbled = isinstance(cause, (*GARBLED, json.JSONDecodeError)) or (
            isinstance(cause, sqlite3.Error | ValueError) and bool(_GARBLED.search(str(cause)))
        )
        try:
            is_sound = not is_garbled and self.execute("PRAGMA quick_check(1)").rows == [("ok",)]
        except (InputError, sqlite3.Error):
            is_sound = False
        return None if is_sound else InputError(f"{self.path} is damaged. {_AFTER_DAMAGE}")

    def close(self) -> None:
        self._pool.dispose()
        if self._direct:
            self._direct.close()
        self._direct = None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._address, BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA foreign_keys = ON")
        # Under WAL this survives a killed process; only a power cut can lose the last commits.
        connection.execute("PRAGMA synchronous = NORMAL")
        if self._format < FORMAT_VERSION:
            show_as_current(connection, self._format)
        return connection

    def _prepare(self, read_only: bool) -> None:
        version = self._version()
        if read_only:
            if not version:
                raise NoStore(f"{self.path} is empty. {_FIRST_USE}")
            if version < FORMAT_VERSION:
                self._format = version
                self._pool.dispose()
            return
        try:
            with self.lock("setup"):
                self._choose_journal()
                if self._version() < FORMAT_VERSION:
                    self._set_up()
        except OSError as error:
            raise InputError(
                f"Cannot write beside {self.path}: {error.strerror}. Choose another --store."
            ) from error

    def _version(self) -> int:
        """Read before anything is written, so that a file we refuse is left untouched."""
        with self.reading() as connection:
            owner, version, tables = connection.exec_driver_sql(
                "SELECT *, (SELECT count(*) FROM sqlite_master)"
                " FROM pragma_application_id, pragma_user_version"
            ).one()
        if tables and owner != APPLICATION_ID:
            raise InputError(f"{self.path} is a database, but not HARP's. Choose another --store.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} is in store format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade HARP; the store has not been changed."
            )
        return int(version)

    def _choose_journal(self) -> None:
        kind = _file_system(self.path.resolve())
        remote = kind.startswith(NETWORK_FILE_SYSTEMS)
        if remote:
            warnings.warn(
                f"{self.path} is on a network file system ({kind}), where SQLite's write-ahead log "
                "is unsafe. Using a slower journal: write to it from one machine at a time, or "
                "put --store on a local disk.",
                stacklevel=1,
            )
        with self.reading() as connection:
            connection.exec_driver_sql(f"PRAGMA journal_mode = {'DELETE' if remote else 'WAL'}")

    def _set_up(self) -> None:
        with self.writing() as connection:
            is_new = not connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first()
            (_create if is_new else _migrate)(connection)
            connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _explain(self, error: BaseException | None) -> HarpError | None:
        cause = f"{self.path} ({error})"
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                return Stopped(f"Cannot write to {cause}. Free some disk space.")
            case sqlite3.SQLITE_BUSY:
                return Stopped(f"Another program has held {cause} for {BUSY_SECONDS} s. Close it.")
            case sqlite3.SQLITE_CORRUPT:
                return InputError(f"{self.path} is damaged. {_AFTER_DAMAGE}")
            case sqlite3.SQLITE_NOTADB:
                return InputError(f"Cannot read {cause} as a store. Choose another --store.")
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                return InputError(
                    f"Cannot open {cause}. Check its folder's permissions, and ulimit -n."
                )
        return None


@cache
def _engine() -> Engine:
    """One for all stores, each with its own pool, so that a statement is compiled once."""
    engine = create_engine("sqlite://", poolclass=NullPool)
    engine.connect().close()  # the dialect learns SQLite's version from its first connection
    return engine


def _create(connection: Connection) -> None:
    """What the migrations would give, without Alembic, which is slow to import."""
    metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(
        "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"
    )
    connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (str(FORMAT_VERSION),))


def _migrate(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option("script_location", "harp.store:migrations")
    settings.attributes["connection"] = connection
    command.upgrade(settings, "head")


@cache
def _compiled(query: Select[Any]) -> str:
    return str(query.compile(dialect=sqlite.dialect(paramstyle="named")))


def uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a UNC path stays in the path."""
    return "file:///" + quote(os.fsencode(path.as_posix().removeprefix("/")))


def _file_system(real: PurePath) -> str:
    if _WINDOWS_SHARE.match(real.drive):
        return "smb"
    mounts = [m for m in psutil.disk_partitions(all=True) if real.is_relative_to(m.mountpoint)]
    if not mounts:
        return ""
    mount = max(reversed(mounts), key=lambda m: len(m.mountpoint))
    # Windows gives a mapped drive the type of the server's own disk, and says `remote` beside it.
    return "smb" if "remote" in mount.opts.split(",") else mount.fstype


def among(column: ColumnElement[Any], values: Iterable[str | int]) -> ColumnElement[bool]:
    """`column IN values`, as one parameter, since SQLite limits how many a statement has."""
    listed = func.json_each(json.dumps(list(values))).table_valued("value")
    return column.in_(select(listed.c.value))
