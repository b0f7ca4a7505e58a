"""The user's own recommender and metrics."""

from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from harp.experiments import compare, known_interactions, run, swap, sweep, write_report
from harp.protocols import HarpError, InputError
from tests.support.command import harp, harp_json


def by_id(user, items):
    return [int(item) for item in items]


def first_is_even(ranking, targets):
    return int(ranking[0]) % 2 == 0


TABLE = pd.DataFrame(
    [(f"u{user}", item, item) for user in range(40) for item in range(120)],
    columns=["user_id", "item_id", "score"],
)


@pytest.mark.parametrize("negatives", ["uniform", "all"])
def test_a_table_a_function_and_an_object_rank_alike(movies, negatives):
    class Model:
        def predict(self, user, items):
            return {int(item): int(item) for item in items}

    TABLE.to_csv("scores.csv", sep=";", index=False)
    ranks = TABLE.assign(rank=120 - TABLE["score"]).drop(columns="score")
    first = run(movies, recommender="scores.csv", negatives=negatives, users=4)
    assert all(list(r.ranking) == sorted(r.candidates, key=int)[::-1] for r in first.results())
    for other in (by_id, Model(), ranks):
        assert swap(first, {"recommender": other}).comparison.reordered == 0


def test_fit_is_given_what_is_known_and_no_more(movies):
    given = []

    class Model:
        fit, score = staticmethod(given.append), staticmethod(by_id)

    run(movies, recommender=Model, preset="harp-plus", users=3)
    pd.testing.assert_frame_equal(given[0], known_interactions(movies, before_warmup=True))
    pd.testing.assert_frame_equal(given[-1], known_interactions(movies))


def test_harp_plus_learns_what_the_scores_are_worth(movies):
    had = {*pd.read_csv(movies / "ratings.csv", dtype=str)[["userId", "movieId"]].itertuples(False)}

    def backwards(user, items):
        return [(user, item) not in had for item in items]

    assert run(movies, recommender=backwards, preset="harp-plus").metrics["hit@1"] > 0.9


def test_what_is_known_holds_no_target(movies):
    harp("run", movies, "--preset", "random", "--name", "r")
    harp("export", "r", "--known", "known.csv")
    harp("data", movies, "--known", "known.parquet")
    known = pd.read_csv("known.csv", dtype=str)
    assert known["item"].tolist() == pd.read_parquet("known.parquet")["item"].tolist()
    cases = pd.read_json(StringIO(harp("export", "r").stdout), lines=True)
    assert known.groupby("user")["item"].agg(list).tolist() == cases["history"].tolist()
    assert "not written" in harp("export", "r", "--known", "known.csv").stderr


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (TABLE.assign(item_id="film" + TABLE["item_id"].astype(str)), "No item in the table"),
        (TABLE.assign(score="high"), "row 1: 'high' is not a number"),
        (pd.concat([TABLE, TABLE.assign(score=-1)]), "a second score"),
        (lambda user, items: [1], "instead of a score for each of 10 items"),
        ("scoers.csv", "Unknown recommender"),
    ],
)
def test_bad_scores_get_one_message(movies, given, said):
    with pytest.raises(HarpError, match=said):
        run(movies, recommender=given, users=2)


def test_metrics_reach_compare_a_study_and_the_report(movies):
    metrics = ["Precision@2", "coverage@1", "novelty@3", first_is_even]
    findings = sweep(movies, {"preset": ["random", "popularity"]}, metrics=metrics, users=9)
    a, b = findings.runs
    even = sum(int(r.ranking[0]) % 2 == 0 for r in b.results()) / 9
    assert findings.rows[1].mean["first_is_even"] == pytest.approx(even)
    assert compare(a, b).metrics["first_is_even"].b == pytest.approx(even)
    assert b.metrics["novelty@3"] == b.summary.references["popularity"].metrics["novelty@3"]
    write_report(findings)
    header = Path("report/tables/main.csv").read_text().splitlines()[0]
    assert all(name in header for name in ("Precision@2", "Coverage@1", "first_is_even"))


def test_a_stored_run_needs_no_code_for_its_metrics(movies):
    Path("mine.py").write_text("def one(ranking, targets):\n    return len(targets)\n")
    for name in "ab":
        harp("run", movies, "--preset", "random", "--set", "metrics=[mine.py:one]", "--name", name)
    Path("mine.py").unlink()
    assert harp_json("compare", "a", "b")["metrics"]["one"]["a"] == 1


def test_a_metric_that_does_not_exist_is_refused(movies):
    with pytest.raises(InputError, match="'recal@5' is no metric"):
        run(movies, metrics=["recal@5"])
