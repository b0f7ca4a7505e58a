"""Baselines are runs like any other, and the study sets them side by side."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harp.agents.recommenders.classics import Ease
from harp.experiments import list_runs, plan_study, resume, run
from harp.experiments.config import slots
from harp.experiments.config.presets import LADDER, PRESETS
from harp.experiments.studies.study import load_study
from harp.protocols import Stopped
from tests.support.command import harp, harp_json

TRAINED = ("lightgcn", "sasrec", "p5")

pytestmark = pytest.mark.xdist_group("torch")  # so that one process imports it


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setitem(slots.EXTRAS, "torch", ("a_package_that_is_not_installed",))


def stop_at(phase, done=0):
    def watch(progress):
        if progress.name == phase and progress.done >= done:
            raise KeyboardInterrupt

    return watch


def table_in(output):
    rows = (line.split() for line in output.partition("Next:")[0].splitlines())
    return {row[0]: row[1:] for row in rows if row and row[0] in PRESETS}


@pytest.mark.parametrize("preset", ["ease", "bm25", *TRAINED])
def test_a_resumed_run_ranks_from_the_stored_model(crowd, small, preset):
    with pytest.raises(Stopped):
        run(crowd, small(preset), users=4, name="cut", watch=stop_at("test"))
    seen = []
    resumed = resume("cut", watch=seen.append)
    assert {progress.name for progress in seen} == {"test"}
    assert list(resumed.export()) == list(run(crowd, small(preset), users=4).export())


def test_training_that_is_interrupted_starts_again(crowd, small):
    with pytest.raises(Stopped):
        run(crowd, small("sasrec"), users=4, name="cut", watch=stop_at("fit", 5))
    assert list(resume("cut").export()) == list(run(crowd, small("sasrec"), users=4).export())


def test_an_agent_resumes_between_rehearsals(crowd, server):
    settings = {**server.settings, "preset": "agentcf", "users": 2}

    def watch(progress):
        if progress.phase == 2:
            raise KeyboardInterrupt

    with pytest.raises(Stopped):
        run(crowd, settings, name="cut", watch=watch)
    resumed, paid = list(resume("cut").export()), len(server.requests)
    assert resumed == list(run(crowd, settings, store="clean.db").export())
    assert len(server.requests) == 2 * paid


@pytest.mark.parametrize("preset", ["ease", "bm25", "sasrec"])
def test_a_model_retrieves_from_the_whole_catalogue(crowd, small, preset):
    for case in run(crowd, small(preset), negatives="all", users=2).export():
        assert len(set(case["ranking"]) - set(case["history"])) == 50


@pytest.mark.parametrize("preset", TRAINED)
def test_a_missing_extra_says_how_to_get_it(movies, no_torch, preset):
    refused = harp("run", movies, "--preset", preset)
    assert refused.exit_code == 2 and "pip install '.[torch]'" in refused.stderr
    assert not list_runs()


def test_the_core_never_imports_torch(movies):
    script = """
import sys
from harp.experiments import run
from harp.experiments.config.presets import PRESETS
from harp.experiments.api.settings import resolve
for preset in PRESETS:
    resolve({"preset": preset})
run(sys.argv[1], preset="ease", users=1)
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, movies], check=True)


def test_the_study_has_every_system():
    presets = [arm.overrides["preset"] for arm in load_study("baselines").arms()]
    others = {*LADDER, "interview", "peers", "bought-before"}
    assert sorted(presets) == sorted({*PRESETS} - others | {"harp"})


def test_the_study_says_what_it_left_out_and_why(movies, no_torch):
    done = harp(
        "ablate", movies, "--study", "baselines", "--users", 1, "--set", "sync.fit.largest=9"
    )
    reasons = dict(line.split(": ", 1) for line in done.stderr.splitlines())
    causes = dict.fromkeys(TRAINED, "pip install") | {"ease": "would invert"}
    causes |= dict.fromkeys(["iagent", "i2agent", "agentcf", "recbot"], "needs a chat model")
    assert done.exit_code == 0 and len(reasons) == len(causes)
    assert all(cause in reasons[f"Skipped {preset}"] for preset, cause in causes.items())
    ran = ["popularity", "random", "bm25", "itemknn", "userknn"]
    ran += ["vanilla", "memrec", "harp", "harp-plus"]
    assert list(table_in(done.stdout)) == ran
    assert "Mind: embedded" in done.stdout


@pytest.mark.slow
def test_the_study_gives_each_method_its_own_calls_on_the_same_cases(movies, server, no_torch):
    words = ["--study", "baselines", "--users", 1, "--name", "t", *server.flags]
    done = harp("ablate", movies, *words)
    table = table_in(done.stdout)
    calls = {preset: float(row[-4]) for preset, row in table.items()}
    # iagent pays for one of i2agent's calls and memrec for three of harp's, yet each is counted.
    stated = {"ease": 0, "vanilla": 1, "iagent": 2, "i2agent": 5, "memrec": 5, "harp": 6}
    assert {preset: calls[preset] for preset in stated} == stated
    assert all((row[-3] == "0") == (calls[preset] == 0) for preset, row in table.items())
    assert "Mind: stand-in" in done.stdout and "Mind: embedded" not in done.stdout

    exports = [harp("export", f"t-{preset}").stdout.splitlines() for preset in table]
    cases = {str([json.loads(line)["candidates"] for line in lines]) for lines in exports}
    assert len(cases) == 1 and len(exports[0]) == 1
    assert harp_json("compare", "t-ease", "t-agentcf")["users"] == 1
    assert harp("report", "t-ease", "t-agentcf", "--out", "page.html").exit_code == 0
    assert "agentcf" in Path("page.html").read_text()


def test_pricing_the_study_fits_no_model(movies, server, no_torch, monkeypatch):
    monkeypatch.setattr(Ease, "fit", lambda *_: pytest.fail("fitted for an estimate"))
    estimate = plan_study(movies, "baselines", server.settings, users=1).estimate()
    assert estimate.operations["parse"] == 1 and not server.requests
