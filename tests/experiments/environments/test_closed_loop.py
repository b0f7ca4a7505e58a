import math
from functools import partial
from pathlib import Path

import pytest
from scipy.spatial.distance import pdist

from harp.experiments import resume, simulate, write_report
from harp.experiments.environments.measures import entropy, gini, head_of, homogeneity
from harp.protocols import Address, InputError, Stopped, UserBuilt, Weighed, Write
from tests.support.builders import payloads
from tests.support.command import harp, harp_json
from tests.support.minds import failing_at

EASY = {"loop.pickiness": 0.7}


def test_measures_by_hand():
    assert (gini([3, 3, 3]), gini([0, 0, 0, 8]), gini([1, 2, 3, 4])) == (0, 0.75, 0.25)
    assert entropy({"a": 2, "b": 1, "c": 1}) == 1.5
    assert head_of(dict(zip("abcdefghij", [9, 8, 7, 1, 1, 1, 1, 1, 1, 1], strict=True))) == {
        "a",
        "b",
    }
    vectors = [[1, 0, 2], [0, 3, 1], [4, 1, 1]]
    interests = [dict(zip("xyz", each, strict=True)) for each in vectors]
    assert homogeneity(interests) == pytest.approx(1 - pdist(vectors, "cosine").mean())


def test_popularity_concentrates_exposure_and_chance_spreads_it(movies):
    popular, random = (
        simulate(movies, EASY, rounds=4, preset=preset).summary.rounds[-1]
        for preset in ("popularity", "random")
    )
    assert popular["gini"] > random["gini"] + 0.3
    assert popular["coverage"] < random["coverage"] / 2


def test_an_accepted_item_joins_the_graph_and_sync_spreads_the_news(movies):
    finished = simulate(movies, EASY, rounds=3, users=10)
    history = list(finished.export())
    assert [entry["round"] for entry in history] == [1] * 10 + [2] * 10 + [3] * 10
    taken = [entry for entry in history if entry["accepted"]]
    assert taken
    for entry in taken:
        later = [e for e in history if e["user"] == entry["user"] and e["round"] > entry["round"]]
        assert entry["accepted"] in entry["slate"]
        assert not any(entry["accepted"] in each["slate"] for each in later)
    first = taken[0]
    written = payloads(finished.trace(first["user"], round=first["round"] + 1), Write)
    assert Address.item(first["accepted"]) in [write.to for write in written]
    last = finished.summary.rounds[-1]
    assert last["acceptance"] == sum(entry["round"] == 3 for entry in taken) / 10
    assert last["entropy"] == pytest.approx(
        math.fsum(e["entropy"] for e in history[20:]) / 10, 1e-3
    )


def test_one_seed_gives_one_history_also_after_a_stop(movies):
    settings = {**EASY, "users": 8, "loop.rounds": 3}

    def stop_in_the_second_round(progress):
        if progress.name == "offer" and progress.phase > 3:
            raise Stopped("Enough.")

    whole = simulate(movies, settings)
    with pytest.raises(Stopped):
        simulate(movies, settings, name="cut", watch=stop_in_the_second_round)
    resumed = resume("cut")
    assert list(resumed.export()) == list(whole.export())
    assert resumed.summary.rounds == whole.summary.rounds
    assert list(simulate(movies, settings, seed=1).export()) != list(whole.export())


def test_a_users_own_function_is_the_recommender(movies):
    Path("mine.py").write_text(
        "def oldest(user, world, count):\n"
        "    return sorted((i.id for i in world.graph if i.is_item), key=int)[:count]\n"
    )
    summary = harp_json("simulate", movies, "--rounds", 2, "--recommender", "mine.py:oldest")
    assert (summary["preset"], len(summary["rounds"])) == ("oldest", 2)
    finished = simulate(movies, rounds=1, recommender=lambda user, world, count: ["5", "3"])
    slates = {tuple(entry["slate"]) for entry in finished.export()}
    assert ("5", "3") in slates
    assert slates <= {("5", "3"), ("5",), ("3",), ()}


