import os
import shutil
import sqlite3
from pathlib import Path, PureWindowsPath

import pytest

from harp.experiments import export_page, open_run
from harp.experiments.results.searching import holds, natural
from harp.protocols import InputError
from harp.store.database import uri
from tests.support.command import harp, spawn


def test_output_in_cp1252(many_runs):
    words = ["trace", "harp", "--diff", "popularity", "--store", many_runs]
    said, errors = spawn(
        *words, env={"PYTHONIOENCODING": "cp1252"}, encoding="cp1252"
    ).communicate()
    assert ("->" in said, errors) == (True, "")


def test_a_unc_path_has_no_authority():
    assert uri(PureWindowsPath(r"\\nas\my runs\harp.db")) == "file:////nas/my%20runs/harp.db"
    assert uri(PureWindowsPath(r"C:\a?b\harp.db")) == "file:///C%3A/a%3Fb/harp.db"


def test_a_store_in_a_read_only_folder_is_read_and_nothing_is_made_there(many_runs, monkeypatch):
    Path("shelf").mkdir()
    with open_run("harp", many_runs).opened() as (store, _):
        store.copy(Path("shelf/harp.db"))
    with sqlite3.connect("shelf/harp.db") as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    connection.close()
    monkeypatch.setattr(
        os, "access", lambda path, mode, **_: mode != os.W_OK
    )  # root may write anywhere
    for words in (
        ["runs"],
        ["export", "harp"],
        ["trace", "harp", "u1"],
        ["compare", "harp", "ungated"],
    ):
        assert harp(*words, "--store", "shelf/harp.db").exit_code == 0
    with open_run("harp", "shelf/harp.db").opened():
        assert [each.name for each in Path("shelf").iterdir()] == ["harp.db"]


@pytest.mark.parametrize("skip", [0, 600])
def test_damaged_pages_get_one_message(many_runs, skip):
    shutil.copy(many_runs, "harp.db")
    with Path("harp.db").open("r+b") as file:
        for page in range(40, Path("harp.db").stat().st_size // 4096, 3):
            file.seek(page * 4096 + skip)
            file.write(b"\xf7" * 2000)
    for words in (["trace", "harp", "u1"], ["trace", "harp", "--tables", "out"]):
        said = harp(*words)
        assert (said.exit_code, "is damaged" in said.stderr) == (2, True)


def test_an_export_replaces_only_its_own_kind(many_runs):
    Path("notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        export_page("harp", ["u1"], "notes.txt", store=many_runs)
    assert harp("trace", "harp", "--graphml", "notes.txt", "--store", many_runs).exit_code == 2
    assert Path("notes.txt").read_text() == "mine"
    for user in ("u1", "u2"):
        assert f"User {user}" in export_page("harp", [user], "a.html", store=many_runs).read_text()


def test_searching_and_sorting_as_people_do():
    assert holds("Matrix, The (1999)", "the matrix")
    assert holds("Léon: The Professional", "leon")
    assert not holds("Matrix, The (1999)", "the mummy")
    assert sorted(["u10", "10", "u9", "9", "a"], key=natural) == ["9", "10", "a", "u9", "u10"]
