"""A verdict says what could make it wrong, and a study shows no run of other code or files."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.recommenders.model import FittedRanker
from harp.experiments import Study, ablate, compare, resume, run, swap, sweep, write_report
from harp.protocols import Environment, InputError, MindFailure, Stopped
from tests.support.command import harp, harp_json
from tests.support.minds import failing_at
from tests.support.worlds import events_of, play

GATE = """
from harp.protocols import Gate

class Mine(Gate):
    table: str = "weights.txt"

    def weigh(self, me, offer):
        from helpers.inner import SCALE
        return SCALE * float(open(self.table).read()) * offer.base
"""


class Flaky(EmbeddedMind):
    """It fails every ranking while there is a file `down`."""

    async def ask(self, request):
        if request.operation == "rank" and Path("down").exists():
            raise MindFailure("The server answered 503.")
        return await super().ask(request)


def stop(progress):
    if progress.name == "test":
        raise Stopped("Enough.")


@pytest.mark.parametrize("operation", ["rank", "reflect"])
def test_failures_that_could_explain_a_result_leave_no_verdict(movies, operation):
    run(movies, users=12, name="a"), run(movies, users=12, name="b", mind=failing_at(operation))
    found = harp_json("compare", "a", "b")
    assert found["verdict"].startswith("No verdict on the method: 12 ")
    assert "made to fail" in found["verdict"] and "--retry-failed" in found["warnings"][0]
    assert found["failed"] == {"a": 0, "b": 12 * (operation == "rank")}
    if operation == "rank":
        assert "No verdict on" in write_report("a", "b").read_text()
        assert "made to fail" in Path("report/tables/failures.csv").read_text()
        assert "*" not in Path("report/tables/main.csv").read_text()


def test_a_failure_that_cannot_explain_a_result_is_only_a_warning():
    class Once(FittedRanker):
        async def rank(self, turn, pitches, facets):
            if turn.me.address == "user:1":
                raise MindFailure("no luck")
            return await super().rank(turn, pitches, facets)

    shape = {"data.synthetic": {"users": 60, "items": 90, "topics": 6, "history": 8}}
    once = run("synthetic", {**shape, "understand.rank": Once}, preset="itemknn")
    found = compare(run("synthetic", shape, preset="random"), once)
    assert "is better" in found.verdict and found.failed["b"] == 1 and found.warnings


def test_one_side_that_was_told_the_target_is_named(movies):
    told = run(movies, {"data.make_instructions": "item"}, users=10, name="told")
    found = compare(run(movies, users=10), told)
    assert "only told was told about the target" in found.verdict and not found.conclusive


def test_groups_of_ranking_runs_are_paired_by_seed(movies):
    a, b = (sweep(movies, {"seed": [1, 2]}, preset=p, name=p) for p in ("random", "itemknn"))
    swap("random", {"understand.rank": "popularity"})  # its name starts as the group's does
    found = compare("random", "itemknn")
    gain = b.rows[0].mean["hit@1"] - a.rows[0].mean["hit@1"]
    assert found.seeds == (1, 2) and found.metrics["hit@1"].difference == pytest.approx(gain)


def test_a_study_shows_failures_by_variant_and_then_the_mended_runs(movies):
    Path("s.toml").write_text(f'[variants]\nsound = {{}}\nflaky.mind = "{__file__}:Flaky"')
    words = "ablate", movies, "--study", "s.toml", "--users", 4, "--name", "s"
    Path("down").touch()
    shown = harp(*words).stdout
    assert "flaky: 4 cases failed in s-flaky (The server answered 503)" in shown
    assert "No verdict" in shown and harp_json(*words)[1]["p"] is None
    Path("down").unlink()
    resume("s-flaky", retry_failed=True, name="mended")
    assert [(each["run"], each["failed"]) for each in harp_json(*words)] == [
        ("s-sound", 0),
        ("mended", 0),
    ]


@pytest.mark.parametrize("edited", ["weights.txt", "helpers/inner.py", "helpers/deep.py"])
def test_an_edited_file_makes_a_study_run_afresh_and_refuses_a_resume(movies, edited):
    Path("helpers").mkdir()
    Path("helpers/inner.py").write_text("from .deep import SIGN\nSCALE = SIGN * 1")
    Path("helpers/deep.py").write_text("SIGN = 1")
    Path("weights.txt").write_text("1")
    Path("mine.py").write_text("import helpers.inner\n" + GATE)
    for name in ("helpers", "helpers.inner", "helpers.deep"):
        sys.modules.pop(name, None)
    gate = {"understand.gate": "mine.py:Mine"}
    first, again = (ablate(movies, Study(variants={"mine": gate}), users=3) for _ in range(2))
    with pytest.raises(Stopped):
        run(movies, gate, users=3, name="cut", watch=stop)
    Path(edited).write_text(Path(edited).read_text().replace("1", "0"))
    fresh = ablate(movies, Study(variants={"mine": gate}), users=3)
    assert first.runs == again.runs != fresh.runs
    assert compare(*first.runs, *fresh.runs).reordered
    with pytest.raises(InputError, match="has changed since"):
        resume("cut")


def test_other_code_of_harp_s_makes_a_study_run_afresh_and_is_noted_on_a_resume(
    movies, monkeypatch
):
    study = Study(presets=["popularity"])
    first = ablate(movies, study, users=3)
    with pytest.raises(Stopped):
        run(movies, preset="popularity", users=4, name="cut", watch=stop)
    for module in ("api.upgrading", "runner.launch", "runner.playing", "studies.steps"):
        monkeypatch.setattr(import_module(f"harp.experiments.{module}"), "code_hash", lambda: "new")
    fresh = ablate(movies, study, users=3)
    assert (
        fresh.runs != first.runs
        and "own code changed" in compare(*first.runs, *fresh.runs).warnings[0]
    )
    assert "HARP's own code has changed" in resume("cut").summary.notes[-1]
    assert not ablate(movies, study, users=4).trials[0].reused


def test_equal_gaps_stay_equal_though_the_measures_are_rounded():
    class Sixtieths(Environment):
        more: int = 0

        def measure(self, round):
            return {"share": (round.world.seed + self.more) / 60}

    group = play({"environment": Sixtieths, "preset": "popularity"}, seeds=[1, 2, 3])
    found = swap(group, {"environment.more": 1}, on="share").comparison
    assert found.measures["share"].p == 2 / 4**3


def test_a_fork_takes_an_intervention_that_is_not_in_its_past():
    parent, gone = play({"preset": "popularity"}, rounds=2), {"withdraw_items": ["a0"]}
    forked, found = swap(parent, {"loop.interventions": [{"round": 2, **gone}]}, from_round=2)
    assert found.rounds == (2,) and forked.facts.forked_from == parent.name
    assert [(e.round, e.item.id) for e in events_of(forked, "withdrew")] == [(2, "a0")]
    with pytest.raises(InputError, match="Use --from-round 1"):
        swap(parent, {"loop.interventions": [{"round": 1, **gone}]}, from_round=2)
