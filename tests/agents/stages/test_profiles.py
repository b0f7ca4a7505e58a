"""Dislikes, bystanders, what a card may tell, and what a result says of the gate."""

import statistics

import pandas as pd
import pytest

from harp.agents.domains import load_domain
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.stages import BandedProfile
from harp.agents.stages.transmit.evidence import CollaborativeEvidence
from harp.experiments import load_dataset, run
from harp.experiments.datasets.dataset import About, Dataset
from harp.graph import HomophilyGate
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Facets,
    FacetsRequest,
    Interaction,
    Item,
    Offer,
    ReflectRequest,
    UserBuilt,
    Weighed,
)
from tests.support.builders import payloads
from tests.support.command import harp
from tests.support.data import shared
from tests.support.minds import recording

KINDS = ["Thai", "Thai", "Cafes", "Thai", "Thai", "Karaoke", "Golf", *["Delis"] * 12]
PLACES = {
    str(n): Item(id=str(n), title=f"Dufrain Eats {n}", categories=(kind,))
    for n, kind in enumerate(KINDS)
}


def diners(**more):
    """Ann likes Thai food, and the last thing known of her is one star for a café."""
    rows = [("ann", str(n), 10 * n, 1.0 if n == 2 else 5.0, "") for n in range(5)]
    rows += [(f"u{n}", str(m), m, 5.0, "") for n in range(5, 19) for m in (2, n)]
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "rating", "review"])
    return Dataset(About(name="diners", domain="local"), frame, PLACES, **more)


def profile_in(finished, user):
    return payloads(finished.trace(user), UserBuilt)[-1].profile


@pytest.mark.parametrize("facets", ["mind", "counted"])
def test_what_a_user_rated_low_counts_against_and_a_name_is_no_taste(facets):
    finished = run(diners(), {"understand.facets": facets})
    profile = profile_in(finished, "ann")
    assert (profile.interests, profile.unlikely_interests[0]) == (("thai",), "cafes")
    for found in payloads(finished.trace("ann"), Facets):
        assert (
            {"thai"}
            <= {facet.text for facet in found.facets}
            <= {"thai", "karaoke", "golf", "delis"}
        )


def test_the_mind_is_shown_the_users_own_rating():
    mind, requests = recording()
    run(diners(), mind=mind)
    asked = next(each for each in requests if isinstance(each, FacetsRequest))
    rated = {n.card.categories: (n.user_rating, n.disliked) for n in asked.neighbours if n.card}
    assert rated == {("thai",): (5, False), ("cafes",): (1, True)}


def test_no_mind_can_make_an_interest_of_a_dislike():
    class Careless(EmbeddedMind):
        async def ask(self, request):
            reply = await super().ask(request)
            careless = {"primary_interests": ("Cafes", "thai")}
            return reply.model_copy(update=careless) if type(request) is ReflectRequest else reply

    assert profile_in(run(diners(), mind=Careless), "ann").interests == ("thai",)


def test_what_was_passed_over_counts_against_once_it_is_past():
    """Golf was shown with the warm-up target, at a time that the test item might share."""
    shown = pd.DataFrame({"user": "ann", "item": ["5", "6", "7"], "time": [15, 30, 40]})
    mind, requests = recording()
    profile = profile_in(run(diners(exposures=shown), mind=mind), "ann")
    (asked,) = (each for each in requests if isinstance(each, ReflectRequest))
    assert [each.name for each in asked.history.passed_categories] == ["karaoke"]
    assert "karaoke" in profile.unlikely_interests


def test_reflection_sees_the_phrases_that_are_on_no_card():
    data, (mind, requests) = diners(), recording()
    data.interactions.loc[data.interactions["item"] == "2", "review"] = "Good bagels."
    run(data, mind=mind)
    (asked,) = (each for each in requests if isinstance(each, ReflectRequest))
    assert [seen.profile.serves for seen in asked.history.recent if seen.profile] == [("bagels",)]


def test_nothing_tells_an_item_with_no_known_user_from_one_with_one():
    twins = {id: Item(id=id, title="Same", description="Pho.") for id in ("none", "one")}
    world = GraphWorld(PLACES | twins, load_domain("local"), 0)
    ann, bob, none, one = Address.user("ann"), Address.user("bob"), *map(Address.item, twins)
    edges = [Interaction(u, Address.item(str(n)), n, 4.0) for u in (ann, bob) for n in range(3)]
    world.join([*edges, Interaction(bob, one, 9, 5.0, "Such pho!")], 0)
    assert (world.card(none).count, world.card(none).rating) == (1, None)
    assert world.dossier(one).model_copy(update={"item": twins["none"]}) == world.dossier(none)
    witness = CollaborativeEvidence()
    first, second = witness.evidence(ann, [none, one], world.view)
    assert first == second
    assert witness.vouch(ann, bob, [none, one], world.view) == {}


def test_a_bystander_gets_a_profile_when_asked_and_the_log_has_it(movies, monkeypatch):
    heard, built, by_rule = [], [], BandedProfile.by_rule

    class Listening(HomophilyGate):
        def weigh(self, me, offer):
            heard.append(offer)
            return super().weigh(me, offer)

    monkeypatch.setattr(BandedProfile, "by_rule", lambda my, u: built.append(u) or by_rule(my, u))
    mind, requests = recording()
    settings = {"understand.gate": Listening, "transmit.neighbours.users": 5, "mind": mind}
    finished = run(movies, settings, users=["u1"])
    assert payloads(finished.trace("u1", round=2), Offer) == heard
    assert [bool(offer.profile.interests) for offer in heard if offer.sender.is_user] == [True] * 5
    assert (len(built), len(requests), finished.summary.profiled_edges) == (5, 6, 1)
    assert run(movies, users=["u1"], bystanders="none").summary.profiled_edges < 0.7


def test_a_subset_meets_the_same_homophily_as_the_whole_population(movies):
    def mean(finished):
        weighed = (w for u in users for w in payloads(finished.trace(u, round=2), Weighed))
        return statistics.fmean(
            w.homophily for each in weighed for who, w in each.weights.items() if who.is_user
        )

    users = [f"u{n}" for n in range(6)]
    assert mean(run(movies, users=users)) == pytest.approx(mean(run(movies)), abs=0.05)


def test_a_result_gives_the_share_of_kept_neighbours_that_the_gate_changed(movies):
    settings = {"users": 8, "transmit.neighbours.k": 6}
    on, off = run(movies, settings), run(movies, {**settings, "understand.gate": "off"})
    gated, plain = (payloads(each.trace(round=2), Weighed) for each in (on, off))
    changed = sum(len({*a.kept} - {*b.kept}) for a, b in zip(gated, plain, strict=True))
    assert on.summary.gate_changed == changed / 48 > 0
    assert (off.summary.gate_changed, off.summary.warnings, on.summary.warnings) == (0, (), ())
    assert f"the gate changed: {changed / 48:.0%}" in harp("resume", on.name).stdout


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"transmit.neighbours.k": 99}, "no more than k = 99 neighbours"),
        ({"build.user": "off"}, "had no profile"),
        ({"understand.gate.item_floor": 1, "understand.gate.user_floor": 1}, "left every score"),
    ],
)
def test_a_gate_that_could_not_act_is_a_warning(movies, settings, cause):
    (warning,) = run(movies, {"transmit.neighbours.k": 4, **settings}, users=3).summary.warnings
    assert "in 3 of 3 cases" in warning
    assert cause in warning


def test_model_numbers_are_no_years():
    assert not any(
        "year" in i.attributes for i in load_dataset(shared("amazon-office")).items.values()
    )
