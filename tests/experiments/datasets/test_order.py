"""The order of a log is what its evidence says, and never that of an export's sorting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harp.experiments import describe_dataset, run, simulate
from harp.experiments.datasets.dataset import Dataset
from tests.experiments.datasets.samples import (
    choices,
    framed,
    last_choices,
    load_text,
    said,
    targets,
)

LOG = choices()
LAST = last_choices(LOG)
PAIRS = LOG[["user", "item"]]
STEP = LOG["step"]
MAY = 1_714_953_600  # 2024-05-06
DAY = {"date": "2024-05-06"}


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed)


def clock(step):
    return f"{7 + step}:30"


@pytest.mark.parametrize(
    "columns",
    [
        {**DAY, "time_ms": (MAY + STEP) * 1000},
        {**DAY, "zeitpunkt": (MAY + 60 * STEP) * 10**6},
        {**DAY, "time": (MAY + STEP) * 1000},
        {**DAY, "began": (MAY + STEP).astype(str).where(STEP > 0, "")},
        {**DAY, "time_ms": STEP * 1731},
        {**DAY, "Uhrzeit": STEP.map(clock)},
        {**DAY, "orden": STEP + 1},
        {**DAY, "position": STEP * 2},
        {**DAY, "session_id": LOG["user"] * 2 + STEP // 4, "n": STEP % 4},
        {"day": "2024-05-06", "played_at": MAY + STEP},
        {"reihenfolge": STEP},
        {"Datum": (STEP + 13).astype(str) + ".05.2024"},
        {"visit": LOG["user"] * 2 + STEP // 4, "pos": STEP % 4},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_a_finer_column_orders_the_rows(columns):
    dataset = framed(shuffled(PAIRS.assign(**columns)))
    assert targets(dataset) == LAST
    assert not dataset.about.warnings


@pytest.mark.parametrize(
    ("columns", "stated"),
    [
        ({"watch_time": STEP * 17 + 5}, {}),
        ({"event_id": np.arange(len(LOG)) + 7000}, {}),
        ({"rank": STEP + 1}, {}),
        ({"time_ms": (MAY + STEP) * 1000}, {"time": "date"}),
    ],
)
def test_a_column_that_only_might_is_named_with_a_setting_that_works(columns, stated):
    (name,) = columns
    frame = shuffled(PAIRS.assign(**DAY, **columns))
    unsure = framed(frame, columns=stated)
    part = "time" if stated else "sequence"
    assert f"data.columns.{part}='{name}'" in " ".join(unsure.about.warnings)
    assert targets(unsure) != LAST == targets(framed(frame, columns={part: name}))


def test_hours_and_minutes_in_columns_of_their_own_are_named():
    notes = said(framed(PAIRS.assign(**DAY, hour=STEP // 3 + 7, minute=STEP % 3 * 20)))
    assert "data.columns.sequence='hour'" in notes


def relabelled(frame):
    """Sorted by the old ids, which nothing shows any more."""
    names = np.random.default_rng(1).permutation(100)
    return frame.sort_values(["user", "item"]).assign(item=lambda f: names[f["item"]])


RATED = PAIRS.assign(rating=np.random.default_rng(0).integers(1, 6, len(LOG)))
SORTINGS = {
    "item": lambda f: f.sort_values(["user", "item"]),
    "item, falling": lambda f: f.sort_values(["user", "item"], ascending=False),
    "item as text": lambda f: f.astype({"item": str}).sort_values(["user", "item"]),
    "item first": lambda f: f.sort_values(["item", "user"]),
    "prefixed": lambda f: f.sort_values(["user", "item"]).assign(item="i" + f["item"].astype(str)),
    "hidden ids": relabelled,
    "two exports": lambda f: pd.concat(f[at::2].sort_values(["user", "item"]) for at in (0, 1)),
    "rating": lambda f: f.sort_values(["user", "rating"], ascending=[True, False]),
    "rating first": lambda f: shuffled(f).sort_values("rating"),
    "plays": lambda f: f.sort_values(["user", "rating"]).rename(columns={"rating": "play_count"}),
}


@pytest.mark.parametrize("sorting", SORTINGS)
def test_sorted_rows_have_no_order_and_the_seed_draws_one(sorting):
    frame = SORTINGS[sorting](RATED)
    dataset = Dataset.from_parts(framed(frame).to_parts())
    by_rows = {str(u): str(i) for u, i in zip(frame["user"], frame["item"], strict=True)}
    assert sum(by_rows[user] == item for user, item in targets(dataset).items()) < 15  # 5 by chance
    assert targets(dataset, seed=1) != targets(dataset, seed=2)
    assert "sorted by" in said(dataset) and "data.row_order=time" in said(dataset)
    assert targets(framed(frame, row_order="time")) == by_rows


def numbered_as_met(frame):
    return frame.assign(item=pd.factorize(frame["item"])[0])


@pytest.mark.parametrize(
    ("frame", "warns"),
    [
        (LOG, False),
        (numbered_as_met(choices(items=5000)), False),
        (LOG.assign(item=np.arange(len(LOG))), True),
        # Articles that are numbered as they appear, and read by users in turn.
        (LOG.assign(item=STEP * 9 + LOG["item"] % 9).sort_values("step", kind="stable"), True),
    ],
    ids=["plain", "numbered as met", "all new", "a stream"],
)
def test_rows_that_may_follow_time_keep_their_order_and_say_so(frame, warns):
    dataset = framed(frame[["user", "item"]])
    assert targets(dataset) == last_choices(frame)
    assert "data.row_order=none" in said(dataset)
    assert bool(dataset.about.warnings) == warns


def test_lists_are_sequences_unless_every_one_is_sorted(tmp_path):
    def lists(frame):
        lines = (f"{user} {' '.join(map(str, own))}\n" for user, own in frame.groupby("user").item)
        return load_text(tmp_path, "".join(lines), "shop.txt")

    assert targets(lists(LOG)) == LAST
    assert lists(LOG.sort_values("item")).about.unordered


def test_a_time_that_is_the_same_for_all_of_a_user_is_no_order():
    dataset = framed(PAIRS.assign(**DAY))
    assert len(targets(dataset)) == len(LAST)
    assert "no order" in dataset.about.warnings[0]


def untidy_log():
    """With baskets, tied repeats that disagree, titles that vary, exposures and a finer time."""
    log, draw = choices(users=16, items=40, each=9), np.random.default_rng(3)
    log = pd.concat([log, log[::5]], ignore_index=True)
    return log.drop(columns="step").assign(
        date="2024-05-06",
        started_at=MAY + log["step"] // 2,
        order_id=log["user"] * 10 + log["step"] // 2,
        rating=draw.integers(1, 6, len(log)),
        review=draw.choice(["funny", "sad", ""], len(log)),
        clicked=(draw.random(len(log)) < 0.85).astype(int),
        title=[f"Thing {item}" + " new" * (draw.random() < 0.1) for item in log["item"]],
        genre=np.array(["jazz", "folk", "soul"])[log["item"] % 3],
        brand=np.array(["Acme", "Bolt"])[log["item"] % 2],
        author=np.array(["Ann", "Bob", "Cy", "Di", "Ed"])[log["item"] % 5],
    )


def results(frame, store):
    dataset = framed(frame)
    ranked = run(dataset, preset="harp", store=store)
    looped = simulate(dataset, preset="itemknn", rounds=1, store=store)
    return list(ranked.export()), list(looped.export())


@pytest.fixture(scope="module")
def as_written(tmp_path_factory):
    return results(untidy_log(), tmp_path_factory.mktemp("order") / "harp.db")


@settings(max_examples=4)
@given(st.integers(0, 999), st.permutations(list(untidy_log())))
def test_with_times_no_order_of_rows_or_columns_changes_a_result(
    tmp_path_factory, as_written, seed, columns
):
    store = tmp_path_factory.mktemp("order") / "harp.db"
    assert results(shuffled(untidy_log(), seed)[columns], store) == as_written
    assert len(as_written[0]) == 16


@settings(max_examples=2)
@given(st.integers(0, 999))
def test_without_times_sorted_rows_give_the_figures_of_shuffled_ones(tmp_path_factory, seed):
    log = choices(users=400, seed=seed).drop(columns="step")
    log["rating"] = (5 - log["item"] // 8).clip(1)  # the popular ones are the best liked
    store = tmp_path_factory.mktemp("order") / "harp.db"

    def mrr(frame, **reading):
        return run(framed(frame, **reading), preset="popularity", store=store).metrics["mrr"]

    expected = pytest.approx(mrr(shuffled(log, seed)), abs=0.085)  # 3.5 standard errors
    for sorting in ("item", "rating"):
        assert mrr(SORTINGS[sorting](log)) == expected
    assert mrr(SORTINGS["item"](log), row_order="time") != expected


MANY = choices(users=150).drop(columns="step")
MANY_RATED = MANY.assign(rating=np.random.default_rng(0).integers(1, 6, len(MANY)))


@pytest.mark.parametrize(
    ("sorting", "symptom"),
    [
        ("item", "Popularity does worse than chance"),
        ("item", "has a higher id than 100%"),
        ("rating", "has a lower rating than"),
    ],
)
def test_a_time_that_only_numbers_sorted_rows_is_caught_by_its_test_items(sorting, symptom):
    frame = SORTINGS[sorting](MANY_RATED).assign(timestamp=np.arange(len(MANY)))
    (warning,) = [w for w in describe_dataset(framed(frame)).warnings if symptom in w]
    assert "'timestamp' is not when an item was chosen" in warning


def test_the_warning_reaches_runs_and_loops_and_a_sound_log_has_none():
    wrong = framed(SORTINGS["item"](MANY), row_order="time")
    ranked, looped = run(wrong, preset="random"), simulate(wrong, preset="random", rounds=1)
    assert ranked.summary.references["popularity"].metrics["mrr"] < 0.29  # chance is .293
    for summary in (ranked.summary, looped.summary):
        assert "worse than chance" in summary.warnings[0]
        assert "data.row_order=none" in summary.warnings[0]
    assert run(framed(MANY_RATED), preset="random").summary.warnings == ()


def test_made_up_data_is_not_doubted_for_its_order():
    shape = {"data.synthetic": {"users": 600, "misleading": 0.6}}
    assert run("synthetic", shape, preset="random", users=1).summary.warnings == ()
