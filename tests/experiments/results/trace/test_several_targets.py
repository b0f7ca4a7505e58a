"""Users with three test items: each in a ranking of its own, or all in one."""

import re

import pandas as pd
import pytest

from harp.experiments import misses, run, swap
from harp.experiments.report import mechanism, users
from harp.experiments.results.analysis.replays import moved
from harp.experiments.results.trace.survey import exposure
from harp.experiments.viewer.server import make_app
from tests.support.command import harp
from tests.support.data import write_movielens
from tests.support.reports import gathered

USERS = 6


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    data = write_movielens(tmp_path_factory.mktemp("several") / "films", users=16, items=45)
    rows = pd.read_csv(data / "ratings.csv").sort_values("timestamp")
    from_the_end = rows.groupby("userId").cumcount(ascending=False)
    rows["split"] = from_the_end.map(lambda at: "test" if at < 3 else "train")
    rows.to_csv(data / "ratings.csv", index=False)
    store = data.parent / "harp.db"
    return {n: run(data, users=USERS, negatives=n, store=store) for n in ("uniform", "all")}


@pytest.mark.parametrize("negatives", ["uniform", "all"])
def test_every_case_has_a_row_and_every_miss_a_cause(runs, negatives):
    finished = runs[negatives]
    cases = list(finished.export())
    assert len(cases) == 3 * USERS
    assert set(misses(finished)) == {(c["user"], c["target"]) for c in cases if c["rank"] != 1}
    client = make_app(finished.store).test_client()
    page = client.get("/run", query_string={"run": finished.name}).text
    links = re.findall(r'<td><a href="(/user[^"]+)"', page)
    assert (len(links), len(set(links))) == (len(cases), USERS * (1 if negatives == "all" else 3))


def test_a_shared_ranking_counts_once(runs):
    finished = runs["all"]
    replay, _ = swap(finished, without=finished.results()[0].user)
    with finished.traced() as trace, replay.traced() as other:
        items, changed = exposure(trace), [(m.user, m.round) for m in moved(trace, other)]
    assert sum(each.shown for each in items) == USERS
    assert len(changed) == len(set(changed)) > 0


def test_a_shared_ranking_shows_all_of_its_targets(runs):
    finished, cases = runs["all"], runs["all"].to_frame().dropna(subset="rank")
    client = make_app(finished.store).test_client()
    for user, own in cases.groupby("user"):
        page = client.get("/user", query_string={"run": finished.name, "id": user}).text
        assert page.count("★ target") == len(own)
        best, versus = own.sort_values("rank").iloc[0], finished.contrast(user)
        assert (versus and versus.target.item.id) == (None if best["rank"] == 1 else best.target)
    story = harp("trace", finished.name, user, "--store", finished.store).stdout
    assert len(re.findall(r"\d ★", story)) == 1 + len(own) > 2


def test_the_report_keeps_its_analyses_of_users_and_misses(runs):
    finished = runs["uniform"]
    data = finished.dataset()
    rungs = [run(data, users=USERS, preset=p) for p in ("memory", "monologue", "dialogue")]
    (group,) = gathered([*rungs, finished]).groups
    sections = (users.by_profile, users.miss_causes, mechanism.repairs, mechanism.identifiability)
    parts = (part for make in sections for each in make(group) for part in each.parts)
    rows = {part.name: part.rows for part in parts if hasattr(part, "rows")}
    missed = [sum(case["rank"] != 1 for case in each.export()) for each in (*rungs, finished)]
    assert [row[1].value for row in rows["misses"]] == missed
    assert rows["repairs"][-1][-1].value == missed[0] - missed[-1]
    assert sum(row[1].value for row in rows["clusters"]) == USERS
    assert rows["identifiability"][-1][-1] == "too few"  # 18 rankings would be enough for E3
