"""The store that release d07d33d wrote is in format 1."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harp.agents.minds.chat.question import Questions
from harp.agents.minds.chat.settings import ChatSettings
from harp.experiments import Run, estimate
from harp.store import Store
from harp.store.schema import FORMAT_VERSION
from tests.compatibility.record import write_films
from tests.compatibility.released import FOLDER, RUNS
from tests.support.minds import Ask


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


def layout(path):
    queries = (
        "SELECT t.name, t.wr, c.* FROM pragma_table_list t, pragma_table_info(t.name) c",
        "SELECT t.name, k.'table', k.'from', k.'to', k.on_delete"
        " FROM pragma_table_list t, pragma_foreign_key_list(t.name) k",
        "SELECT t.name, i.'unique', i.partial, group_concat(c.name) FROM pragma_table_list t,"
        " pragma_index_list(t.name) i, pragma_index_info(i.name) c GROUP BY i.name",
        "SELECT type, name, sql LIKE '%AUTOINCREMENT%' FROM sqlite_master WHERE sql NOT NULL",
        "SELECT * FROM alembic_version",
    )
    with closing(sqlite3.connect(path)) as connection:
        return [set(connection.execute(query)) for query in queries]


def test_a_new_store_is_laid_out_as_a_migrated_one():
    Store("harp.db").close()
    Store("new.db", create=True).close()
    assert layout("new.db") == layout("harp.db")


def test_migrating_keeps_every_row():
    tables = [name for (name,) in rows("sqlite_master WHERE type = 'table'", "name")]
    before = {table: rows(table) for table in tables if table not in ("alembic_version", "runs")}
    runs = rows("runs", "id, name, status, facts, phases, summary")
    Store("harp.db").close()
    assert rows("pragma_user_version") == [(FORMAT_VERSION,)]
    assert rows("runs", "id, name, status, facts, phases, summary") == runs
    for table, then in before.items():
        assert [now[: len(old)] for now, old in zip(rows(table), then, strict=True)] == then


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize(
    ("then", "key"),  # each key is as that release made it
    [
        ("{}", "f0af626445d40a08ad22a3f1fbff8d4f"),
        ('{"max_tokens": {"opine": 5000}}', "d424c1b6b1a5a60289fdd20d9d373ac2"),
        ('{"extra_body": {"max_tokens": 16000}}', "6e00eb2f80ad91cc52b3f985e34a6df7"),
    ],
)
def test_a_paid_call_is_found_whatever_the_limit_was_and_is(then, key, read_only):
    with closing(sqlite3.connect("harp.db")) as connection, connection:
        connection.execute("UPDATE calls SET key = ? WHERE id = 1", [key])
        connection.execute(
            "UPDATE runs SET settings = json_set(settings, '$.chat', json(?))", [then]
        )
    with Store("harp.db", read_only=read_only) as store:
        for now in ({}, {"max_tokens": {"opine": 77}}, {"extra_body": {"max_tokens": 99}}):
            questions = Questions("m", "http://127.0.0.1:1/v1", ChatSettings(**now), 0)
            call = questions.prepare(Ask(topic="films"), store.calls.keyed_limits()).call
            assert store.calls.cached(call.key, *call.former_keys).id == 1


@pytest.mark.parametrize("read_only", [True, False])
def test_a_loop_that_named_no_user_model_keeps_the_one_that_it_had(read_only):
    with Store("harp.db", read_only=read_only) as store:
        assert store.runs.get("loop").settings["loop"]["user"] == {"use": "fixed"}


@pytest.mark.parametrize("read_only", [True, False])
def test_a_class_that_was_named_by_its_old_module_gets_its_short_name(read_only):
    with Store("harp.db", read_only=read_only) as store:
        understand = store.runs.get("by-module").settings["understand"]
    assert (understand["gate"]["use"], understand["rank"]["use"]) == ("channel", "popularity")


def test_a_new_store_tries_one_key_for_a_call():
    questions = Questions("m", "http://127.0.0.1:1/v1", ChatSettings(max_tokens={"opine": 77}), 0)
    with Store("new.db", create=True) as store:
        call = questions.prepare(Ask(topic="films"), store.calls.keyed_limits()).call
    assert call.former_keys == ()
