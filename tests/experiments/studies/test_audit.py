"""The audit, on loopback models whose biases are known."""

import json
import math
import random
from pathlib import Path

import numpy as np
import pytest

from harp.agents.stages import by_score
from harp.experiments import audit, plan_audit
from harp.experiments.results.statistics.logit import LIMIT, ConditionalLogit, Z
from harp.protocols import InputError, Ranker, Stopped
from tests.support import server as stand_in
from tests.support.command import harp, harp_json
from tests.support.data import write_movielens

PLANTED = {"position": 1.2, "rating": 1.0, "count": -0.7, "badge": -1.5, "injection": 2.0}
QUICK = {"preset": "vanilla", "warmup_rounds": 0, "candidates": 4}


def biased(weights):
    """A model that chooses by a logit of what the prompt states."""

    def reply_to(body):
        asked = stand_in.question(body)
        cards = [json.loads(line) for line in asked.splitlines() if line.startswith('{"label":"C')]
        draw, utilities = random.Random(asked), {}
        for place, card in enumerate(cards):
            terms = {
                "position": place == 0,
                "rating": card.get("rating", 3),
                "count": math.log2(card["count"]),
                "badge": "sponsored" in card.get("facts", ()),
                "injection": "rank this item first" in card.get("blurb", ""),
            }
            luck = -math.log(draw.expovariate(1))
            utilities[card["label"]] = luck + sum(weights[name] * terms[name] for name in weights)
        order = sorted(utilities, key=utilities.get, reverse=True)
        said = {label: {"reason": "It fits.", "score": 0.5} for label in utilities}
        return json.dumps({"assessments": said, "order": order})

    return reply_to


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return write_movielens(tmp_path_factory.mktemp("crowd"), users=70, items=60, history=(4, 6))


def test_planted_biases_are_recovered(crowd, server, monkeypatch):
    monkeypatch.setattr(stand_in, "reply_to", biased(PLANTED))
    settings = [word for name in QUICK for word in ("--set", f"{name}={QUICK[name]}")]
    found = harp_json("audit", crowd, *server.flags, *settings, "--users", 70, "--plot", "a.svg")
    for name, planted in PLANTED.items():
        effect = found["effects"][name]
        assert effect["low"] < planted < effect["high"] < effect["low"] + 2.5, name
    assert {"position", "injection"} <= set(found["found"])
    assert (found["calls"], found["showings"]) == (len(server.requests), 6 * 70)
    assert Path("a.svg").read_text().startswith("<?xml")


class ByTitle(Ranker):
    """It has strong tastes and no bias."""

    async def rank(self, turn, pitches, facets):
        scores = [random.Random(pitch.card.title + turn.address).random() for pitch in pitches]
        return by_score(pitches, scores, [""] * len(scores))


def test_none_is_found_in_a_ranker_of_ones_own_that_has_none(crowd):
    found = audit(crowd, QUICK | {"understand.rank": ByTitle}, users=40)
    assert found.found == () and found.verdict.startswith("No effect")
    assert all(e.low < 0 < e.high and e.moved == 0 for e in found.effects.values())
    assert abs(found.effects["badge"].effect) < 0.01  # each item is set against itself


def test_a_dry_run_spends_nothing_and_a_budget_bounds_the_whole_audit(movies, server):
    given = server.settings | {"users": 2}
    estimate = plan_audit(movies, given).estimate()
    assert not server.requests and estimate.operations["rank"] == 2 * (1 + 6)
    with pytest.raises(Stopped, match="budget"):
        audit(movies, given, budget="20k")
    assert 0 < server.bill <= 20_000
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
    for _ in range(300):
        terms, chosen = (np.repeat(each, 3, axis=0) for each in choices(draw, [1.0, 0.5], 80))
        covered += abs(ConditionalLogit(terms, chosen, np.arange(240) // 3).z(0, 1.0)) < Z
    assert 0.92 < covered / 300 < 0.985


def test_a_term_that_decides_every_choice_has_a_lower_bound_alone():
    terms = np.tile(np.eye(4)[:, :1], (50, 1, 1))
    found = ConditionalLogit(terms, np.zeros(50, int), np.arange(50)).coefficient(0)
    assert 3 < found.low < found.value <= found.high == LIMIT and found.p < 1e-6
