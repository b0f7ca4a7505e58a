"""The store that 973b740 wrote opens whole, before and after it is migrated."""

import shutil

import pytest

from harp.experiments import open_run, resume
from harp.store import Store
from tests.compatibility.record import exported, traced
from tests.compatibility.released import FOLDERS, RECORDS, within
from tests.support.command import harp_json

RECORD = RECORDS["973b740"]


@pytest.fixture(autouse=True, params=["as it was", "migrated"])
def _released_store(request):
    shutil.copyfile(FOLDERS["973b740"] / "store.sqlite", "harp.db")
    if request.param == "migrated":
        Store("harp.db").close()


def test_every_run_exports_and_traces_with_nothing_lost():
    for name, then in RECORD["runs"].items():
        run = open_run(name)
        assert run.record.status == then["status"]
        assert within(exported(name), then["export"]) == then["export"]
        assert within(traced(name), then["trace"]) == then["trace"]
        assert within(run.summary.model_dump(mode="json"), then["summary"]) == then["summary"]


@pytest.mark.parametrize("name", ["stopped", "stopped-loop"])
def test_a_stopped_run_resumes_to_the_released_result(name):
    then = RECORD["runs"][name]["resumed"]
    assert within(exported(resume(name).name), then) == then != []


def test_a_group_keeps_the_budget_that_it_was_given():
    with Store("harp.db", read_only=True) as store:
        group = store.groups.find("chats")
    assert (group.runs, group.budget["tokens"]) == (["chats-seed1", "chats-seed2"], 85_000)


def test_groups_keep_their_seeds_and_figures():
    def figures(verdict):
        gaps = verdict.get("measures") or verdict["metrics"]
        return verdict["seeds"], {name: (gap["a"], gap["b"]) for name, gap in gaps.items()}

    for pair, then in RECORD["verdicts"].items():
        assert figures(harp_json("compare", *pair.split())) == figures(then)
