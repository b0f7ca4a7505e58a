"""A group of seeds is a thing in the store, and serves wherever a run does."""

import json
from pathlib import Path

import pytest

from harp.experiments import (
    Group,
    compare,
    delete_runs,
    list_runs,
    open_run,
    recommend,
    resume,
    run,
    simulate,
    swap,
    sweep,
    write_report,
)
from harp.protocols import InputError, Stopped
from tests.support.command import harp, harp_json
from tests.support.own_code import QUICK, history, write_code, write_shop

SEEDS = [1, 2, 3]


@pytest.fixture(autouse=True)
def _shop_and_code():
    write_shop(), write_code()


def group(name="g", settings=None, *, rounds=2, seeds=SEEDS, **more):
    given = {**QUICK, "preset": "popularity", **(settings or {})}
    return simulate("shop", given, rounds=rounds, seeds=seeds, name=name, **more)


def lines(*words):
    return [json.loads(line) for line in harp(*words).stdout.splitlines()]


def test_its_name_serves_in_every_command():
    made = group()
    assert open_run("g") == made and made.name == "g"
    exported = lines("export", "g")
    assert [each for each in exported if each["seed"] == 2] == [
        {"run": "g-seed2", "seed": 2, **each} for each in made[1].export()
    ]
    assert len(exported) == len(made.to_frame()) == 3 * 2 * 12
    assert sum(each["shown"] for each in lines("export", "g", "--exposure", "item")) == 72 * 5
    assert [len(each["rounds"]) for each in harp_json("resume", "g", "--rounds", 3)] == [3, 3, 3]
    assert history(made[2]) == history(group("long", rounds=3)[2])
    for words in (["trace", "g", "u1"], ["recommend", "g", "u1"]):
        assert harp(*words).stdout == harp(words[0], "g-seed1", "u1").stdout != ""
    with pytest.warns(UserWarning, match="This is of g-seed1"):
        recommend("g", "u1")
    assert len(harp_json("trace", "g", "--tables", "tables")) == 3 * 6
    assert harp_json("runs")[0]["groups"] == ["g"]
    assert "already in" in harp("run", "shop", "--name", "g").stderr
    delete_runs("g")
    assert [each.name for each in list_runs()] == ["long-seed1", "long-seed2", "long-seed3"]


def test_a_swap_of_a_group_or_a_list_is_a_group():
    made = group()
    loose = [simulate("shop", QUICK, rounds=2, preset="popularity", seed=seed) for seed in SEEDS]
    for given in (made, "g", loose):
        new, found = swap(given, {"preset": "random"})
        assert isinstance(new, Group) and [each.settings.seed for each in new] == SEEDS
        assert (found.b, found.seeds) == (new.name, (1, 2, 3))


def test_a_replay_of_a_group_reports_every_seed(movies):
    made = sweep(movies, {"seed": SEEDS}, users=["u3", "u11", "u19"], name="s").runs
    alone = {
        each.settings.seed: harp_json("swap", each.name, "--without", "user:u3")["changed"]
        for each in made
    }
    together = harp_json("swap", "s", "--without", "user:u3")["changed"]
    assert together == [each for changed in alone.values() for each in changed]
    assert len({each["seed"] for each in together}) > 1
    assert f"It changes {len(together)} rankings" in harp("swap", "s", "--without", "u3").stdout


def test_one_that_stopped_before_a_seed_began_is_resumed_whole():
    def stop(progress):
        if progress.run == "g-seed2":
            raise Stopped("Enough.")

    with pytest.raises(Stopped, match="harp resume g"):
        group(watch=stop)
    whole = group("whole")
    assert "harp resume g" in harp("compare", "g", "whole").stderr
    Path("shop/interactions.csv").unlink()
    assert list(map(history, resume("g"))) == list(map(history, whole))


def test_an_odd_member_is_named_and_never_dropped_or_pooled():
    made, _ = group(), group("h", {"preset": "random"})
    resume(made[1], {"loop.rounds": 3})
    for words in (["compare", "g", "h"], ["swap", "g", "preset=ease"], ["report", "h", "g"]):
        said = harp(*words).stderr
        assert "g-seed2 has loop.rounds = 3, not 2" in said and "harp resume g --rounds 3" in said
    resume("g", {"loop.rounds": 3})
    assert compare("g", "h").seeds == (1, 2, 3)
    write_shop(seed=1)
    with pytest.raises(InputError, match="other-seed4 has dataset = shop"):
        compare([*made, *group("other", rounds=3, seeds=[4])], "h")
    with pytest.raises(InputError, match="have the same seed"):
        compare([made[0], made[0]], "h")


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("shop/interactions.csv", "u0,", "u00,", "g-seed1 is of other data"),
        ("signed.py", "int(i)", "-int(i)", "your code or files have changed"),
        ("weights.txt", "1", "-1", "g-seed1 is not what this code gives now"),
    ],
)
def test_seeds_are_added_only_to_what_would_come_out_the_same(file, old, new, said):
    Path("weights.txt").write_text("1")
    Path("signed.py").write_text(
        "SIGN = int(open('weights.txt').read())\n"
        "def score(user, items):\n    return [SIGN * int(i) for i in items]"
    )
    own = {"recommender": "signed.py:score"}
    group(settings=own, seeds=[1])
    assert group(settings=own, seeds=[2]) == open_run("g")[1:]
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        group(settings=own, seeds=[3])
    assert len(list_runs()) == len(open_run("g")) == 2


