"""A user's own split, date and candidate lists."""

import random
from dataclasses import replace

import pandas as pd
import pytest

from harp.experiments import (
    ablate,
    compare,
    from_frames,
    known_interactions,
    load_dataset,
    run,
    simulate,
    write_report,
)
from harp.experiments.datasets.split import Split
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from harp.protocols import InputError, Item
from tests.support.command import harp, harp_json
from tests.support.minds import recording

DAY = 86_400
START = 1_700_006_400  # 15 November 2023
DATE = {"data.test_from": "2023-11-21"}
ITEMS = [f"i{n}" for n in range(60)]


@pytest.fixture(scope="module")
def log():
    """Twelve users, each with an item a day: five to train on, one to validate, and up to three."""
    draw, parts = random.Random(0), ["train"] * 5 + ["valid"] + ["test"] * 3
    rows = [
        (f"u{user}", item, START + day * DAY + user, draw.randint(1, 5), parts[day])
        for user in range(12)
        for day, item in enumerate(draw.sample(ITEMS, 6 + user % 4))
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time", "rating", "split"])


def of(log, *parts):
    return log[log["split"].isin(parts)].groupby("user")["item"].agg(list).to_dict()


def pairs(log, part):
    return sorted(map(tuple, log.loc[log["split"] == part, ["user", "item"]].to_numpy()))


def lists_for(log):
    draw, had, used = random.Random(1), of(log, "train", "valid", "test"), sorted({*log["item"]})
    rows = [
        (user, item, [item, *draw.sample([i for i in used if i not in had[user]], 3 + at % 3)])
        for at, (user, item) in enumerate(pairs(log, "test"))
    ]
    return pd.DataFrame(rows, columns=["user", "target", "candidates"])


@pytest.mark.parametrize("form", ["column", "files", "frames"])
def test_a_split_comes_back_from_the_export(log, tmp_path, form):
    parts = {part: rows.drop(columns="split") for part, rows in log.groupby("split")}
    for name, rows in ({"log": log} if form == "column" else parts).items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    data = from_frames(parts.pop("train"), **parts) if form == "frames" else tmp_path
    done = run(data, preset="popularity")
    cases, had = list(done.export()), of(log, "train", "valid", "test")
    assert sorted((case["user"], case["target"]) for case in cases) == pairs(log, "test")
    for case in cases:
        assert case["history"] == of(log, "train")[case["user"]]
        assert {*case["candidates"]} & {*had[case["user"]]} == {case["target"]}
    assert (done.summary.users, done.summary.cases, done.summary.unevaluable) == (9, 18, 3)
    assert done.known().groupby("user")["item"].agg(list).to_dict() == of(log, "train")


def test_warmup_takes_the_last_training_item_and_dev_the_validation_item(log):
    done = run(from_frames(log), preset="memory", split="dev")
    assert [(r.user, r.target) for r in done.results()] == pairs(log, "valid")
    assert all(r.target == of(log, "train")[r.user][-1] for r in done.results(warmup=True))
    merged = known_interactions(from_frames(log), {"data.merge_valid": True}, before_warmup=True)
    assert merged.query("user == 'u1'")["item"].tolist() == of(log, "train")["u1"]


def test_candidate_lists_come_back_and_one_without_its_target_is_counted(log):
    lists = lists_for(log)
    lists.at[0, "candidates"] = lists.at[0, "candidates"][1:]
    done = run(from_frames(log, candidates=lists), preset="popularity")
    found = {(c["user"], c["target"]): sorted(c["candidates"]) for c in done.export()}
    assert found == {(user, target): sorted(each) for user, target, each in lists[1:].to_numpy()}
    assert f"1 test case, such as item '{lists.at[0, 'target']}'" in done.summary.warnings[0]


def test_two_clicks_in_one_impression_share_its_ranking(log):
    rows = log[log["split"] == "train"].assign(clicked=1, impression_id="")
    shown = [item for item in ITEMS if item not in of(log, "train")["u0"]][:5]
    last = {"user": "u0", "item": shown, "time": START + 9 * DAY, "split": "test"}
    last |= {"clicked": [1, 0, 1, 0, 0], "impression_id": "7"}
    data = from_frames(pd.concat([rows, pd.DataFrame(last)]))
    scores = pd.DataFrame({"user": "u0", "item": shown, "score": [5, 4, 3, 2, 1]})
    done = run(data, recommender=scores, negatives="shipped", metrics=["map@5"])
    assert sorted(case["rank"] for case in done.export()) == [1, 3]
    assert done.metrics["map@5"] == pytest.approx((1 + 2 / 3) / 2)


def test_over_the_whole_catalogue_a_user_has_one_ranking(log):
    done = run(from_frames(log), preset="itemknn", negatives="all", metrics=["recall@55"])
    cases = done.to_frame().assign(ranking=lambda frame: frame["ranking"].map(tuple))
    assert len(cases) == 18 and (cases.groupby("user")["ranking"].nunique() == 1).all()
    recall = (cases["rank"] <= 10).groupby(cases["user"]).mean().mean()
    assert done.metrics["recall@10"] == pytest.approx(recall)
    assert done.settings.transmit["retrieve"]["count"] == 55
    assert len({(r.user, r.popularity_rank) for r in done.results()}) == 18


def test_paired_tests_and_the_report_go_by_user(log):
    data, tests = from_frames(log), of(log, "test")
    wrong = run(data, recommender=lambda user, items: [i not in tests[user] for i in items])
    right = run(data, recommender=lambda user, items: [i in tests[user] for i in items])
    found = compare(wrong, right)
    assert (found.users, found.only_b, found.p) == (9, 9, pytest.approx(2 / 2**9))
    assert "18 test cases of 9 users" in write_report(wrong, right, out="r.html").read_text()


@pytest.mark.parametrize("check", [assert_at_chance_on_random_targets, assert_blind_to_targets])
@pytest.mark.parametrize("kind", ["given", "date", "lists"])
def test_nothing_leaks_under_any_split(log, check, kind):
    if kind == "date":
        check(from_frames(log.drop(columns="split")), DATE, preset="harp-plus")
    else:
        check(from_frames(log, candidates=lists_for(log) if kind == "lists" else None))


def test_the_checks_catch_a_later_test_item_that_is_known(log, monkeypatch):
    honest = Split.known

    def too_soon(split):
        return [*honest(split), *(held[2] for held in split.held_out.values() if held[2:])]

    monkeypatch.setattr(Split, "known", too_soon)
    with pytest.raises(AssertionError, match=r"test target of .* is in the graph"):
        assert_blind_to_targets(from_frames(log), preset="popularity")


def test_nothing_after_the_date_changes_a_request(log):
    def requests(rows):
        mind, asked = recording()
        run(from_frames(rows.drop(columns="split")), DATE, mind=mind)
        return {request.model_dump_json() for request in asked}

    early, late = log[log["split"] != "test"], log[log["split"] == "test"]
    before = requests(log)
    assert (
        requests(pd.concat([early, late.assign(rating=1, time=late["time"][::-1].array)])) == before
    )
    # With every later row replaced by one, the only new requests are for that one case.
    other = requests(pd.concat([early, late[:1].assign(user="u0", item="new")]))
    assert len(other - before) == 2


def test_listed_negatives_are_for_the_papers_studies_on_its_own_data(movies):
    data = load_dataset(movies)
    data = replace(data, items={**data.items, **{f"x{n}": Item(id=f"x{n}") for n in range(120)}})
    yelp = replace(data, about=data.about.model_copy(update={"benchmark": "yelp"}))

    def shares(*arguments, **more):
        (done,) = ablate(*arguments, users=6, **more).runs
        return sum(item[0] == "x" for r in done.results() for item in r.candidates) / (6 * 9)

    assert 0.3 < shares(yelp, "significance") < 0.7
    assert shares(data, "significance") == shares(yelp, "significance", negatives="uniform") == 0


def test_a_run_shows_and_keeps_the_warnings_of_reading(log, tmp_path):
    text = log.drop(columns="split").assign(title="Été").to_csv(index=False)
    (tmp_path / "log.csv").write_bytes(text.encode("cp1252"))
    said = harp("run", "log.csv", "--preset", "random", "--name", "r").stderr
    assert "Warning: log.csv is not UTF-8" in said
    assert "data.encoding" in harp_json("runs")[0]["warnings"][0]


def test_a_user_who_was_filtered_out_is_told_by_what(log):
    rows = pd.concat([log, log[:1].assign(user="u99")]).drop(columns="split")
    done = run(from_frames(rows), {"data.k_core": 2}, preset="random", candidates=2, name="r")
    with pytest.raises(InputError, match=r"data\.k_core=2"):
        done.trace("u99")
    assert "data.k_core=2" in harp("recommend", "r", "u99").stderr


def test_a_closed_loop_starts_from_what_was_known_at_the_date(log):
    done = simulate(from_frames(log.drop(columns="split")), DATE, rounds=2, preset="popularity")
    assert (done.summary.users, len(done.summary.rounds)) == (12, 2)
    assert len(done.known()) == 12 * 6
