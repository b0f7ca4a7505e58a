from pathlib import Path

import pytest

from harp.agents.stages import MindRanker
from harp.experiments.config.presets import LADDER
from harp.experiments.datasets.split import Split
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from harp.experiments.runner.population import Population
from harp.protocols import Ranking
from tests.support import ROOT
from tests.support.data import write_movielens
from tests.support.minds import failing_at


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return write_movielens(tmp_path_factory.mktemp("crowd"), users=80, history=(4, 7))


@pytest.mark.parametrize("preset", LADDER)
def test_random_targets_are_found_by_chance(crowd, preset):
    assert_at_chance_on_random_targets(crowd, preset=preset)


@pytest.mark.parametrize("settings", [*({"preset": p} for p in LADDER), {"profile_first": True}])
def test_no_request_depends_on_the_target(movies, settings):
    assert_blind_to_targets(movies, settings)


NEW = [
    {"preset": "interview"},
    {"transmit.speak": "tailored", "transmit.speak.by_mind": True},
    {"transmit.speak": "boastful"},
    {"agents.seller": f"{ROOT}/examples/seller.py:Seller"},
    {"understand.gate": f"{ROOT}/examples/learned_gate.py:LearnedGate"},
    {"transmit.neighbours": "friends", "data.files.links": "links.csv"},
]
CHECKS = [assert_at_chance_on_random_targets, assert_blind_to_targets]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("settings", NEW)
def test_agents_that_talk_learn_nothing_held_out(crowd, check, settings):
    Path("links.csv").write_text("source,target\n" + "".join(f"u{n},u{n + 8}\n" for n in range(70)))
    check(crowd, settings, users=12)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(("round", "label"), [(0, "warm-up"), (1, "test")])
def test_the_checks_catch_edges_that_are_known_too_soon(crowd, monkeypatch, check, round, label):
    honest = Split.known

    def too_soon(split):
        return [*honest(split), *(held[round] for held in split.held_out.values())]

    monkeypatch.setattr(Split, "known", too_soon)
    with pytest.raises(AssertionError, match=f"{label} target of .* is in the graph"):
        check(crowd, users=5)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(("round", "label"), [(1, "warm-up"), (2, "test")])
def test_the_checks_catch_a_ranker_that_peeks(crowd, monkeypatch, check, round, label):
    environments, begin = [], Population.__init__

    def spy(population, environment, settings):
        environments.append(environment)
        begin(population, environment, settings)

    class Peeking(MindRanker):
        async def rank(self, turn, pitches, facets):
            placings = (await super().rank(turn, pitches, facets)).placings
            target = turn.round == round and environments[-1].target(turn.owner, round)
            return Ranking(placings=sorted(placings, key=lambda each: each.item != target))

    monkeypatch.setattr(Population, "__init__", spy)
    with pytest.raises(AssertionError, match=label):
        check(crowd, {"understand.rank": Peeking}, users=12)


@pytest.mark.parametrize("check", CHECKS)
def test_a_mind_that_fails_every_case_shows_nothing(crowd, check):
    with pytest.raises(AssertionError, match="cases failed"):
        check(crowd, mind=failing_at("rank"), users=5)