def test_interventions_happen_at_their_round(movies):
    Path("plan.toml").write_text(
        """
        users = ["u1"]
        transmit.retrieve.count = 500
        loop = { rounds = 2, reflect_every = 0, slate = 500, interventions = [
            { round = 2, add_items = [{ id = "new", title = "Dawn", categories = ["Horror"] }] },
            { round = 2, set = { "understand.gate.item_floor" = 1 } },
            { round = 2, user = "u1", profile = { primary_interests = ["opera"] } },
        ] }
        """
    )
    finished = simulate(movies, config="plan.toml")
    assert ["new" in entry["slate"] for entry in finished.export()] == [False, True]
    trace = finished.trace("u1")
    assert payloads(trace, UserBuilt)[-1].profile.primary_interests == ("opera",)
    before, after = (
        max(weight.score for sender, weight in weighed.weights.items() if sender.is_item)
        for weighed in payloads(trace, Weighed)[-2:]
    )
    assert before < after == 1


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "how long to simulate"),
        ({"rounds": 2, "recommender": "nowhere.py:f"}, "Unknown file"),
        ({"rounds": 2, "loop.interventions": [{"round": 3}]}, "after the last round"),
        ({"rounds": 2, "loop.interventions": [{"round": 1, "set": {"seed": 1}}]}, "not seed"),
        ({"rounds": 1, "loop.user": "fited"}, "Did you mean 'fitted'"),
        ({"rounds": 1, "loop.user": "truth"}, "only `synthetic`"),
        ({"rounds": 1, "loop.drift": 2}, "loop.drift"),
        ({"rounds": 1, "loop.measures": ["mean"]}, "FILE.py:NAME"),
        ({"rounds": 1, "agents.user": "word-of-mouth"}, "data.files.links"),
        ({"rounds": 1, "agents.seller": "sellers"}, "data.columns.seller"),
        ({"rounds": 1, "data.columns.seller": "brand"}, "data.columns.seller"),
        ({"rounds": 1, "loop.slate": 80}, "transmit.retrieve.count=80"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(movies, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        simulate(movies, **settings)
    assert not Path("harp.db").exists()


def test_the_terminal_and_the_report_show_the_rounds_and_how_far_to_trust_them(movies):
    said = harp("simulate", movies, "--rounds", 2, "--preset", "random", "--name", "r").stdout
    assert all(words in said for words in ("Gini", "Homogeneity", "really chosen"))
    assert "Agreement" in write_report("r").read_text()
    assert Path("report/figures/loop.pdf").exists()


def test_a_small_catalogue_still_has_items_worth_taking(movies):
    assert simulate(movies, rounds=1, preset="itemknn").summary.rounds[0]["acceptance"] > 0.25


def test_any_callable_can_recommend_any_listed_item(movies):
    def listed(user, world, count, size):
        return [item for item in world.listings if Address.item(item) not in world.graph][:size]

    finished = simulate(movies, rounds=1, users=3, recommender=partial(listed, size=2))
    assert finished.summary.preset == "listed"
    assert {len(entry["slate"]) for entry in finished.export()} == {2}


def test_a_slate_that_failed_is_counted(movies):
    finished = simulate(movies, rounds=2, users=3, mind=failing_at("rank"))
    assert (finished.summary.users, finished.summary.failed) == (3, 6)
    assert all(entry["failure"] and not entry["slate"] for entry in finished.export())


def test_a_file_that_an_intervention_names_is_anchored_and_hashed(movies):
    Path("g.py").write_text("from harp.graph import HomophilyGate\nclass G(HomophilyGate): ...\n")
    plan = [{"round": 1, "set": {"understand": {"gate": "g.py:G"}}}]
    finished = simulate(movies, {"loop.interventions": plan}, rounds=1, users=2)
    assert list(finished.facts.fingerprints) == [f"{Path('g.py').resolve()}:G"]
