import statistics
from dataclasses import replace
from pathlib import Path

import pytest

from harp.experiments import (
    Study,
    ablate,
    estimate,
    list_runs,
    load_dataset,
    plan_study,
    run,
    sweep,
)
from harp.experiments.config import slots
from harp.experiments.config.presets import LADDER, PRESETS
from harp.experiments.datasets import loading
from harp.experiments.studies.layers import settings_of
from harp.experiments.studies.study import STUDIES, load_study
from harp.protocols import Frozen, Gate, InputError, Remembered, Rememberer, Request
from tests.support.command import harp, harp_json


def test_the_ladder_shares_its_calls_and_a_repeat_makes_none(movies, server):
    command = "ablate", movies, "--users", 6, *server.flags
    estimate = harp_json(*command, "--dry-run")
    assert not server.requests and not Path("harp.db").exists()
    rungs = harp_json(*command)
    assert [rung["preset"] for rung in rungs] == list(LADDER)
    made, separately = len(server.requests), 6 * (5 + 4 * 6)
    assert sum(rung["calls"]["made"] + rung["calls"]["cached"] for rung in rungs) == separately
    assert sum(rung["calls"]["made"] for rung in rungs) == made <= 0.7 * separately
    assert estimate["calls"] == pytest.approx(made, rel=0.1)
    again = harp_json(*command)
    assert [rung["run"] for rung in again] == [rung["run"] for rung in rungs]
    assert len(server.requests) == made and harp_json(*command, "--dry-run")["calls"] == 0


@pytest.mark.slow
def test_a_budget_bounds_the_whole_study_which_then_resumes(movies, server):
    command = "ablate", movies, "--users", 3, *server.flags
    stopped = harp(*command, "--budget", "35k")
    assert stopped.exit_code == 3 and "study's budget of 35,000 tokens" in stopped.stderr
    assert "Estimate: about" in stopped.stderr
    assert server.prompt_tokens + server.completion_tokens <= 35_000
    assert list_runs()[0].record.status == "done"
    assert len(harp_json(*command)) == len(list_runs()) == 5
    assert max(server.attempts.values()) == 1


def test_replicates_keep_the_cases_and_ask_afresh(movies, server):
    found = ablate(
        movies, Study(presets=["memory", "harp"]), server.settings, users=4, replicates=2
    )
    first, _, second, _ = found.runs
    assert [r.candidates for r in first.results()] == [r.candidates for r in second.results()]
    assert second.summary.calls.made == 4 * 5
    scores = [first.metrics["mrr"], second.metrics["mrr"]]
    assert found.rows[0].mean["mrr"] == statistics.fmean(scores)
    assert found.rows[0].spread["mrr"] == statistics.stdev(scores) > 0
    assert found.rows[1].p is not None


def test_a_sweep_is_on_the_dev_split_unless_told(movies):
    swept = harp_json("sweep", movies, "candidates=5,20", "--seeds", "1,2", "--users", 3)
    assert {(r["split"], r["point"]["candidates"], r["point"]["seed"], r["p"]) for r in swept} == {
        ("dev", size, seed, None) for size in (5, 20) for seed in (1, 2)
    }
    frame = sweep(movies, {"understand.gate": ["off", "channel"]}, split="test", users=3).to_frame()
    assert frame["understand.gate"].tolist() == ["off", "channel"]
    assert list_runs()[-1].settings.split == "test"


def test_a_stages_setting_goes_to_the_runs_that_have_it(movies):
    found = ablate(movies, "ladder", {"understand.gate.item_floor": 0.2}, users=2)
    floors = [run.settings.understand["gate"].get("item_floor") for run in found.runs]
    assert floors == [None, None, None, 0.2, 0.2]


@pytest.mark.slow
def test_the_instruction_study(movies):
    command = "ablate", movies, "--study", "instruction", "--users", 3
    assert "data.make_instructions=item" in harp(*command).stderr
    shown = harp(*command, "--set", "data.make_instructions=item").stdout
    assert "with the instruction everywhere" in shown
    seen = {
        run.settings.instruction: [
            bool(run.results(warmup=w)[0].instruction) for w in (True, False)
        ]
        for run in list_runs()
    }
    assert seen == {"everywhere": [True, True], "test": [False, True], "none": [False, False]}


