"""An environment's own kinds of event show wherever events are read."""

import json
from collections import Counter

from harp.experiments import open_run
from tests.support.command import harp
from tests.support.stores import MARKUP


def test_the_export_the_tables_the_story_and_the_report_hold_every_event(many_runs, tmp_path):
    fair, store = open_run("fair", many_runs), ("--store", many_runs)
    lines = [
        json.loads(each)
        for each in harp("export", "fair", "--events", *store).stdout.split("\n")[:-1]
    ]
    kinds = Counter(each["kind"] for each in lines)
    # 3 people in 3 rounds see 2 slates of 3, and in the last a tip, which they take.
    assert (kinds["visited"], kinds["haggled"], kinds["shown"]) == (9, 18, 9 * 6 + 3)
    tipped = [each for each in lines if each["source"] == "tip:barker:bob"]
    assert {(each["round"], each["kind"], each["item"]) for each in tipped} == {
        (3, "shown", "tonic"),
        (3, "took", "tonic"),
    }

    tables = fair.tables()
    assert Counter(tables["events"].kind) == kinds
    assert tables["events"].value_price.sum() == 18 * 1.5
    assert not tables["placings"].draft.any()
    assert tables["placings"].message.nunique() == 18

    story = " ".join(harp("trace", "fair", "u1", *store).stdout.split())
    assert story.count("It ranks the candidates") == 6
    assert f"takes Tonic {MARKUP}, on a tip from barker bob" in story
    assert "Step 2: user u1 — haggled" in story
    assert "Why: It cures all." in " ".join(
        harp("trace", "fair", "barker:bob", *store).stdout.split()
    )

    assert harp("report", "fair", "--out", tmp_path / "report", *store).exit_code == 0
    assert '"haggled",6.0' in (tmp_path / "report/tables/loop-events.csv").read_text()


def test_a_ranking_run_has_no_events(many_runs):
    refused = harp("export", "harp", "--events", "--store", many_runs)
    assert (refused.exit_code, "not a closed loop" in refused.stderr) == (2, True)
