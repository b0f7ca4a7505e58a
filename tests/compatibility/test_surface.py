"""Every documented name, argument, flag, setting and JSON key of a release still exists."""

import runpy
import sys
from pathlib import Path

import pytest

from harp.agents.testing import check_mind, check_stage
from harp.experiments import run, swap
from harp.experiments.config.presets import PRESETS
from tests.compatibility import surface
from tests.compatibility.record import write_films
from tests.compatibility.released import FOLDERS, RECORD, RECORDS
from tests.support.command import harp_json


def calls_still_work(now, then):
    """Positions and names are kept, and whatever is new can be left out."""
    positional = [[name for name, kind, _ in each if "POSITIONAL" in kind] for each in (now, then)]
    required = [{name for name, _, needed in each if needed} for each in (now, then)]
    return (
        positional[0][: len(positional[1])] == positional[1]
        and {name for name, *_ in then} <= {name for name, *_ in now}
        and required[0] <= required[1]
    )


def test_names_and_arguments():
    present, broken = surface.names(), []
    for line in (FOLDERS["973b740"] / "documented.txt").read_text().splitlines():
        name, *members = line.split()
        now, then = present[name], RECORDS["973b740"]["names"][name]
        if "parameters" in then and not calls_still_work(now["parameters"], then["parameters"]):
            broken.append(name)
        for member in members:
            takes = then["members"][member]
            if member not in now["members"] or (
                takes and not calls_still_work(now["members"][member], takes)
            ):
                broken.append(f"{name}.{member}")
        for duty in ("abstract", "required"):
            broken += [f"{name}.{new}" for new in now.get(duty, ()) if new not in then[duty]]
    assert broken == []


def test_flags():
    now = surface.flags()
    assert [(c, f) for c, flags in RECORD["flags"].items() for f in flags if f not in now[c]] == []


def test_settings_stages_presets_and_studies():
    settings = run(write_films(), users=2).settings.model_dump(mode="json")
    assert set(RECORD["settings"]) <= surface.keys(settings)
    stages = {f"{each['slot']}={each['name']}": each["settings"] for each in harp_json("stages")}
    assert all(set(then) <= stages[name].keys() for name, then in RECORD["stages"].items())
    assert set(RECORD["presets"]) <= PRESETS.keys()
    assert set(RECORD["studies"]) <= {study["name"] for study in harp_json("studies")}


def test_json_keys(old_store):
    write_films()
    # These keys are an item's own phrases, or depend on which stage first differs.
    of_the_data = ("samples.phrases.", "a.payload.", "b.payload.", "homophily.")
    lost = {}
    for command, then in RECORD["keys"].items():
        now = surface.keys(harp_json(*command.split()))
        lost[command] = [key for key in then if key not in now and not key.startswith(of_the_data)]
    assert not any(lost.values()), lost


@pytest.mark.filterwarnings("ignore:Only 10 users")
def test_the_released_examples_run_as_they_were_written(monkeypatch):
    for name, source in RECORD["examples"].items():
        Path(name).write_text(source, "utf-8")
    check_stage(runpy.run_path("custom_gate.py")["AversionGate"]())
    check_stage(runpy.run_path("custom_sync.py")["PostMortem"]())
    check_mind(runpy.run_path("custom_mind.py")["CrowdMind"]())
    changes = {
        "understand.gate": "custom_gate.py:AversionGate",
        "sync.remember": "custom_sync.py:PostMortem",
        "mind": "custom_mind.py:CrowdMind",
        "domain": "custom_domain.toml",
    }
    crowd, _ = swap(run(write_films()), changes)
    assert all(result.rank == result.popularity_rank for result in crowd.results())
    monkeypatch.setattr(sys, "argv", ["study.py", "films"])
    assert len(runpy.run_path("study.py")["frame"]) == 8
    monkeypatch.setattr(sys, "argv", ["filter_bubble.py", "films", "4", "2"])
    assert list(runpy.run_path("filter_bubble.py")["table"]["round"]) == [2, 2, 2]
