"""The store that 973b740 wrote opens whole, before and after it is migrated."""

import shutil

import pytest

from harp.experiments import open_run, resume, swap
from harp.store import Store
from tests.compatibility.record import exported, traced
from tests.compatibility.released import FOLDERS, RECORDS, within
from tests.support.command import harp_json
from tests.support.worlds import events_of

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
    # `fitted` has come to rate otherwise, as the changelog says.
    then = [{key: value for key, value in row.items() if key != "rating"} for row in then]
    assert within(exported(resume(name).name), then) == then != []


def test_a_group_keeps_the_budget_that_it_was_given():
    with Store("harp.db", read_only=True) as store:
        group = store.groups.find("chats")
    assert (group.runs, group.budget["tokens"]) == (["chats-seed1", "chats-seed2"], 85_000)


def test_groups_keep_their_seeds_and_figures():
    def figures(verdict):
        gaps = verdict.get("measures") or verdict["metrics"]
        means = {name: (round(gap["a"], 12), round(gap["b"], 12)) for name, gap in gaps.items()}
        return verdict["seeds"], means

    for pair, then in RECORD["verdicts"].items():
        assert figures(harp_json("compare", *pair.split())) == figures(then)


def test_a_loop_has_the_events_that_its_export_tells_of():
    events, slates = events_of(open_run("loop")), RECORD["runs"]["loop"]["export"]
    shown = [(e.round, e.agent.id, e.item.id, e.place) for e in events if e.kind == "shown"]
    took = [
        (e.round, e.agent.id, e.item.id, e.values["rating"]) for e in events if e.kind == "took"
    ]
    assert shown == [
        (s["round"], s["user"], id, at) for s in slates for at, id in enumerate(s["slate"], 1)
    ]
    assert took == [
        (s["round"], s["user"], s["accepted"], s["rating"]) for s in slates if s["accepted"]
    ]
    assert took


def test_a_fork_of_a_released_loop_shares_its_past():
    fork, _ = swap("loop", {"environment": "browsing"}, from_round=3)
    past = [event for event in events_of(open_run("loop")) if event.round < 3]
    assert events_of(fork)[: len(past)] == past
    assert [each["visits"] for each in fork.summary.rounds] == [None, None, 4]
