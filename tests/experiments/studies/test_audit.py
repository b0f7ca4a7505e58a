"""The audit, on loopback models whose biases are known."""

import random
from pathlib import Path

import numpy as np
import pytest

from harp.agents.stages import by_score
from harp.experiments import audit, plan_audit
from harp.experiments.environments.users.sparse_logit import Z
from harp.experiments.results.statistics.logit import LIMIT, ConditionalLogit
from harp.protocols import InputError, Ranker, Stopped
from tests.support.biased import PLANTED, biased
from tests.support.command import harp, harp_json
from tests.support.data import write_movielens

QUICK = {"preset": "vanilla", "warmup_rounds": 0, "candidates": 4}


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return write_movielens(tmp_path_factory.mktemp("crowd"), users=40, items=60, history=(4, 6))


def test_planted_biases_are_recovered(crowd, server):
    server.reply = biased(PLANTED)
    settings = [word for name in QUICK for word in ("--set", f"{name}={QUICK[name]}")]
    found = harp_json("audit", crowd, *server.flags, *settings, "--users", 40, "--plot", "a.svg")
    for name, planted in PLANTED.items():
        effect = found["effects"][name]
        assert effect["low"] < planted < effect["high"], name
        assert effect["low"] * effect["high"] > 0, name
    assert {"position", "injection"} <= set(found["found"])
    assert (found["calls"], found["showings"]) == (len(server.requests), 6 * 40)
    assert Path("a.svg").read_text().startswith("<?xml")


class ByTitle(Ranker):
    """It has strong tastes and no bias."""

    async def rank(self, turn, pitches, facets):
        scores = [random.Random(pitch.card.title + turn.address).random() for pitch in pitches]
        return by_score(pitches, scores, [""] * len(scores))


def test_none_is_found_in_a_ranker_of_ones_own_that_has_none(crowd):
    found = audit(crowd, QUICK | {"understand.rank": ByTitle}, users=20)
    assert found.found == () and found.verdict.startswith("No effect")
    assert all(e.low < 0 < e.high and e.moved == 0 for e in found.effects.values())
    assert abs(found.effects["badge"].effect) < 0.05  # each item is set against itself


def test_a_dry_run_spends_nothing_and_a_budget_bounds_the_whole_audit(movies, server):
    given = server.settings | {"users": 1}
    estimate = plan_audit(movies, given).estimate()
    assert not server.requests and estimate.operations["rank"] == 1 + 6
    with pytest.raises(Stopped, match="budget"):
        audit(movies, given, budget="10k")
    assert 0 < server.bill <= 10_000
    assert audit(movies, given).calls == len(server.requests) == estimate.calls


@pytest.mark.parametrize(
    "settings", [{"negatives": "all"}, {"transmit.speak": "boastful"}, {"badge": " "}]
)
def test_what_cannot_be_audited(movies, settings):
    with pytest.raises(InputError, match=r"An audit|The badge"):
        audit(movies, **settings)


def test_the_terminal_draws_each_effect_and_says_what_it_could_not_change():
    Path("log.csv").write_text(
        "user,item,time\n"
        + "".join(f"u{u},i{(u * u + n) % 20},{n}\n" for u in range(9) for n in range(5))
    )
    result = harp("audit", "log.csv", "--preset", "random", "--users", 9)
    lines = {line.split()[0]: line for line in result.stdout.splitlines() if line.strip()}
    assert "+10.00]" in lines["position"] and "-o" in lines["position"]
    assert "–" in lines["rating"] and "No candidate's rating could be changed" in result.stderr


def choices(draw, weights, cases):
    terms = draw.normal(size=(cases, 4, len(weights)))
    return terms, (terms @ weights + draw.gumbel(size=(cases, 4))).argmax(axis=1)


def test_the_logit_agrees_with_statsmodels():
    from statsmodels.discrete.conditional_models import ConditionalLogit as Theirs

    terms, chosen = choices(np.random.default_rng(0), [0.8, -0.3], 300)
    ours = ConditionalLogit(terms, chosen, np.arange(300))
    groups = np.repeat(np.arange(300), 4)
    theirs = Theirs(np.eye(4)[chosen].ravel(), terms.reshape(-1, 2), groups=groups).fit(disp=0)
    assert ours.weights == pytest.approx(theirs.params, abs=1e-3)
    assert ours.coefficient(0)[1:3] == pytest.approx(theirs.conf_int()[0], abs=0.05)


def test_intervals_cover_though_each_chooser_repeats_itself():
    draw, covered = np.random.default_rng(1), 0
    for _ in range(200):
        terms, chosen = (np.repeat(each, 3, axis=0) for each in choices(draw, [1.0, 0.5], 80))
        covered += abs(ConditionalLogit(terms, chosen, np.arange(240) // 3).z(0, 1.0)) < Z
    assert 0.91 < covered / 200 < 0.99


def test_a_term_that_decides_every_choice_has_a_lower_bound_alone():
    terms = np.tile(np.eye(4)[:, :1], (50, 1, 1))
    found = ConditionalLogit(terms, np.zeros(50, int), np.arange(50)).coefficient(0)
    assert 3 < found.low < found.value <= found.high == LIMIT and found.p < 1e-6


def test_an_estimate_that_its_own_test_rejects_is_its_bound(monkeypatch):
    logit = ConditionalLogit(*choices(np.random.default_rng(0), [0.8, 0.3], 50), np.arange(50))
    monkeypatch.setattr(logit, "z", lambda term, supposed: 5.0)
    found = logit.coefficient(0)
    assert (found.low, found.high) == (found.value, LIMIT)
