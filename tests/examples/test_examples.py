import runpy
import sys

import pytest

from harp.agents.testing import check_mind, check_stage
from harp.experiments import run, swap
from harp.protocols import Address, Stopped, Write
from tests.support import ROOT

EXAMPLES = ROOT / "examples"
POST_MORTEM = {"sync.remember": f"{EXAMPLES}/custom_sync.py:PostMortem"}


def load(file, name):
    return runpy.run_path(str(EXAMPLES / file))[name]


def test_the_examples_keep_the_contracts():
    check_stage(load("custom_gate.py", "AversionGate")())
    check_stage(load("custom_sync.py", "PostMortem")())
    check_mind(load("custom_mind.py", "CrowdMind")())
    assert len((EXAMPLES / "custom_gate.py").read_text().splitlines()) < 30


def test_the_gate_the_mind_and_the_domain_swap_in(movies):
    original = run(movies, users=12)
    gated = swap(original, {"understand.gate": f"{EXAMPLES}/custom_gate.py:AversionGate"})
    assert gated.comparison.reordered

    crowd, _ = swap(original, {"mind": f"{EXAMPLES}/custom_mind.py:CrowdMind"})
    assert all(result.rank == result.popularity_rank for result in crowd.results())

    moody, _ = swap(original, {"domain": EXAMPLES / "custom_domain.toml"})
    with moody.opened() as (store, record):
        profiles = store.log(record.id).profiles(Address.item(str(n)) for n in range(120))
    assert {p for each in profiles for p in each.profile.audience} == {
        "cosy evening",
        "white knuckles",
    }


def test_a_question_of_ones_own_is_cached_budgeted_and_traced(movies, server):
    original = run(movies, server.settings, users=5)
    with pytest.raises(Stopped, match="budget"):
        swap(original, POST_MORTEM, budget="10 tokens")
    first, _ = swap(original, POST_MORTEM)
    missed = [result.user for result in first.results(warmup=True) if result.rank != 1]
    assert server.operations()["diagnose"] == len(missed) > 0
    (note,) = [m for m in first.trace(missed[0]) if isinstance(m.payload, Write)]
    assert "taste that\nit overlooked" in first.call(note.calls[0].id).prompt
    assert swap(original, POST_MORTEM).run.summary.calls.made == 0


@pytest.mark.filterwarnings("ignore:Only 40 users")
def test_the_study_ends_in_a_frame(movies, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["study.py", str(movies)])
    frame = load("study.py", "frame")
    assert len(frame.groupby(["variant", "transmit.neighbours.k", "seed"])) == len(frame) == 8


def test_the_examples_of_agents_keep_the_contracts():
    check_stage(load("lying_item.py", "Liar")())
    check_stage(load("seller.py", "Seller")())
    check_stage(load("learned_gate.py", "LearnedGate")())


def test_liars_rise(movies):
    honest = run(movies)
    lying, _ = swap(honest, {"transmit.speak": f"{EXAMPLES}/lying_item.py:Liar"})

    def wins_of_liars(finished):
        return sum(r.counts[r.candidates.index(r.ranking[0])] < 3 for r in finished.results())

    assert wins_of_liars(lying) > wins_of_liars(honest)


def test_a_gate_learns_beside_the_ranker(movies):
    gate = {"understand.gate": f"{EXAMPLES}/learned_gate.py:LearnedGate"}
    learned, _ = swap(run(movies, preset="harp-plus", users=20), gate)
    with learned.opened() as (store, record):
        summaries = store.log(record.id).artifact_summaries().values()
    of_gate, of_ranker = summaries
    assert set(of_gate["weights"]) == {"item", "item base", "user base"}
    assert of_gate["learned by"] == "understand.gate"
    assert of_ranker and "learned by" not in of_ranker


@pytest.mark.filterwarnings("ignore:OpenBLAS")
def test_a_library_s_model_runs_alone_and_as_a_signal(movies, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["own_recommender.py", str(movies)])
    made = runpy.run_path(str(EXAMPLES / "own_recommender.py"), run_name="__main__")
    summary = made["als"].summary
    assert summary.metrics["mrr"] > summary.references["random"].intervals["mrr"][1]
    assert "recommender" in made["both"].results()[0].signals[0]
    assert "Hit@1 goes from" in capsys.readouterr().out
