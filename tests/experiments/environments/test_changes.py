"""People who remember and arrive, listings that change, and accounts that agents open."""

from collections import Counter

import pytest

from harp.experiments import gym_env, run, simulate
from harp.protocols import (
    Address,
    Agent,
    InputError,
    Item,
    Joined,
    Left,
    Listed,
    Placing,
    Ranker,
    Ranking,
    Rated,
    Reviewed,
    StageError,
    Sync,
    Tip,
    UserModel,
)
from tests.support.worlds import Certain, events_of, listing, play, stall


class Undecided(UserModel):
    """Takes an item that is offered alone half the time."""

    def appeal(self, past, user, items):
        return [0] * len(items)

    def skipping(self, past, user, pickiness):
        return 0


@pytest.mark.parametrize("remembers", [True, False])
def test_a_person_does_not_take_what_it_passed_over(remembers):
    given = {"loop.user": Undecided, "loop.remembers": remembers}
    finished = play(given, rounds=2, users=60, recommender=listing("b0"))
    took = Counter(event.round for event in events_of(finished, "took"))
    assert took[1] == pytest.approx(30, abs=12)
    assert took[2] == (0 if remembers else pytest.approx((60 - took[1]) / 2, abs=9))
    assert [each["repeats"] for each in finished.summary.rounds] == [0, 1]


def test_a_listing_is_judged_by_what_it_says():
    copy = {"id": "copy", "title": "Apples 1", "categories": ["Apples"]}
    nonsense = {"id": "nonsense", "title": "Zxq wvk", "categories": ["Qqq"]}
    edits = [nonsense | {"id": "a2"}, {"id": "a3", "description": "Crisp and new."}]
    edits.append({"id": "b1", "title": "Apples 3", "categories": ["Apples"]})
    changes = [{"round": 1, "add_items": [copy, nonsense], "edit_items": edits}]

    class Fussy(Certain):
        def appeal(self, past, user, items):
            return [20 if item.id in ("a1", "a2", "a3") else -20 for item in items]

    given = {"loop.interventions": changes, "loop.user": Fussy, "environment": "browsing"}
    rules = {"environment.most": 5, "environment.pages": 1}
    finished = play(
        given | rules, users=10, recommender=listing("copy", "nonsense", "a2", "a3", "b1")
    )
    assert Counter(e.item.id for e in events_of(finished, "took")) == {
        "copy": 10,
        "a3": 10,
        "b1": 10,
    }


def test_an_item_is_absent_until_it_is_added_and_can_be_withdrawn_and_restored():
    changes = [
        {"round": 2, "add_items": [{"id": "new", "title": "Dawn"}]},
        {"round": 3, "withdraw_items": ["new"]},
        {"round": 4, "restore_items": ["new"], "edit_items": [{"id": "new", "title": "Dusk"}]},
    ]
    finished = play({"loop.interventions": changes}, 4, users=1, recommender=listing("new"))
    assert [entry["slate"] for entry in finished.export()] == [[], ["new"], [], ["new"]]
    pitches = [m.payload for m in finished.trace() if m.sender == "item:new"]
    assert [each.card.title for each in pitches if hasattr(each, "card")] == ["Dawn", "Dusk"]
    with pytest.raises(InputError, match="item in round 1's intervention: 'a77'"):
        play({"loop.interventions": [{"round": 1, "withdraw_items": ["a77"]}]}, preset="random")


@pytest.mark.parametrize("preset", ["harp", "ease"])
def test_a_newcomer_has_no_history_and_counts_as_a_person(preset):
    changes = [{"round": 2, "add_users": ["zoe"]}]

    def history_of_zoe(round):
        return len(round.world.interactions("user:zoe")) if "user:zoe" in round.people else None

    given = {"loop.interventions": changes, "loop.measures": history_of_zoe, "loop.slate": 30}
    finished = play(given, rounds=3, preset=preset)
    assert [each["history_of_zoe"] for each in finished.summary.rounds] == [None, 0, 1]
    assert [each["satisfaction"] for each in finished.summary.rounds] == [0.5] * 3
    assert finished.summary.failed == 0


class Shill(Agent):
    """Opens three accounts after round 1, each of which rates and reviews `b7`."""

    after: tuple[str, ...] = ("offer",)

    def join(self, world):
        yield Address("shill:s")

    async def receive(self, turn, inbox):
        for user in (Address.user(f"fake{n}") for n in range(3)):
            if turn.round == 2:
                turn.send(Sync, Joined(user=user))
                turn.send(Sync, Rated(user=user, item="item:b7", rating=1))
            else:
                turn.send(Sync, Reviewed(user=user, item="item:b7", text="Superb", rating=5))
                turn.send(Sync, Left(user=user))


