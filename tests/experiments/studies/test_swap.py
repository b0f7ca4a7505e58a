from pathlib import Path

import pandas as pd
import pytest

from harp.experiments import compare, from_frames, run, swap
from harp.graph import HomophilyGate
from tests.support.command import harp, harp_json

GATE = """
from harp.protocols import Gate

class Mine(Gate):
    def weigh(self, me, offer):
        return {}
"""


def test_a_stage_swapped_for_itself_changes_nothing_and_calls_nothing(movies, server):
    original = run(movies, server.settings, users=6, name="a")
    asked = len(server.requests)
    swapped = harp_json("swap", "a", "understand.gate=homophily", "--name", "b")
    assert len(server.requests) == asked and swapped["calls"]["made"] == 0
    assert swapped["metrics"] == original.metrics
    found = swapped["compare"]
    assert (found["only_a"], found["only_b"], found["p"], found["changes"]) == (0, 0, 1, [])
    assert harp("export", "a").stdout == harp("export", "b").stdout


def test_the_gate_at_floor_one_is_no_gate(movies, server):
    ungated = run(movies, {**server.settings, "understand.gate": "off"}, users=6)
    idle, _ = swap(ungated, {"understand.gate": HomophilyGate(item_floor=1, user_floor=1)})
    assert list(idle.export()) == list(ungated.export())
    assert idle.summary.calls.made == 0


@pytest.mark.parametrize("change", ["sync=off", "sync.remember=rewrite", "sync.reflect=on-miss"])
def test_swapping_sync_repeats_no_warm_up_ranking(movies, server, change):
    run(movies, server.settings, users=5, name="a")
    asked = server.operations()
    assert harp_json("swap", "a", change, "--dry-run")["cached"] >= 10
    assert server.operations() == asked
    assert harp_json("swap", "a", change)["calls"]["cached"] >= 10
    assert (server.operations() - asked)["rank"] <= 5


def test_a_planted_effect_is_found_and_put_into_words():
    # Each user keeps to one of ten categories, which a ranker that reads profiles can see.
    chosen = [(u, u % 10 + 10 * ((u // 10 * 2 + n) % 8)) for u in range(40) for n in range(5)]
    items = pd.DataFrame({"item": range(80), "categories": [f"kind{n % 10}" for n in range(80)]})
    planted = from_frames(pd.DataFrame(chosen, columns=["user", "item"]), items, domain="movies")
    run(planted, {"understand.rank": "off"}, name="blind")
    shown = harp("swap", "blind", "understand.rank=profile-match", "--name", "seeing").stdout
    assert "understand.rank: off → profile-match" in shown
    assert "seeing is better than blind" in shown and "smallest difference" in shown
    found = harp_json("compare", "seeing", "blind")
    assert found["only_a"] > found["only_b"] and found["p"] < 0.01
    assert "blind is worse" in found["verdict"]


def test_other_cases_are_refused(movies):
    run(movies, users=4, name="a"), run(movies, users=4, seed=7, name="b")
    refused = harp("compare", "a", "b")
    assert refused.exit_code == 2 and "different cases" in refused.stderr
    assert "seed: 42 → 7" in refused.stderr
    assert "seed decides them" in harp("swap", "a", "seed=7").stderr
    assert len(harp_json("runs")) == 2


@pytest.mark.parametrize(
    ("body", "fault"), [("1 / 0", "ZeroDivisionError"), ("None", "returned None")]
)
def test_a_faulty_stage_is_named_with_its_case(movies, body, fault):
    Path("mine.py").write_text(GATE.format(body))
    run(movies, users=["u3"], name="a")
    failed = harp("swap", "a", "understand.gate=mine.py:Mine", "--name", "b")
    assert failed.exit_code == 2
    assert all(word in failed.stderr for word in ("understand.gate (Mine)", fault, "user u3"))
    assert "is failed" in harp("compare", "a", "b").stderr


def test_an_edited_file_shows_as_the_difference(movies):
    runs = []
    for body in ("1.0", "offer.base"):
        Path("mine.py").write_text(GATE.format(body))
        runs.append(run(movies, {"understand.gate": "mine.py:Mine"}, users=2))
    assert [change.setting for change in compare(*runs).changes] == ["understand.gate (its file)"]


def test_an_installed_package_adds_a_short_name(movies, tmp_path, monkeypatch):
    (about := tmp_path / "plugged-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: plugged\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[harp.understand.gate]\nlevel = plugged:Mine\n")
    (tmp_path / "plugged.py").write_text(GATE.format("1.0"))
    monkeypatch.syspath_prepend(tmp_path)
    assert "level" in [entry["name"] for entry in harp_json("stages", "gate")]
    assert swap(run(movies, users=6), {"understand.gate": "level"}).comparison.reordered
