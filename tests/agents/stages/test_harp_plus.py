import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array

from harp.agents.domains import load_domain
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.stages.sync.softmax import fit_softmax
from harp.experiments import compare, from_frames, run, swap, write_report
from harp.graph.factors import ridge_factors
from harp.graph.matrix import Matrix
from harp.graph.text.tfidf import cosines_between
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Interaction,
    Offer,
    Pitch,
    Place,
    Ranking,
    RankReply,
    RankRequest,
)
from tests.support.builders import payloads
from tests.support.data import shared
from tests.support.server import question

PLUS = {"preset": "harp-plus"}


def fitted(finished):
    with finished.opened() as (store, record):
        (summary,) = store.log(record.id).artifact_summaries().values()
    return summary


def test_the_fit_agrees_with_statsmodels():
    from statsmodels.discrete.conditional_models import ConditionalLogit

    random = np.random.default_rng(0)
    signals = random.normal(size=(120, 4, 3))
    chosen = (signals @ [1.0, -2.0, 0.0] + random.gumbel(size=(120, 4))).argmax(axis=1)
    model = ConditionalLogit(
        np.eye(4)[chosen].ravel(), signals.reshape(-1, 3), groups=np.repeat(range(120), 4)
    )
    ours = fit_softmax(signals, chosen, np.zeros(3), pull=1e-9)
    assert ours == pytest.approx(model.fit(method="newton", disp=0).params, abs=1e-3)


def test_cosines_agree_with_scipy():
    table = random_array((30, 50), density=0.05, format="csr", rng=0)
    rows, others = np.array([3, 0, 29, 3]), np.arange(10, 30)
    expected = (table[rows] @ table[others].T).toarray()
    assert cosines_between(table, rows, others) == pytest.approx(expected)


def test_ridge_factors_of_full_rank_agree_with_the_closed_form():
    had = np.random.default_rng(0).random((12, 9)) < 0.5
    edges = [Interaction(Address.user(str(u)), Address.item(str(i))) for u, i in np.argwhere(had)]
    world = GraphWorld({}, load_domain("movies"), 0)
    world.join(edges, 0)
    matrix = Matrix(world.view)
    factors = ridge_factors(matrix, size=20, stretch=100, penalty=3)[:-1]
    gram = 2 * (matrix.sparse.T @ matrix.sparse).toarray()  # each history is in two stretches
    assert factors @ factors.T == pytest.approx(np.linalg.solve(gram + 3 * np.eye(9), gram))


def test_it_learns_what_follows_what():
    """Each user walks along a ring of items that have no text."""
    rows = [(user, (user * 7 + step) % 60, step) for user in range(90) for step in range(6)]
    finished = run(from_frames(pd.DataFrame(rows, columns=["user", "item", "time"])), PLUS)
    assert finished.metrics["hit@1"] > 0.85
    assert fitted(finished)["cases"] == 90


def test_it_is_well_ahead_of_ease_on_real_movielens():
    data = shared("ml-latest-small")
    found = compare(run(data, preset="ease"), run(data, PLUS, trace_share=0))
    assert found.metrics["hit@1"].difference > 0.06
    assert found.p < 0.001


def test_evidence_and_vouches_are_messages_and_the_weights_are_in_the_report(movies):
    finished = run(movies, PLUS)
    trace = finished.trace(round=2)
    assert {"overlap", "follows", "current"} <= set(payloads(trace, Pitch)[0].evidence)
    assert any(offer.vouches for offer in payloads(trace, Offer))
    assert {"overlap", "vouched", "preference", "mind"} <= set(fitted(finished)["weights"])
    page = write_report(finished, out="r.html").read_text()
    assert ">overlap<" in page.rpartition("Fitted values")[2]


def test_a_reason_cites_only_what_the_candidate_has_more_of(movies):
    for ranking in payloads(run(movies, PLUS).trace(round=2), Ranking):
        usual = np.mean([placing.signals["popularity"] for placing in ranking.placings])
        for placing in ranking.placings:
            assert "came out after" not in placing.reason
            assert placing.signals["popularity"] > usual or "any users have" not in placing.reason


def test_nothing_is_fitted_on_an_instruction(movies):
    told = run(movies, PLUS, **{"data.make_instructions": "item", "instruction": "everywhere"})
    silent = run(movies, PLUS)
    assert fitted(told) == fitted(silent)
    assert told.metrics["hit@1"] > silent.metrics["hit@1"]


class FirstComeFirstServed(EmbeddedMind):
    async def ask(self, request):
        if not isinstance(request, RankRequest):
            return await super().ask(request)
        places = (Place(label=each.label, score=0.5, reason="") for each in request.candidates)
        return RankReply(places=tuple(places))


def test_position_bias_is_measured_and_averaged_out(movies):
    biased = fitted(run(movies, PLUS, mind=FirstComeFirstServed))["position_bias"]
    assert (biased["first_picks"][0], biased["p"] < 1e-6) == (1, True)
    settings = {**PLUS, "understand.rank.orders": 2, "candidates": 2}
    for result in run(movies, settings, mind=FirstComeFirstServed).results():
        assert result.signals[0]["mind"] == result.signals[1]["mind"]


def test_the_cascade_shows_a_model_the_evidence_of_unsure_cases_only(movies, server):
    finished = run(movies, {**PLUS, **server.settings, "understand.rank.ask_below": 0.5}, users=12)
    cases = [*finished.results(), *finished.results(warmup=True)]
    asked = [case for case in cases if "mind" in case.signals[0]]
    assert 0 < len(asked) == server.operations()["rank"] < len(cases)
    assert all(case.scores[0] > 0.5 for case in cases if case not in asked)
    assert any('"evidence":' in question(body) for body in server.requests)


def test_the_whole_catalogue_is_a_harder_protocol(movies):
    finished = run(movies, PLUS, negatives="all")
    ranks = [result.rank for result in finished.results()]
    assert finished.metrics["recall@10"] == sum(bool(r) and r <= 10 for r in ranks) / 40
    assert (
        finished.metrics["recall@10"] > finished.summary.references["random"].metrics["recall@10"]
    )
    assert not any(set(each["history"]) & set(each["ranking"]) for each in finished.export())
    assert "Recall@10" in write_report(finished, out="r.html").read_text()
    assert "recall@10" in compare(finished, finished).metrics


def test_ignoring_the_mind_asks_for_no_ranking_and_a_misspelt_signal_is_named(movies, server):
    settings = {**PLUS, **server.settings, "understand.rank.ignore": ["mind", "eraa"]}
    with pytest.warns(UserWarning, match="Did you mean 'era'"):
        finished = run(movies, settings, users=2)
    assert server.operations()["rank"] == 0
    assert "mind" not in finished.results()[0].signals[0]


def test_it_makes_three_calls_a_user(movies, server):
    run(movies, {**PLUS, **server.settings}, users=2)
    assert server.operations() == {"reflect": 2, "rank": 4}


def test_swapping_the_preset_leaves_nothing_of_the_old_one(movies):
    given = {"data.make_instructions": "item", "users": 6}
    back, _ = swap(run(movies, PLUS | given), {"preset": "harp"})
    assert back.settings == run(movies, given).settings
