"""Verdicts on closed loops: groups of seeds, forks and studies."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel
from statsmodels.stats.multitest import multipletests

from benchmarks import verdicts
from harp.experiments import (
    Study,
    ablate,
    compare,
    delete_runs,
    list_runs,
    prune,
    resume,
    run,
    simulate,
    swap,
    write_report,
)
from harp.experiments.viewer.server import make_app
from harp.graph import HomophilyGate
from harp.protocols import Stopped
from tests.support.command import harp, harp_json, spawn
from tests.support.minds import failing_at

WORLD = {
    "data.synthetic": {"users": 12, "items": 60, "topics": 3, "history": 6},
    "loop.user": "truth",
    "loop.pickiness": 0.8,
    "transmit.retrieve.count": 10,
}
FLAGS = [
    *("--set", "data.synthetic={users=12, items=60, topics=3, history=6}"),
    *("--set", "loop.user=truth", "--set", "loop.pickiness=0.8"),
]


def loop(rounds=3, settings=None, **more):
    return simulate("synthetic", {**WORLD, **(settings or {})}, rounds=rounds, **more)


def exported(finished):
    return harp("export", finished.name).stdout


def test_groups_are_paired_by_seed_as_scipy_pairs_them():
    words = "simulate", "synthetic", *FLAGS, "--rounds", 3, "--preset", "random", "--name", "a"
    ours = harp_json(*words, "--seeds", "3,1,2,4")
    assert [each["run"] for each in ours] == ["a-seed3", "a-seed1", "a-seed2", "a-seed4"]
    assert "Runs found in the store: 2" in harp(*words, "--seeds", "1,2").stdout
    assert "other settings" in harp(*words, "--seeds", "1,2", "--set", "loop.drift=1").stderr
    theirs = loop(preset="itemknn", seeds=[3, 1, 2, 4, 9], name="b")[:4]
    found = harp_json("compare", "a", "b")
    assert "b-seed9" in found["warnings"][0] and found["failed"] == {"a": 0, "b": 0}
    tests = {}
    for name, gap in found["measures"].items():
        a = np.array([[each[name] for each in one["rounds"]] for one in ours])
        b = np.array([[each[name] for each in one.summary.rounds] for one in theirs])
        if (a != b).any():
            test, last = ttest_rel(b.mean(axis=1), a.mean(axis=1)), ttest_rel(b[:, 2], a[:, 2])
            assert (gap["a"], gap["difference"]) == pytest.approx((a.mean(), (b - a).mean()))
            assert (gap["low"], gap["high"]) == pytest.approx(test.confidence_interval())
            assert gap["rounds"][2]["high"] == pytest.approx(last.confidence_interval().high)
            tests[name] = test.pvalue
    corrected = multipletests(list(tests.values()), method="holm")[1]
    assert [found["measures"][name]["p"] for name in tests] == pytest.approx(corrected)
    assert "Over 4 seeds" in harp("compare", "a", "b").stdout or not found["differing"]

    one = compare("a-seed1", "b-seed1")
    assert "No verdict from one seed" in one.verdict and not one.differing
    assert (one.measures["gini"].p, one.measures["acceptance"].unit) == (None, "user")

    page = make_app("harp.db").test_client().get
    assert "<polygon" in page("/compare?a=a&b=b").text
    assert "over all their seeds" in page("/compare?a=a-seed1&b=b-seed1").text
    assert "Compare" in page("/").text
    write_report("a", *theirs)
    with Path("report/tables/loop-differences.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert float(row["Gini low"]) == pytest.approx(found["measures"]["gini"]["low"])
    assert "loop of 3 rounds" in Path("report/tables/runs.csv").read_text()


@pytest.mark.slow
def test_equals_are_not_told_apart_and_a_planted_effect_is(tmp_path):
    equal, planted = verdicts.verdicts(0, 4, tmp_path)
    assert equal.conclusive and not equal.differing and equal.measures["acceptance"].difference
    assert "acceptance" in planted.differing and planted.measures["acceptance"].high < 0


def test_a_fork_with_no_change_is_its_parent_and_makes_no_call(server):
    parent = loop(settings=server.settings, users=2, name="parent")
    asked, before = len(server.requests), exported(parent)
    assert harp_json("swap", "parent", "--from-round", 2, "--dry-run")["calls"] == 0
    forked = harp_json("swap", "parent", "--from-round", 3, "--name", "fork")
    assert forked["calls"]["made"] == 0 and len(server.requests) == asked
    assert forked["compare"]["verdict"].startswith("No difference")
    delete_runs("parent")
    prune(orphans=True)
    (fork,) = list_runs()
    assert exported(fork) == before
    assert all(fork.call(call.id) for message in fork.trace() for call in message.calls)


@pytest.mark.parametrize(
    ("start", "change"),
    [
        ({"users": 4}, {"understand.rank": "off"}),
        (
            {"users": 4, "preset": "dialogue"},
            {"sync.reflect": "reflection", "understand.rank.profiles": "user"},
        ),
        ({"preset": "popularity"}, {"preset": "itemknn"}),
        ({"preset": "random", "users": 4}, {"preset": "harp-plus", "loop.refit_every": 1}),
        ({"preset": "itemknn"}, {"loop.refit_every": 1}),
        ({"preset": "random"}, {"agents.user": "word-of-mouth", "loop.boredom": 1}),
        (
            {"preset": "random"},
            {"agents.seller": {"use": "sellers", "patience": 1, "least_exposure": 3}},
        ),
    ],
)
def test_a_fork_with_a_change_is_a_fresh_run_with_that_intervention(start, change):
    parent, played = loop(4, start), []
    fork, found = swap(parent, change, from_round=3, watch=played.append)
    fresh = loop(4, {**start, "loop.interventions": [{"round": 3, "set": change}]})
    assert exported(fork) == exported(fresh) != exported(parent)
    assert fork.summary.rounds == fresh.summary.rounds
    assert fork.summary.rounds[:2] == parent.summary.rounds[:2] and found.rounds == (3, 4)
    assert len({each.phase for each in played if each.name == "offer"}) == 2


def test_a_stopped_fork_outlives_its_parent_and_takes_an_object():
    def stop(progress):
        raise Stopped("Enough.")

    parent, gate = loop(users=3), {"understand.gate": HomophilyGate(item_floor=0)}
    whole = exported(swap(parent, gate, from_round=2).run)
    with pytest.raises(Stopped):
        swap(parent, gate, from_round=2, name="cut", watch=stop)
    delete_runs(parent.name)
    assert exported(resume("cut")) == whole


def test_a_fork_survives_sigkill():
    Path("mine.py").write_text(
        "import os\n"
        "from harp.agents.stages.understand.rank import NoRanker\n"
        "class Last(NoRanker):\n"
        "    async def rank(self, turn, pitches, facets):\n"
        "        if os.environ.get('KILL') and turn.round == 4:\n"
        "            os.kill(os.getpid(), 9)\n"
        "        return await super().rank(turn, pitches[::-1], facets)\n"
    )
    loop(preset="popularity", name="a")
    words = "swap", "a", "understand.rank=mine.py:Last", "--from-round", 2, "--name", "cut"
    process = spawn(*words, env={"KILL": "1"})
    whole, _ = swap("a", {"understand.rank": "mine.py:Last"}, from_round=2)
    process.communicate()
    assert process.returncode == -9
    assert exported(resume("cut")) == exported(whole)


def test_a_finished_loop_can_be_given_more_rounds():
    settings = {"preset": "itemknn", "loop.refit_every": 2, "agents.user": "word-of-mouth"}
    short, long = loop(2, settings, name="short"), loop(4, settings)
    assert exported(swap(short, {"loop.rounds": 4}).run) == exported(long)
    assert len(harp_json("resume", "short", "--rounds", 4)["rounds"]) == 4
    assert exported(short) == exported(long)


def test_refitting_learns_from_the_loop():
    finished = loop(5, {"loop.refit_every": 2}, preset="harp-plus", users=6)
    with finished.opened() as (store, record):
        fits = [s for s in store.log(record.id).artifact_summaries().values() if "weights" in s]
    taken = [each["round"] for each in finished.export() if each["accepted"]]
    assert [each["cases"] for each in fits] == [
        6 + sum(n <= end for n in taken) for end in (0, 2, 4)
    ]


def test_each_mistake_gets_one_message():
    loop(2, preset="random", name="a"), loop(2, preset="random", name="other", seed=1)
    run("synthetic", {"data.synthetic": WORLD["data.synthetic"]}, preset="random", name="ranked")
    for words, complaint in [
        ("swap a --from-round 3", "from 1 to 2, not 3"),
        ("swap a --from-round 0", "from 1 to 2, not 0"),
        ("swap a seed=2 --from-round 2", "but not seed"),
        ("swap a loop.slate=2 --from-round 2", "but not loop.slate"),
        ("swap a seed=2", "keeps the world"),
        ("swap ranked --from-round 1", "needs a closed loop"),
        (
            "compare a other",
            "different worlds, so they cannot be paired. They differ in seed: 42 → 1",
        ),
        ("compare a ranked", "'a' is a closed loop and 'ranked' ranks"),
        ("compare ranked a", "'a' is a closed loop and 'ranked' ranks"),
        ("resume a --rounds 1", "larger total"),
        ("resume ranked --rounds 3", "not a closed loop"),
        ("simulate synthetic --rounds 1 --seeds 1,x", "whole number"),
        ("sweep synthetic loop.rounds=0,1", "all be closed loops"),
    ]:
        refused = harp(*words.split())
        assert (refused.exit_code, refused.stderr.count("Error")) == (2, 1), words
        assert complaint in refused.stderr
    assert len(list_runs()) == 3


def test_failed_slates_leave_no_verdict():
    failing = loop(1, users=2, seeds=[1, 2], mind=failing_at("rank"))
    found = compare(loop(1, users=2, seeds=[1, 2]), failing)
    assert found.verdict.startswith("No verdict on the method: 4 slates failed")
    assert (found.failed, found.differing) == ({"a": 0, "b": 4}, ())


@pytest.mark.slow
def test_a_study_says_where_the_winner_changes():
    Path("mine.py").write_text(
        "from harp.protocols import UserModel\n"
        "class Crowd(UserModel):\n"
        "    sign: float = 1\n"
        "    def appeal(self, past, user, items):\n"
        "        return [3 * self.sign * past.world.item(i).card.count for i in items]\n"
    )
    study = Study(
        presets=["random", "popularity"],
        worlds={
            "herd": {"loop.user": "mine.py:Crowd"},
            "snobs": {"loop.user": {"use": "mine.py:Crowd", "sign": -1}},
        },
        measures=["acceptance"],
    )
    settings = {"data.synthetic": {**WORLD["data.synthetic"], "users": 40}, "loop.pickiness": 0.95}
    settings["candidates"] = 30  # too many for 40 real cases to show that snobs are unreal
    found = ablate("synthetic", study, settings, rounds=1, seeds=range(5))
    assert found.winners() == {"herd": ("popularity", True), "snobs": ("random", True)}
    assert "the winner changes" in write_report(found).read_text()
    assert Path("report/figures/worlds.pdf").exists()


@pytest.mark.slow
def test_a_sweep_of_loops_and_a_swap_of_a_group_on_two_workers():
    words = (
        "sweep",
        "synthetic",
        "preset=random,popularity",
        *FLAGS,
        "--rounds",
        2,
        "--seeds",
        "1,2",
    )
    swept = harp_json(*words, "--name", "s")
    assert {each["split"] for each in swept} == {"test"} and swept[1]["measures"]["gini"]["low"]
    assert "several variants" in harp("compare", "s", "s").stderr
    assert "Difference [95% interval]" in harp(*words, "--name", "s").stdout
    _, found = swap("s-random", {"preset": "popularity"}, from_round=1, workers=2, name="t")
    assert (found.b, found.seeds) == ("t", (1, 2))
    assert compare("t", "s-popularity").verdict.startswith("No difference")
