"""A reply, its reserve and its claim change together."""

import sqlite3
from contextlib import closing

import pytest

from harp.experiments import run
from harp.protocols.gateway import Call, Completion, Tokens
from harp.store import Store

CALL = Call(key="k", operation="rank", model="m", prompt="Café? " * 5000)
REPLY = Completion(text="Oui.", tokens=Tokens(70, 20, 30, 10, 5), seconds=1.5, retries=2)


@pytest.fixture
def store(movies):
    run(movies, preset="popularity", users=1)
    with Store("harp.db") as store:
        yield store


def sql(statement):
    with closing(sqlite3.connect("harp.db")) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize(("fault", "claims"), [("", []), ("it is broken", [("k",)])])
def test_a_reply_takes_the_place_of_its_reserve_and_if_usable_of_its_claim(store, fault, claims):
    with closing(store.calls.claims()) as mine:
        assert mine.take("k")
        reserve = store.calls.reserve(1, Tokens(100, 900), 0.5)
        id = store.calls.add(1, CALL, REPLY.model_copy(update={"fault": fault}), 0.25, reserve)
        assert sql("SELECT key FROM claims") == claims
    assert (store.calls.spending(1).tokens, store.calls.spending(1).cost) == (90, 0.25)
    assert dict(store.calls.get(id)) == {
        **{"id": id, "operation": "rank", "model": "m", "prompt": CALL.prompt, "reply": "Oui."},
        **{"prompt_tokens": 70, "completion_tokens": 20, "cached_tokens": 30, "thinking_tokens": 5},
        **{"fault": fault, "cost": 0.25, "seconds": 1.5, "retries": 2, "presumed": False},
    }


def test_a_write_that_fails_half_way_leaves_the_reserve_and_frees_the_store(store):
    reserve = store.calls.reserve(1, Tokens(100, 900), None)
    sql("CREATE TRIGGER fail BEFORE DELETE ON reserves BEGIN SELECT RAISE(ABORT, 'no'); END")
    with pytest.raises(sqlite3.IntegrityError):
        store.calls.add(1, CALL, REPLY, None, reserve)
    assert (store.calls.cached("k"), store.calls.spending(1).tokens) == (None, 1000)
    sql("DROP TRIGGER fail")
