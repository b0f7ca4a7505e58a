"""The user's own recommender and metrics."""

from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harp.experiments import (
    compare,
    known_interactions,
    open_run,
    run,
    simulate,
    swap,
    sweep,
    write_report,
)
from harp.protocols import HarpError, InputError
from tests.support.command import harp, harp_json
from tests.support.own_code import QUICK, history, write_code, write_shop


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
        (lambda user, items: pd.Series(by_id(user, items)).sort_values(), "in another order"),
        (lambda u, items: TABLE["score"][np.sort(by_id(u, items)) + 240], "another order"),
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


def test_a_shape_serves_in_a_ranking_run_and_in_a_loop():
    write_shop(), write_code()
    for name in ("top", "Counts", "by_id", "Observing"):
        for words in (["run"], ["simulate", "--rounds", 1], ["run", "--set", "negatives=all"]):
            by_flag, by_setting = (
                harp_json(*words, "shop", *given)
                for given in (
                    ["--recommender", f"mine.py:{name}"],
                    ["--set", f"recommender=mine.py:{name}"],
                )
            )
            assert by_flag["failed"] == 0 and by_flag["preset"] == by_setting["preset"]
            assert list(open_run(by_flag["run"]).export()) == list(
                open_run(by_setting["run"]).export()
            )
    for result in run("shop", recommender="mine.py:top").results():
        counts = dict(zip(result.candidates, result.counts, strict=True))
        assert list(result.ranking) == sorted(
            counts, key=lambda i: (-counts[i], i * bool(counts[i]))
        )


def test_a_swap_to_a_function_that_lists_items_keeps_its_order():
    write_shop(), write_code()
    swapped = swap(
        simulate("shop", QUICK, rounds=1, preset="popularity"), {"recommender": "mine.py:tail"}
    ).run
    alone = simulate("shop", QUICK, rounds=1, recommender="mine.py:tail")
    assert history(swapped) == history(alone) and swapped.summary.preset == "tail"


@pytest.mark.parametrize(("every", "fits"), [(0, 1), (1, 4), (2, 2)])
def test_an_object_is_fitted_as_often_as_the_loop_says(every, fits):
    sizes = []

    class Model:
        def fit(self, known):
            sizes.append(len(known))

        score = staticmethod(by_id)

    simulate(write_shop(), {**QUICK, "loop.refit_every": every}, rounds=4, recommender=Model)
    assert len(sizes) == fits and sizes == sorted(set(sizes)) and sizes[0] == 12 * 7


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (lambda user, items: {float(i): 1 for i in items}, r"no known item, such as '1\d\d\.0'"),
        (lambda user, items: [float("nan")] * len(items), r"returned \[nan, nan.*no score is a"),
        (lambda user, items: dict.fromkeys(items, float("nan")), "no score is a number"),
        (lambda user, items: sorted(items), "instead of a score for each"),
        (lambda user, items: None, "returned None"),
        (lambda user, world, count: set(world.listings), "a set, which has no order"),
        (lambda user, world, count: {"100": 0.1, "101": 0.9}, "instead of a list of item ids"),
        (lambda user, world, count: pd.Series({"100": 101, "101": 100}), "return its index"),
        (lambda user, world, count: ["100", 101.0, "tea"], "2 of 3 ids that are no known item"),
        (lambda user, items: items.reverse() or [1] * len(items), "changing the list of items"),
        (lambda user, world, count: pd.Series([101], [100], name="count"), "return its index"),
        (lambda user, n: list(range(100, 110)), "A recommender is a table of scores"),
        (lambda user: [], "A recommender is a table of scores, a function"),
    ],
)
def test_what_cannot_be_read_is_refused(given, said):
    for start in (run, partial(simulate, rounds=1)):
        with pytest.raises(HarpError, match=said):
            start(write_shop(), QUICK, recommender=given)


def test_a_series_is_read_by_its_labels(movies):
    def sorted_series(user, items):
        return pd.Series({int(item): int(item) for item in items}).sort_values()

    assert swap(run(movies, recommender=by_id), {"recommender": sorted_series})[1].reordered == 0


def test_dropped_items_and_empty_slates_are_counted():
    write_shop(), write_code()
    summary = simulate("shop", QUICK, rounds=2, recommender="mine.py:owned").summary
    assert (summary.empty, summary.short, summary.dropped) == (24, 0, 24 * 7)
    assert "24 slates had no item; 168 recommended items had to be dropped" in summary.warnings[-1]
    silent = run("shop", recommender=lambda user, items: {}).summary
    assert silent.unscored == 12 and "scored no candidate" in silent.warnings[-1]


