import pytest

from harp.experiments import delete_runs, list_runs, prune, resume, run
from harp.experiments.results.analysis.effort import effort
from harp.protocols import Stopped
from tests.support.command import harp, harp_json


def test_a_deleted_run_leaves_its_paid_calls_and_the_other_runs(movies, server):
    run(movies, server.settings, users=3, name="paid")
    kept = list(run(movies, users=3, name="kept").export())
    assert [each["run"] for each in harp_json("runs", "--delete", "paid")] == ["kept"]
    assert list(list_runs()[0].export()) == kept
    assert run(movies, server.settings, users=3, name="paid").summary.calls.made == 0


def test_one_wrong_name_deletes_nothing(movies):
    run(movies, users=2, name="first")
    result = harp("runs", "--delete", "first", "--delete", "frist")
    assert (result.exit_code, len(list_runs())) == (2, 1)
    assert "Did you mean 'first'?" in result.stderr


def test_pruning_removes_only_what_meets_every_condition(movies, server):
    gone = run(movies, server.settings, users=["u1"])
    stays = run(movies, server.settings, users=["u2"], replicate=1)
    delete_runs(gone)
    assert prune().calls_removed == prune(older_than=1).calls_removed == 0
    assert prune(orphans=True, model="another").calls_removed == 0
    assert prune(older_than=0, dry_run=True).calls_removed == 12
    assert harp_json("prune", "--orphans")["calls_left"] == 6
    assert prune(model="stand-in").calls_left == 0
    assert stays.summary.calls.made == 6
    assert harp("trace", stays.name, "u2").exit_code == 0


def test_an_unfinished_runs_calls_are_never_pruned(movies, server):
    with pytest.raises(Stopped):
        run(movies, server.settings, users=4, name="poor", budget="15k", concurrency=1)
    assert prune(older_than=0).calls_left == len(server.answered) > 0
    resume("poor", budget="none")
    assert len(server.answered) == 24


def test_compacting_gives_the_space_back(movies):
    delete_runs(run(movies))
    done = prune()
    assert done.bytes_after < done.bytes_before / 3


def test_what_a_cached_run_took_is_known_after_its_calls_are_pruned(movies, server):
    first, second = (run(movies, server.settings, users=2, trace_share=0) for _ in range(2))
    delete_runs(first)
    prune(orphans=True)
    assert effort(second).tokens == (server.prompt_tokens + server.completion_tokens) / 2
