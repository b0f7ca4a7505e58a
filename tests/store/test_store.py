import sqlite3
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from harp.experiments import run
from harp.protocols import InputError
from harp.store import Store, database
from harp.store.schema import FORMAT_VERSION, metadata


def sql(statement, path="harp.db"):
    connection = sqlite3.connect(path, isolation_level=None)
    try:
        return connection.execute(statement).fetchall()
    finally:
        connection.close()


def test_a_new_store_has_the_schema_in_wal_mode():
    Store("harp.db", create=True).close()
    with create_engine("sqlite:///harp.db").connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert sql("SELECT * FROM alembic_version") == [(str(FORMAT_VERSION),)]
    assert sql("PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert sql("PRAGMA journal_mode") == [("wal",)]


def newer():
    Store("harp.db", create=True).close()
    sql(f"PRAGMA user_version = {FORMAT_VERSION + 1}")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "Upgrade HARP"),
        (lambda: sql("CREATE TABLE orders (id)"), "not HARP's"),
        (lambda: Path("harp.db").write_text("user,item\n" * 99), "as a store"),
    ],
)
def test_a_file_that_is_not_ours_to_change_is_refused_untouched(make, message):
    make()
    before = Path("harp.db").read_bytes()
    with pytest.raises(InputError, match=message):
        Store("harp.db", create=True)
    assert Path("harp.db").read_bytes() == before


def test_a_network_file_system_gets_a_warning_and_a_safe_journal(monkeypatch):
    monkeypatch.setattr(database, "_file_system", lambda path: "nfs4")
    with pytest.warns(UserWarning, match="network file system"):
        Store("harp.db", create=True).close()
    assert sql("PRAGMA journal_mode") == [("delete",)]


def test_a_dataset_is_stored_once_and_comes_back_whole(movies):
    first, _ = run(movies, users=2), run(movies, users=2, preset="memory")
    assert sql("SELECT count(*) FROM datasets") == [(1,)]
    assert first.dataset().digest == first.facts.digest


def test_odd_characters_in_a_path_and_a_name_are_only_characters(movies):
    finished = run(movies, users=2, store="a b?#%é.db", name="x'; DROP TABLE runs; --")
    assert Path("a b?#%é.db").exists()
    assert finished.summary.users == 2


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        (r"\\server\share\harp.db", "smb"),
        (r"\\?\UNC\server\share\harp.db", "smb"),
        (r"Z:\runs\harp.db", "smb"),
        (r"C:\runs\harp.db", "NTFS"),
        (r"\\?\C:\runs\harp.db", ""),
    ],
)
def test_a_windows_share_is_seen_to_be_on_a_network(monkeypatch, path, kind):
    drives = [
        SimpleNamespace(mountpoint="C:\\", fstype="NTFS", opts="rw,fixed"),
        SimpleNamespace(mountpoint="Z:\\", fstype="NTFS", opts="rw,remote"),
    ]
    monkeypatch.setattr(database.psutil, "disk_partitions", lambda all: drives)
    assert database._file_system(PureWindowsPath(path)) == kind