def test_added_items_do_not_hide_other_data():
    adding = {"loop.interventions": [{"round": 2, "add_items": [{"id": "new", "title": "tea"}]}]}
    plain, added = group("plain", seeds=[1]), group("added", adding, seeds=[1])
    assert compare(plain, added).seeds == (1,)
    write_shop(seed=1)
    with pytest.raises(InputError, match=r"different worlds.*dataset"):
        compare(plain, group("other", adding, seeds=[1]))


@pytest.mark.parametrize(
    ("first", "then", "round"),
    [
        ({"loop.boredom": 0.9}, {"loop.boredom": 0}, None),
        ({"preset": "ease"}, {"preset": "itemknn"}, 2),
        ({"transmit.retrieve": "off"}, {"preset": "itemknn"}, None),
        ({"preset": "ease"}, {"recommender": "mine.py:tail"}, 2),
        ({"recommender": "mine.py:tail"}, {"recommender": "mine.py:Counts"}, 2),
    ],
)
def test_the_newest_change_wins(first, then, round):
    (parent,) = group(rounds=4, seeds=[1])
    twice = swap(swap(parent, first, from_round=3).run, then, from_round=round).run
    assert history(twice) == history(swap(parent, then, from_round=round).run)


def test_a_group_s_budget_is_for_all_its_runs_and_goes_whole_to_a_swap(server):
    chat = {**server.settings, "preset": "harp", "users": 1, "loop.reflect_every": 0}
    made = group(settings=chat, rounds=1, seeds=[1, 2], budget="85000tokens")
    assert made[1].settings.budget.tokens == 85_000 - made[0].summary.calls.tokens < 85_000
    for given in ("g", made[1]):
        new = swap(given, {"replicate": 0, "understand.gate": "off"}).run
        first = new[0] if isinstance(new, Group) else new
        assert first.settings.budget.tokens == 85_000
    with pytest.raises(Stopped, match="group's budget of 9,000 tokens"):
        resume("g", {"loop.rounds": 4}, budget="9000tokens")
    assert len(resume("g", budget="none")[0].summary.rounds) == 4


def test_a_report_replaces_only_what_harp_wrote():
    a, b = (run("shop", preset=preset) for preset in ("random", "popularity"))
    for name in ("notes.html", "theirs/report.html", "tabled/tables/main.csv"):
        (file := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("<title>HARP report: mine</title>")
        refused = harp("report", a.name, "--out", file.parts[0])
        assert refused.exit_code == 2 and "left as it was" in refused.stderr
        assert [f for f in Path(file.parts[0]).rglob("*") if f.is_file()] in ([file], [])
        assert file.read_text() == "<title>HARP report: mine</title>"
    for runs in ((a, b), (a,), (a, b)):  # the second leaves files of the first behind
        write_report(*runs)
    Path("report/tables/main.csv").write_text("edited")
    with pytest.raises(InputError, match=r"main\.csv"):
        write_report(a)


def test_no_other_command_replaces_a_file_that_harp_did_not_write():
    run("shop", users=2, name="r")
    theirs = '<graphml><key for="node"/></graphml><title>Mine · HARP</title>'
    for file, words in {
        "g.graphml": ["trace", "r", "--graphml", "g.graphml"],
        "page.html": ["view", "r", open_run("r").results()[0].user, "--export", "page.html"],
        "known.csv": ["export", "r", "--known", "known.csv"],
        "messages.parquet": ["trace", "r", "--tables", "."],
        "study.html": ["ablate", "shop", "--report", "study.html"],
        "store.db": ["run", "shop", "--store", "store.db"],
    }.items():
        Path(file).write_text(theirs, "utf-8")
        assert harp(*words).exit_code == 2 and Path(file).read_text("utf-8") == theirs, file
    assert len(list_runs()) == 1
    assert [harp("trace", "r", "--graphml", "ours.graphml").exit_code for _ in "12"] == [0, 0]


def test_a_file_that_is_not_used_does_not_make_it_other_data():
    first = group(seeds=[1])
    Path("shop/notes.csv").write_text("topic,remark\nopening,at nine\n")
    assert any("notes.csv" in note for note in group(seeds=[2])[0].summary.notes)
    assert compare(first, group("later", seeds=[1])).verdict.startswith("No difference")
    assert compare("g", "g").seeds == (1, 2)
