import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from harp.agents.minds.chat.provider import Provider
from harp.agents.stages import RuleProfile
from harp.experiments import load_dataset, resume, run
from harp.experiments.api.settings import resolve
from harp.experiments.datasets import limits, loading
from harp.experiments.runner.populate import populate
from harp.protocols import InputError, Stopped
from harp.store import Store


@pytest.fixture
def work(monkeypatch):
    done, read, assemble = [], loading.read_folder, RuleProfile.assemble
    monkeypatch.setattr(loading, "read_folder", lambda *a: done.append("read") or read(*a))
    monkeypatch.setattr(RuleProfile, "assemble", lambda *a: done.append("item") or assemble(*a))
    return done


def test_a_second_run_neither_reads_nor_profiles_until_something_changes(movies, work):
    data = Path(shutil.copytree(movies, "films"))
    first = run(data, users=5, store=data / "harp.db")
    assert {*work} == {"read", "item"}
    work.clear()
    second = run(data, users=5, store=first.store)
    assert (work, second.facts) == ([], first.facts)
    assert second.tables()["messages"].equals(first.tables()["messages"])
    run(data, {"build.item.most_phrases": 1}, users=5, store=first.store)
    assert {*work} == {"item"}
    work.clear()
    (data / "movies.csv").write_text((data / "movies.csv").read_text().replace("Comet", "Cameo"))
    changed = run(data, users=5, store=first.store)
    assert {*work} == {"read", "item"}
    assert any("Cameo" in item.title for item in changed.dataset().items.values())


def test_more_users_profile_only_the_items_that_are_new(movies, work):
    few = run(movies, users=2)
    work.clear()
    more = run(movies, users=6)
    assert len(work) == more.record.phases[0].turns - few.record.phases[0].turns > 0
    assert list(more.export()) == list(run(movies, users=6, store="other.db").export())


def test_the_first_call_does_not_wait_for_the_items_and_nothing_changes(
    movies, server, work, monkeypatch
):
    built, request = [], Provider.request
    monkeypatch.setattr(
        Provider, "request", lambda *a: built.append(work.count("item")) or request(*a)
    )
    ahead = run(movies, server.settings, users=3, cohort=1)
    assert built[0] < ahead.record.phases[0].turns == work.count("item")
    # A replay never runs ahead.
    in_order = run(movies, server.settings, users=3, without=["0/item:none/0"], store="other.db")
    columns = ["id", "parents", "payload", "text"]
    assert ahead.tables()["messages"][columns].equals(in_order.tables()["messages"][columns])
    with pytest.raises(Stopped):
        run(movies, server.settings, users=3, budget="8k", name="short", store="third.db")
    assert list(resume("short", store="third.db", budget="none").export()) == list(ahead.export())


def test_a_chat_run_reads_the_profiles_that_another_run_built(movies, server, work):
    run(movies, users=3)
    work.clear()
    second = run(movies, server.settings, users=3)
    assert work == []
    assert list(second.export()) == list(
        run(movies, server.settings, users=3, store="b.db").export()
    )


def test_what_a_killed_run_left_is_cleared_by_the_next(movies):
    with (
        Store(run(movies, users=2).store) as store,
        store.runs.scratch(store.runs.all()[0]) as file,
    ):
        file.write_bytes(b"arrays")
        run(movies, users=2)
        assert not file.exists()


def test_what_cannot_fit_in_memory_is_refused_with_an_estimate(movies, monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: limits.GIB)
    with Path("big.csv").open("wb") as file:
        file.write(b"user,item\n" + b"1,2\n" * 400_000)
        file.truncate(2 * limits.GIB)
    with pytest.raises(InputError, match=r"big.csv would take at least 58.0 GiB .* there are 1.0"):
        run("big.csv")
    with pytest.raises(InputError, match=r"at least 1.2 GiB .* fewer --workers"):
        populate(load_dataset(movies), resolve({"workers": 6}))


def test_too_many_workers_are_refused_before_one_starts(movies, monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: limits.GIB)
    monkeypatch.setattr("loky.ProcessPoolExecutor", lambda *_, **__: pytest.fail("It started."))
    with pytest.raises(InputError, match=r"10 processes would take at least 2.0 GiB .* --workers"):
        run(movies, workers=10)


def test_the_estimate_counts_every_shard_and_what_compression_hides(monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 150 * limits.MIB)
    ids = np.random.default_rng(0).integers(1000, 9999, (limits.MIB // 10, 2))
    header, rows = b"user,item\n", "".join(f"{u},{i}\n" for u, i in ids.tolist()).encode()
    Path("days").mkdir()
    Path("days/log-0.csv").write_bytes(header + rows * 10)
    for day in range(1, 26):
        os.link("days/log-0.csv", f"days/log-{day}.csv")
    with pytest.raises(InputError, match=r"The 26 files like log-0.csv would take at least 3.3"):
        load_dataset("days")
    Path("log.csv.gz").write_bytes(gzip.compress(header) + gzip.compress(rows, 1) * 102)
    with pytest.raises(InputError, match=r"log.csv.gz would take at least 1.3 GiB"):
        load_dataset("log.csv.gz")


def test_data_whose_name_begins_as_the_stores_is_read_again_when_it_changes(movies):
    data = Path(shutil.copytree(movies, "shop-data"))
    run(data, users=2, store="shop")
    (data / "movies.csv").write_text((data / "movies.csv").read_text().replace("Comet", "Cameo"))
    titles = (item.title for item in run(data, users=2, store="shop").dataset().items.values())
    assert any("Cameo" in each for each in titles)