class Ponder(Request[Frozen]):
    template = "Well?"


class Ponderer(Rememberer):
    async def remember(self, turn, lesson):
        await turn.ask(Ponder())
        return Remembered()


def test_a_method_that_needs_a_model_is_skipped_and_leaves_no_run(movies):
    study = Study(variants={"pondering": {"sync.remember": Ponderer}, "plain": {}})
    found = ablate(movies, study, users=2)
    assert "needs a chat model" in found.skipped["pondering"]
    assert list_runs() == found.runs and len(found.runs) == 1


def test_a_class_with_no_file_is_never_taken_for_an_earlier_one(movies):
    for score in (1.0, 2.0):
        gate = type("Cell", (Gate,), {"weigh": lambda *_, s=score: s, "__module__": "notebook"})
        found = ablate(movies, Study(variants={"mine": {"understand.gate": gate}}), users=2)
        assert not found.trials[0].reused


@pytest.mark.parametrize("name", STUDIES)
def test_shipped_studies_resolve_to_distinct_runs(name):
    study = load_study(name)
    arms = [arm for arm in study.arms() if arm.overrides.get("preset", "harp") in PRESETS]
    assert len(set(map(repr, settings_of(study, arms, {}, None)))) == len(arms) > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ablate", "--study", "lader"], "Did you mean 'ladder'"),
        (["ablate", "--study", "typo.toml"], "typo.toml: Unknown setting 'preset'"),
        (["sweep"], "Say what to vary"),
        (["sweep", "candidates"], "KEY=VALUE,VALUE"),
        (["sweep", "candidates=5,1"], "Bad value for candidates"),
        (["sweep", "understand.gate.item_flor=0,1"], "understand.gate.item_floor"),
        (["sweep", "--replicates", 10**9], "at most 1,000 runs"),
    ],
)
def test_a_bad_study_is_refused_before_any_run(movies, words, message):
    Path("typo.toml").write_text('preset = ["harp"]')
    refused = harp(words[0], movies, *words[1:])
    assert refused.exit_code == 2 and message in refused.stderr
    assert not list_runs()


def test_an_embedded_study_is_free(movies):
    assert plan_study(movies).estimate().calls == 0


@pytest.mark.parametrize(
    ("benchmark", "given", "expected"),
    [("yelp", {}, "none"), ("", {}, "rule"), ("yelp", {"bystanders": "rule"}, "rule")],
)
def test_only_on_its_benchmarks_has_the_papers_study_no_profiles_for_bystanders(
    movies, benchmark, given, expected
):
    data = load_dataset(movies)
    data = replace(data, about=data.about.model_copy(update={"benchmark": benchmark}))
    study = Study(paper="Table 3", presets=("harp",))
    (trial,) = ablate(data, study, {"users": 2, **given}).trials
    assert trial.run.settings.bystanders == expected


def test_a_setting_that_only_a_skipped_method_has_is_no_error(movies, monkeypatch):
    monkeypatch.setattr(slots, "find_spec", lambda name: None)
    study, steps = Study(presets=("popularity", "sasrec")), {"sync.fit.steps": 200}
    found = ablate(movies, study, steps, users=2)
    assert "torch" in found.skipped["sasrec"] and len(found.runs) == 1
    with pytest.raises(InputError, match=r"sync\.fit\.stepz"):
        ablate(movies, study, {"sync.fit.stepz": 200})


def test_studies_runs_and_estimates_share_one_reading_of_the_data(movies, monkeypatch):
    reads, read = [], loading.read_folder
    monkeypatch.setattr(loading, "read_folder", lambda *given: reads.append(1) or read(*given))
    first = sweep(movies, {"preset": ["random", "popularity"]}, users=2)
    again = sweep(movies, {"preset": ["random", "popularity"]}, users=2)
    run(movies, preset="random", users=2)
    estimate(movies, users=2)
    assert len(reads) == 1 and again.runs == first.runs
