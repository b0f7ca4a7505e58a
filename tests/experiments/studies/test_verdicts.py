"""A verdict says what it found, what it could not have found, and can gate a user's CI."""

import csv
import html
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel
from statsmodels.stats.power import TTestPower

from harp.experiments import compare, run, simulate, swap, sweep, write_report
from harp.experiments.environments.measures import gini
from harp.experiments.results.statistics.significance import needed
from harp.protocols import Address, Agent, InputError, Query, Sync, Write
from tests.support.command import harp, harp_json
from tests.support.own_code import QUICK, write_code, write_shop

FIVE = range(1, 6)


@pytest.fixture(autouse=True)
def _shop_and_code():
    write_shop(), write_code()


def loop(settings=None, **more):
    return simulate("shop", {**QUICK, **(settings or {})}, **{"rounds": 2, **more})


def test_a_gap_that_is_the_same_in_every_seed_is_claimed():
    def is_short(slates, world):
        return len(slates[0].items) == 4

    a, b = (
        loop({"loop.slate": size, "loop.measures": is_short}, preset="random", seeds=FIVE, rounds=1)
        for size in (5, 4)
    )
    found = compare(a, b)
    assert "is_short" in found.differing
    assert "is short +1.000, the same in every seed" in found.verdict
    assert "is_short" not in compare(a[:2], b[:2]).differing

    own = compare(a, b, on="is_short")
    assert (own.outcome, own.fails("higher"), own.fails("lower")) == ("higher", True, False)
    with pytest.raises(InputError, match="cannot know which end of is_short is worse"):
        own.fails("worse")


def test_one_measure_decides_and_gates():
    a, b = (loop(preset=p, seeds=FIVE, name=p) for p in ("random", "popularity"))
    found = harp_json("compare", "random", "popularity", "--on", "Gini")
    means = [[np.mean([r["gini"] for r in e.summary.rounds]) for e in side] for side in (a, b)]
    assert found["measures"]["gini"]["p"] == pytest.approx(ttest_rel(*means).pvalue)
    assert (found["on"], found["differing"], found["outcome"]) == ("gini", ["gini"], "worse")
    assert found["measures"]["coverage"]["p"] is None
    for words, status in {
        "random popularity --on gini --fail-if worse": 1,
        "popularity random --on gini --fail-if worse": 0,
        "random popularity --on coverage --fail-if worse --json": 1,
        "random popularity --on gini --fail-if lower": 0,
        "random popularity --on retention --fail-if worse": 0,
        "random-seed1 popularity-seed1 --on gini --fail-if worse": 2,
        "random popularity --fail-if worse": 2,
        "random popularity --on ginni": 2,
    }.items():
        assert harp("compare", *words.split()).exit_code == status, words


def missed(ranking, targets):
    return float(ranking[0] not in targets)


def test_ranking_runs_are_judged_on_any_metric(movies):
    for name, preset in {"good": "itemknn", "bad": "random"}.items():
        run(movies, preset=preset, name=name, metrics=["ndcg@10", missed])
    assert compare("good", "bad", on="missed").outcome == "higher"
    found = compare("good", "bad", on="ndcg@10")
    assert found.p == found.metrics["ndcg@10"].p and "NDCG@10 goes from" in found.verdict
    gates = (
        harp("compare", *pair, "--fail-if", "worse") for pair in (("good", "bad"), ("bad", "good"))
    )
    assert [each.exit_code for each in gates] == [1, 0]


@pytest.mark.parametrize("gaps", [[0.1, -0.05, 0.02, 0.06], [3, -2, 1, -1, 0.5], [1, 1.4, 0.2]])
def test_the_seeds_needed_are_those_of_a_power_analysis(gaps):
    effect, size = np.mean(gaps) / np.std(gaps, ddof=1), needed(gaps)
    power = TTestPower().power
    assert power(effect, size, 0.05) >= 0.8 > power(effect, size - 1, 0.05) - 1e-3


def reshuffling(user, world, count):
    return random.sample(sorted(world.listings), 20)


def test_a_verdict_that_finds_nothing_says_what_it_would_take():
    a, b = (loop(recommender=each, seeds=[1, 2, 3]) for each in ("mine.py:shuffling", reshuffling))
    found = compare(a, b, on="satisfaction")
    assert found.outcome == "none" and found.seeds_needed > 3
    assert f"about {found.seeds_needed:,} seeds" in found.verdict


def test_empty_slates_leave_no_verdict():
    found = compare(*(loop(recommender=f"mine.py:{n}", seeds=[1, 2]) for n in ("top", "owned")))
    assert not (found.conclusive or found.differing)
    assert "48 of the 48" in found.verdict and any("dropped" in each for each in found.warnings)