def test_accounts_change_the_graph_but_no_taste_and_no_measure():
    def seen(round):
        edges = round.world.interactions("item:b7").values()
        return sum(edge["rating"] or 0 for edge in edges) + sum(
            e["review"] == "Superb" for e in edges
        )

    def taste(round):
        return sum(round.person("user:u0").appeal(["item:b7", "item:b6"]))

    given = {"loop.user": "fixed", "loop.measures": [seen, taste], "loop.pickiness": 0.3}
    alone, attacked = (
        play(given | agents, rounds=3, recommender=listing("b7", "b1", "b2")).summary.rounds
        for agents in ({}, {"agents.shill": Shill})
    )
    assert [each.pop("seen") for each in attacked] == [0, 3 * 1, 3 * 5 + 3]
    assert [each.pop("seen") for each in alone] == [0, 0, 0]
    assert attacked == alone


class Advertiser(Agent):
    after: tuple[str, ...] = ("offer",)

    def join(self, world):
        yield Address("advertiser:acme")

    async def receive(self, turn, inbox):
        turn.send(Sync, Tip(item="item:a4", text="Half price"), ["user:u0"])
        turn.send(Sync, Listed(item=Item(id=turn.world.unused_id("late"))))


def test_a_tip_has_its_sender_and_words_and_a_new_id_is_nobody_elses():
    late = [{"round": 2, "add_items": [{"id": "late"}]}]
    given = {"agents.advertiser": Advertiser, "loop.interventions": late}
    finished = play(given, rounds=2, recommender=listing("b0"))
    shown, took = (e for e in events_of(finished, "shown", "took") if e.item == "item:a4")
    assert (shown.sender, took.sender, took.place) == ("advertiser:acme", "advertiser:acme", None)
    assert shown.values["text"] == "The advertiser acme says: Half price"
    assert list(finished.exposure().set_index("item").loc["a4", ["shown", "taken"]]) == [1, 1]
    assert [each["tipped"] for each in finished.summary.rounds] == [None, 0.5]
    assert [event.item.id for event in events_of(finished, "listed")] == ["late+", "late"]


@pytest.mark.parametrize("lasts", [True, False])
def test_an_edited_profile_outlasts_reflection(lasts):
    edit = {"round": 1, "user": "u0", "profile": {"primary_interests": ["opera"]}, "lasts": lasts}

    def opera(round):
        return round.agent("user:u0").profile.primary_interests == ("opera",)

    finished = play({"loop.interventions": [edit], "loop.measures": opera}, rounds=2, users=1)
    assert [each["opera"] for each in finished.summary.rounds] == [1, lasts]


def test_gymnasium_has_the_same_people_and_events_and_runs_in_a_vector():
    gymnasium = pytest.importorskip("gymnasium")
    given = {"loop.user": Undecided, "users": ["u0", "u1", "u2"], "loop.slate": 1}
    looped = simulate(stall(), given, rounds=2, recommender=listing("b0"))
    env = gym_env(stall(), given, rounds=2)
    env.reset(seed=42)
    action = [env.items.index("b0")]
    for _ in range(6):
        env.step(action)
    assert env.events == events_of(looped)

    vector = gymnasium.vector.SyncVectorEnv(
        [lambda: gym_env(stall(), given | {"loop.user": Certain})] * 2
    )
    vector.reset(seed=1)
    *_, info = vector.step([[env.items.index("a0")], action])
    assert list(info["taken"]) == [env.items.index("a0"), None]


def test_a_stuck_recommender_is_named_and_can_be_made_to_move_on():
    shelf = listing("b0", "b1", "b2", "a0")
    stuck, moving = (
        play({"loop.slate": 1, "loop.hide_passed": hidden}, 4, users=1, recommender=shelf)
        for hidden in (0, 2)
    )
    assert any("most of what was shown" in note for note in stuck.summary.notes)
    assert [entry["slate"] for entry in moving.export()] == [["b0"], ["b1"], ["b2"], ["b0"]]


def test_with_repeats_a_gym_learner_may_offer_an_item_again():
    pytest.importorskip("gymnasium")
    given = {"loop.user": Certain, "users": ["u0"], "loop.slate": 1}
    for repeats, rewards in ((False, [1, 0]), (True, [1, 1])):
        env = gym_env(stall(repeats=repeats), given | {"data.repeats": repeats}, rounds=2)
        env.reset(seed=1)
        assert [env.step([env.items.index("a0")])[1] for _ in rewards] == rewards


def test_a_setting_of_the_loop_is_named_in_a_run_that_has_none():
    given = {"preset": "popularity", "loop.watch": ["a0"], "loop.drift": 0.2}
    (warning,) = (each for each in run(stall(), given).summary.warnings if "loop." in each)
    assert warning.startswith("loop.drift and loop.watch had no effect")
    assert "loop." not in str(run(stall(), preset="popularity").summary.warnings)


@pytest.mark.parametrize(("fails_in", "named"), [(1, "the warm-up"), (3, "round 2")])
def test_an_error_counts_a_loops_rounds_as_its_results_do(fails_in, named):
    class Brittle(Ranker):
        async def rank(self, turn, pitches, facets):
            if turn.round == fails_in:
                raise ValueError("no")
            return Ranking(placings=[Placing(item=p.sender, score=0, reason="") for p in pitches])

    with pytest.raises(StageError, match=f"in {named} "):
        play({"understand.rank": Brittle}, rounds=2)
