"""With `data.repeats`, choosing an item again is an interaction."""

import numpy as np
import pandas as pd
import pytest

from harp.agents.recommenders.classics import Ease
from harp.agents.recommenders.model import model_in
from harp.experiments import DataSettings, from_frames, known_interactions, load_dataset, run
from harp.experiments.api.settings import resolve
from harp.experiments.datasets.loading import with_truth
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from harp.experiments.runner.populate import populate
from harp.graph.matrix import Matrix
from harp.protocols import Address, InputError
from tests.support.shops import invoices, panel

REPEATS = {"data.repeats": True}


def with_repeats(log):
    return from_frames(log, settings=DataSettings(repeats=True))


def of_histories(**histories):
    rows = [(user, item, at) for user, items in histories.items() for at, item in enumerate(items)]
    return with_repeats(pd.DataFrame(rows, columns=["user", "item", "timestamp"]))


def test_with_the_setting_off_the_result_says_how_much_was_left_out():
    log = invoices()
    repeats = int(log.duplicated(["CustomerID", "StockCode"]).sum())
    said = f"{repeats} of {len(log)} choices ({repeats / len(log):.0%})"
    summary = run(from_frames(log), preset="popularity", candidates=3).summary
    assert any(said in each and "data.repeats=true" in each for each in summary.warnings)
    with pytest.raises(InputError, match="was read without its repeats"):
        load_dataset(from_frames(log), DataSettings(repeats=True))


@pytest.mark.parametrize("negatives", ["uniform", "all"])
def test_repeats_and_first_purchases_are_scored_apart_beside_what_was_bought_before(negatives):
    data = of_histories(ann="aabba", bo="ccdc", cy="bbbd")
    summary = run(data, REPEATS, preset="bought-before", negatives=negatives).summary
    # Ann has a and b twice each, and b later. Cy has b, which comes before d and the rest.
    repeats, firsts = summary.parts["repeats"], summary.parts["first_purchases"]
    assert (repeats.cases, firsts.cases) == (2, 1)
    assert repeats.metrics["mrr"] == repeats.references["bought_before"].metrics["mrr"] == 0.75
    assert firsts.metrics["hit@1"] == firsts.references["bought_before"].metrics["hit@1"] == 0


def test_a_recommender_of_ones_own_learns_the_repeats_and_may_recommend_one():
    class Commonest:
        def fit(self, known):
            self.usual = known.groupby("user")["item"].agg(lambda items: items.mode()[0])

        def __call__(self, user, world, count):
            return [self.usual[user.address.id]]

    data = of_histories(ann="aaaabbba", bo="ddcd")
    summary = run(data, REPEATS, recommender=Commonest(), negatives="all").summary
    assert (summary.metrics["hit@1"], summary.dropped) == (1, 0)
    assert "".join(known_interactions(data, REPEATS)["item"]) == "aaaabbb" + "ddc"


def test_the_graph_has_every_purchase_and_counts_users_once():
    settings = resolve({**REPEATS, "warmup_rounds": 0})
    world = populate(of_histories(ann="abaab", bo="aab"), settings).world.view
    ann, a, b = Address.user("ann"), Address.item("a"), Address.item("b")
    assert [each.item for each in world.user(ann).history] == [a, b, a, a]
    assert {item: edge["count"] for item, edge in world.interactions(ann).items()} == {b: 1, a: 3}
    assert world.item(a).card.count == 2
    assert world.derived(Matrix).select([ann], [a, b]).toarray().tolist() == [[1, 1]]


@pytest.mark.parametrize("customers", [8, 30])
def test_ease_scores_a_users_own_items_as_its_paper_does(customers):
    world = populate(with_repeats(invoices(customers)), resolve(REPEATS)).world.view
    matrix = world.derived(Matrix)
    x = matrix.sparse.toarray()
    inverse = np.linalg.inv(x.T @ x + 5 * np.eye(x.shape[1]))
    expected = x @ (np.eye(x.shape[1]) - inverse / np.diag(inverse))
    model = model_in(Ease(penalty=5).fit(world, ()))
    found = model.score(world, list(matrix.users), matrix.addresses)
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_test_item_is_ranked_in_its_own_impression():
    log = panel(households=6, trips=5)
    log = log[(log["timestamp"] == 5) | (log["item_id"] != "ash") | (log["label"] == 1)]
    results = run(with_repeats(log), REPEATS, preset="random", negatives="shipped").results()
    assert [len(each.candidates) for each in results] == [3] * 6


def test_nothing_held_out_reaches_an_agent():
    data = with_repeats(invoices(16, items=60))
    assert_blind_to_targets(data, REPEATS, preset="harp-plus")
    assert_at_chance_on_random_targets(data, REPEATS, preset="itemknn")


@pytest.mark.parametrize("column", ["label", "liked"])
def test_a_blank_in_the_truth_is_no_dislike(column):
    truth = pd.DataFrame({"user": "ann", "item": list("xyz"), column: [1, None, 0]})
    judged = with_truth(of_histories(ann="abc"), truth, DataSettings()).judged
    assert dict(zip(judged["item"], judged["liked"], strict=True)) == {"x": True, "z": False}
