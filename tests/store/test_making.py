import sqlite3
from contextlib import closing

from harp.experiments import list_runs, run


def test_a_store_that_another_process_has_only_begun_is_no_error(movies):
    with closing(sqlite3.connect("harp.db")) as begun:
        begun.execute("PRAGMA journal_mode = WAL")
    assert list_runs() == []
    assert run(movies, preset="random", users=2).summary.users == 2
