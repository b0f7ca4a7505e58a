import io
import re
from types import SimpleNamespace

import numpy as np
import pytest

from harp.agents.recommenders.model import model_in
from harp.experiments import run
from harp.protocols import InputError

pytestmark = [pytest.mark.usefixtures("needs_torch"), pytest.mark.xdist_group("torch")]

TRAINED = ("lightgcn", "sasrec", "p5")


def artifact_of(finished):
    with finished.opened() as (store, record):
        log = store.log(record.id)
        return log.artifact(max(log.artifact_summaries()))


def arrays_of(finished):
    return np.load(io.BytesIO(artifact_of(finished).data), allow_pickle=False)


@pytest.mark.parametrize("preset", TRAINED)
def test_each_model_learns_a_taste_that_popularity_cannot(crowd, small, preset):
    seen = []
    trained = run(crowd, small(preset, steps=80), users=40, watch=seen.append)
    # Guessing gives an MRR of 0.29, and with so many genres popularity gives about the same.
    assert trained.metrics["mrr"] > trained.summary.references["popularity"].metrics["mrr"] + 0.1
    bar = [progress.done for progress in seen if (progress.name, progress.turns) == ("fit", 80)]
    assert bar == list(range(1, artifact_of(trained).summary["steps"] + 1))


def test_training_stops_early_and_keeps_the_best_weights(crowd, small):
    quick = {"check_every": 5, "patience": 2}
    long = run(crowd, small("lightgcn", steps=5000, **quick), users=1)
    summary = artifact_of(long).summary
    assert summary["steps"] == summary["best_step"] + 10 < 5000
    short = run(crowd, small("lightgcn", steps=summary["best_step"], **quick), users=1)
    assert artifact_of(short).data == artifact_of(long).data


def test_warm_up_edges_are_not_trained_on(crowd, small, monkeypatch):
    from harp.agents.recommenders.trained import sasrec

    loss, edges = sasrec._Network.loss, set()

    def counting(network, known, *more):
        edges.add(len(known.rows))
        return loss(network, known, *more)

    monkeypatch.setattr(sasrec._Network, "loss", counting)
    run(crowd, small("sasrec"), users=1)
    assert edges == {len(crowd.interactions) - 2 * 160}


def test_lightgcn_smooths_as_its_paper_says_and_has_that_gradient():
    import torch

    from harp.agents.recommenders.trained.fitters import LightGcn
    from harp.agents.recommenders.trained.lightgcn import _Network
    from harp.graph.matrix import Matrix
    from tests.agents.recommenders.test_classics import world_of

    known = Matrix(world_of([(0, 0), (0, 1), (1, 1), (1, 2), (1, 3)], []).view)
    network = _Network(known, LightGcn(size=3, layers=2))
    adjacency = torch.zeros(6, 6)
    adjacency[:2, 2:] = torch.tensor([[1, 1, 0, 0], [0, 1, 1, 1]])
    adjacency = adjacency + adjacency.T
    step = adjacency / torch.outer(adjacency.sum(0), adjacency.sum(0)).sqrt()
    expected = (torch.eye(6) + step + step @ step) / 3 @ network.table
    found = torch.cat(network.embeddings(known))
    torch.testing.assert_close(found, expected)
    slopes = (torch.autograd.grad(e.square().sum(), network.table) for e in (found, expected))
    torch.testing.assert_close(*slopes)


def test_sasrec_sees_neither_later_items_nor_padding():
    import torch

    from harp.agents.recommenders.trained.fitters import SasRec
    from harp.agents.recommenders.trained.sasrec import _Network

    network = _Network(9, SasRec(size=8, length=5)).eval()
    one, other = network.states(torch.tensor([[0, 0, 3, 4, 5], [0, 0, 3, 4, 9]]))
    torch.testing.assert_close(one[:4], other[:4])
    assert not torch.allclose(one[4], other[4])
    torch.testing.assert_close(network.states(torch.tensor([[3, 4, 5]]))[0], one[2:])


def test_p5_tunes_t5_itself_and_scores_by_log_probability(crowd, small, tiny_t5):
    from safetensors.numpy import load_file

    finished = run(crowd, small("p5"), users=1)
    before, after = load_file(tiny_t5 / "model.safetensors"), arrays_of(finished)
    for name in (
        "encoder.block.0.layer.0.SelfAttention",
        "decoder.block.0.layer.1.EncDecAttention",
    ):
        assert abs(after[f"w:t5.{name}.v.weight"] - before[f"{name}.v.weight"]).max() > 0.002
    no_history = SimpleNamespace(interactions=lambda _: ())
    scores = model_in(artifact_of(finished)).score_all(no_history, ["user:new"])
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("lightgcn", {"warmup_rounds": 0}, "Set warmup_rounds to 1"),
        ("lightgcn", {"sync.fit.device": "cuda:99"}, "finds no device cuda:99"),
        ("lightgcn", {"sync.fit.learning_rate": 1e30}, "Lower sync.fit.learning_rate"),
        ("p5", {"sync.fit.model": "."}, "name its folder in sync.fit.model"),
    ],
)
def test_what_cannot_be_trained_says_why(crowd, small, preset, settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run(crowd, small(preset) | settings, users=1)