def test_those_who_leave_count_at_their_worst_in_regret():
    world = {"data.synthetic": {"users": 10, "items": 40, "history": 5}, "loop.user": "truth"}
    empty = simulate(
        "synthetic", world | {"loop.patience": 1}, rounds=2, recommender="mine.py:nothing"
    )
    first, second = empty.summary.rounds
    assert first["retention"] == 0 and second["regret"] == first["regret"] > 0


@pytest.mark.parametrize("change", [{"loop.user": "fitted"}, {"loop": {"pickiness": 0.5}}])
def test_a_fork_that_changes_the_users_says_so(change):
    found = swap(loop(preset="popularity"), change, from_round=2).comparison
    assert any("The simulated users differ" in each for each in found.warnings)


class Pollster(Agent):
    after: tuple[str, ...] = ("offer",)

    def join(self, world):
        return [Address("poll:1")]

    async def receive(self, turn, inbox):
        await turn.enquire(Address.user("u1"), Query(text="Happy?"))


def reversed_top(user, world, count):
    has = world.interactions(user.address)
    return sorted(item.id for item in world.agents("item") if item not in has)[:5][::-1]


@pytest.mark.parametrize(
    ("start", "change", "why"),
    [
        (
            {"recommender": reversed_top},
            {"recommender": lambda user, world, count: reversed_top(user, world, count)[::-1]},
            "nobody heeds position",
        ),
        ({"preset": "ease"}, {"transmit.speak": "boastful"}, "nobody reads the pitch"),
        ({"preset": "ease"}, {"agents.poll": Pollster}, "nobody answered the Query to users"),
        ({"preset": "ease"}, {"understand.gate": "homophily"}, "reads no neighbour"),
        ({"preset": "popularity"}, {"loop.refit_every": 1}, "fits nothing"),
    ],
)
def test_it_says_why_no_difference_was_possible(start, change, why):
    parent = loop(start)
    for round in (None, 1):
        found = swap(parent, change, from_round=round).comparison
        assert found.verdict.startswith("No difference") and why in found.verdict


def test_a_ranking_run_says_so_too():
    found = swap(run("shop", preset="ease"), {"transmit.retrieve": "popular"}).comparison
    assert "nothing is retrieved" in found.verdict


def test_the_report_of_two_groups_says_what_compare_says(movies):
    for preset in ("random", "itemknn"):
        sweep(movies, {"seed": [1, 2, 3]}, preset=preset, name=preset)
    found, page = compare("random", "itemknn"), write_report("random", "itemknn").read_text()
    assert found.verdict in html.unescape(page)
    tables = {
        name: list(csv.DictReader(Path(f"report/tables/{name}.csv").read_text().splitlines()))
        for name in ("paired", "main")
    }
    hit, (paired,) = found.metrics["hit@1"], tables["paired"]
    assert (float(paired["Gain in Hit@1"]), float(paired["p"])) == (hit.difference, hit.p)
    assert [float(row["Hit@1"]) for row in tables["main"]] == pytest.approx([hit.a, hit.b])


class Writer(Agent):
    after: tuple[str, ...] = ("warm-up",)

    def join(self, world):
        return [Address("writer:1")]

    async def receive(self, turn, inbox):
        for user in ("u1", "u2", "u3"):
            turn.send(Sync, Write(to=Address.user(user), text=f"A secret for {user}."))


def test_one_note_does_not_follow_from_another():
    finished = run("shop", {"agents.writer": Writer, "transmit.neighbours": "off"})
    cue, first, *others = finished.trace("writer:1")
    assert {each.parents for each in (first, *others)} == {(cue.id,)}
    assert {each.agent for each in finished.spread(first)} == {"user:u1"}


def test_a_spread_s_headline_counts_those_who_got_the_text(movies):
    finished = run(movies, {"loop.rounds": 3, "loop.user": "fixed"}, users=10)
    note = finished.trace(kind="Write", round=1)[0]
    reached = finished.spread(note)
    quoted = {each.agent for each in reached if each.quoted}
    assert len(quoted) < len({each.agent for each in reached})
    assert (
        f"It reached {len(quoted)} agent"
        in harp("trace", finished.name, "--spread", note.id).stdout
    )


def test_the_measures_can_be_worked_out_from_the_exposure():
    write_shop(users=6, items=200)
    adding = {"loop.interventions": [{"round": 2, "add_items": [{"id": "new", "title": "tea"}]}]}
    finished = loop(adding, preset="popularity")
    shown, last = finished.exposure()["shown"], finished.summary.rounds[-1]
    assert (shown > 0).mean() == pytest.approx(last["coverage"], abs=1e-5)
    assert gini(shown) == pytest.approx(last["gini"], abs=1e-5)
