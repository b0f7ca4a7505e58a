import json
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.command import harp, harp_json
from tests.support.data import write_movielens


@pytest.fixture
def first(movies):
    return harp_json("run", movies, "--name", "first", "--users", 12)


def test_the_json_of_each_command(first):
    assert (first["run"], first["users"], first["failed"]) == ("first", 12, 0)
    assert list(first["metrics"]) == ["hit@1", "hit@3", "hit@5", "ndcg@3", "ndcg@5", "mrr"]
    assert (first["calls"]["made"], first["calls"]["cached"]) == (0, 0)
    assert [(each["run"], each["status"]) for each in harp_json("runs")] == [("first", "done")]
    assert harp_json("resume", "first") == first

    cases = [json.loads(line) for line in harp("export", "first").stdout.splitlines()]
    assert list(cases[0]) == [
        "user",
        "target",
        "rank",
        "candidates",
        "ranking",
        "scores",
        "history",
    ]
    assert all(case["ranking"][case["rank"] - 1] == case["target"] for case in cases)
    assert sum(case["rank"] == 1 for case in cases) / 12 == first["metrics"]["hit@1"]

    messages = harp_json("trace", "first", cases[0]["user"])
    assert {each["stage"] for each in messages} == {"build", "transmit", "understand", "sync"}
    assert all({"round", "sender", "recipients", "payload"} <= set(each) for each in messages)


def test_a_run_shows_its_table_its_mind_and_what_to_try_next(movies):
    result = harp("run", movies, "--users", 5, "--store", "other.db")
    for expected in ("Hit@1", "NDCG@5", "MRR", "Random", "Popularity", "Mind: embedded"):
        assert expected in result.stdout
    assert result.stderr == ""
    suggested = next(line for line in result.stdout.splitlines() if "harp trace" in line)
    story = harp(*suggested.split()[1:]).stdout
    for expected in (
        "keeps",
        "pref",
        "Matches:",
        "★",
        "really chose",
        "Note to",
        "primary_interests",
    ):
        assert expected in story


def test_a_taken_name_leaves_its_run_alone(first, movies):
    before = harp("export", "first").stdout
    result = harp("run", movies, "--name", "first", "--seed", 1)
    assert result.exit_code == 2
    assert "first-2" in result.stderr
    assert harp("export", "first").stdout == before
    assert len({harp_json("run", movies, "--users", 1)["run"] for _ in range(2)}) == 2


def test_each_mistake_gets_one_message_with_the_nearest_choice(first, movies):
    user = json.loads(harp("export", "first").stdout.splitlines()[0])["user"]
    for words, nearest in [
        (["run", f"{movies}s"], str(movies)),
        (["run", movies, "--preset", "dialog"], "'dialogue'"),
        (["run", movies, "--set", "warmup_round=2"], "'warmup_rounds'"),
        (["run", movies, "--set", "seed"], "KEY=VALUE"),
        (["run", movies, "--users", "0"], "greater than 0"),
        (["export", "frist"], "'first'"),
        (["trace", "first", user + "x"], repr(user)),
        (["export", "first", "--store", "nowhere.db"], "harp run"),
        (["resume", "frist"], "'first'"),
    ]:
        result = harp(*words, "--json")
        assert (result.exit_code, result.stdout) == (2, "")
        assert nearest in result.stderr
        assert result.stderr.count("\n") == 1


def test_escapes_and_markup_in_a_title_stay_text(tmp_path):
    folder = write_movielens(tmp_path / "odd")
    films = pd.read_csv(folder / "movies.csv")
    films.assign(title="[red]A[/x]\x1b[2J" + films.title).to_csv(folder / "movies.csv", index=False)
    harp("run", folder, "--name", "odd", "--users", 40)
    story = harp("trace", "odd", "u1").stdout
    assert "\x1b" not in story
    assert "[red]A[/x]" in story


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "harp.experiments.cli", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}
    heavy = {"langgraph", "langchain_openai", "openai", "networkx", "sqlalchemy", "pandas", "numpy"}
    assert "typer" in imported
    assert not imported & (heavy | {"scipy", "matplotlib", "torch", "alembic"})


def test_a_dry_run_and_a_swap_give_the_warnings_from_reading(tmp_path):
    rows = (f"{user},{4 * user + at},{at % 2}" for user in range(6) for at in range(4))
    (tmp_path / "log.csv").write_text("\n".join(["user,item,liked", *rows]))
    assert "data.columns.label" in harp("run", "log.csv", "--dry-run").stderr
    assert "data.columns.label" in harp_json("run", "log.csv", "--dry-run")["warnings"][0]
    harp("run", "log.csv", "--name", "first")
    for words in (
        ["swap", "first", "understand.gate=off"],
        ["swap", "first", "seed=42", "--dry-run"],
        ["sweep", "log.csv", "seed=1,2", "--dry-run"],
    ):
        assert "data.columns.label" in harp(*words).stderr


def test_run_and_swap_take_the_flags_of_simulate_and_compare(movies):
    words = ["--preset", "popularity", "--users", 8, "--seeds", "1,2", "--name", "g"]
    assert [each["run"] for each in harp_json("run", movies, *words)] == ["g-seed1", "g-seed2"]
    assert "Unknown column" in harp("swap", "g", "--preset", "random", "--by", "age").stderr
    assert len(harp_json("runs")) == 2
    swapped = harp_json("swap", "g", "--preset", "random", "--by", "history")
    assert swapped["preset"] == "random" and swapped["compare"]["segments"]
