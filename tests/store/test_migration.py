"""The store that release d07d33d wrote is in format 1."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harp.experiments import Run, estimate
from harp.store import Store
from tests.compatibility.record import write_films
from tests.compatibility.released import FOLDER, RUNS


@pytest.fixture(autouse=True)
def _released_store():
    shutil.copyfile(FOLDER / "store.sqlite", "harp.db")


def rows(table, columns="*"):
    with closing(sqlite3.connect("harp.db")) as connection:
        return connection.execute(f"SELECT {columns} FROM {table}").fetchall()


def test_it_is_read_without_being_changed(server):
    before = Path("harp.db").read_bytes()
    stopped = Run("stopped-chat", Path("harp.db"))
    assert stopped.summary.calls.made == RUNS["stopped-chat"]["summary"]["calls"]["made"]
    assert stopped.call(1).operation == "facets"
    assert estimate(write_films(), server.settings, users=1).calls == 6
    assert Path("harp.db").read_bytes() == before


def test_migrating_keeps_every_row():
    tables = [name for (name,) in rows("sqlite_master WHERE type = 'table'", "name")]
    before = {table: rows(table) for table in tables if table != "alembic_version"}
    Store("harp.db").close()
    assert rows("pragma_user_version") == [(2,)]
    for table, then in before.items():
        assert [now[: len(old)] for now, old in zip(rows(table), then, strict=True)] == then