def oracle_table(spelled=str):
    """Each of six users has five items of its own, and scores its last one highest."""
    log = [(u, f"0{5 * u + n:02}", 10**9 + 999 * n) for u in range(6) for n in range(5)]
    pd.DataFrame(log, columns=["user", "item", "timestamp"]).to_csv("log.csv", index=False)
    orders = {u: sorted(range(30), key=lambda i, u=u: i != 5 * u + 4) for u in range(6)}
    rows = [(u, spelled(f"0{i:02}"), n) for u, each in orders.items() for n, i in enumerate(each)]
    return pd.DataFrame(rows, columns=["user", "item", "n"])


@pytest.mark.parametrize("negatives", ["uniform", "all"])
@pytest.mark.parametrize(
    ("column", "figure"),
    [
        ("position", lambda n: n + 1),
        ("Platz", lambda n: n + 1),
        ("slot", lambda n: n),
        ("cosine_distance", lambda n: n / 40),
        ("similarity", lambda n: 1 - n / 40),
        ("points", lambda n: 30 - n),
    ],
)
def test_a_table_is_read_the_right_way_up_and_finds_an_item_that_nobody_has(
    negatives, column, figure
):
    table = oracle_table()
    table[column] = figure(table.pop("n"))
    assert run("log.csv", recommender=table, negatives=negatives).metrics["hit@1"] == 1


def test_a_table_whose_ids_or_direction_are_in_doubt_is_refused():
    stripped = oracle_table(lambda id: id.lstrip("0") if id < "018" else id)
    stripped = stripped[stripped["item"] != ""].rename(columns={"n": "rank"})
    with pytest.raises(InputError, match=r"17 of the 29 item ids .* '1'.* The data has '001'"):
        run("log.csv", recommender=stripped)
    with pytest.raises(InputError, match="either end could be best"):
        run("log.csv", recommender=oracle_table().assign(n=lambda t: t["n"] / 7))
    falling = oracle_table().assign(pagerank=lambda t: 1 / (t.pop("n") + 1))
    with pytest.raises(InputError, match="'pagerank' falls from row to row"):
        run("log.csv", recommender=falling)


def test_scores_that_are_reversed_or_all_alike_are_warned_of():
    table = oracle_table().rename(columns={"n": "score"})
    assert "worse than chance" in run("log.csv", recommender=table).summary.warnings[-1]
    right = run("log.csv", recommender=table.assign(score=-table["score"])).summary
    assert not [each for each in right.warnings if "recommender" in each]
    alike = run("log.csv", recommender=lambda user, items: [0] * len(items)).summary
    assert alike.unscored == alike.cases


def test_masks_tensors_and_trained_models_are_read_as_they_are_meant(movies):
    class Tensor:
        def __init__(self, values):
            self.detach = self.cpu = lambda: self
            self.double = lambda: values

    class Trained:
        def fit(self, features, labels):
            raise AssertionError

        def score(self, user, items):
            return Tensor(by_id(user, items))

    def masked(user, items):
        scores = np.array(by_id(user, items))
        return np.ma.array(
            np.where(scores == scores.min(), 999, scores), mask=scores == min(scores)
        )

    first = run(movies, recommender=by_id, users=4)
    for other in (Trained(), masked, lambda user, items: [10**18 + int(item) for item in items]):
        assert swap(first, {"recommender": other}).comparison.reordered == 0


def test_scores_that_saw_the_warm_up_are_refused_as_a_signal(movies):
    def memorised(known):
        pairs = {*known[["user", "item"]].itertuples(False)}
        return lambda user, items: [(user, item) in pairs for item in items]

    with pytest.raises(InputError, match="--before-warmup"):
        run(movies, recommender=memorised(known_interactions(movies)), preset="harp-plus")
    had = {*known_interactions(movies)[["user", "item"]].itertuples(False)}
    unseen = TABLE[[(user, str(item)) not in had for user, item, _ in TABLE.itertuples(False)]]
    with pytest.raises(InputError, match="it scores none of them, and 40 of the test items"):
        run(movies, recommender=unseen, preset="harp-plus")
    honest = memorised(known_interactions(movies, before_warmup=True))
    assert run(movies, recommender=honest, preset="harp-plus", users=3).summary.failed == 0


def test_what_a_table_lacks_or_has_beyond_the_data_is_counted(movies):
    strange = pd.DataFrame({"user_id": ["u1"], "item_id": ["gone"], "score": [1]})
    table = pd.concat([TABLE[TABLE["user_id"] != "u3"], strange])
    with pytest.warns(UserWarning) as said:
        warned = run(movies, recommender=table).summary.warnings
    assert "lacks 1 of the table's 121 items" in warned[0] and "for 1 user" in warned[1]
    assert [str(each.message) for each in said] == list(warned[:2])
