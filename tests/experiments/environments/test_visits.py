"""What an environment can do in a visit and at the barrier."""

import random
import shutil
from ast import literal_eval
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from harp.agents.environments import browsing
from harp.experiments import resume, swap
from harp.protocols import (
    Address,
    Agent,
    AgentBuilt,
    Answer,
    Build,
    Environment,
    InputError,
    Placing,
    Query,
    Ranker,
    Ranking,
    Remark,
    StageError,
)
from tests.support.own_code import history
from tests.support.worlds import EXAMPLES, events_of, listing, play

# In pages of two: two wanted items; none; one; none; none.
SHELF = listing("a0", "a1", "b0", "b1", "a2", "b2", "b3", "b4", "b5", "b6")
BROWSING = {"environment": "browsing", "loop.slate": 2, "environment.tiring": 0}


@pytest.mark.parametrize(
    ("rules", "depth", "items", "why"),
    [
        ({}, 5, 3, "out of pages"),
        ({"environment.enough": 1.5}, 3, 3, "satisfied"),
        ({"environment.tiring": 1}, 2, 2, "tired"),
        ({"environment.most": 1, "environment.pages": 2}, 2, 1, "out of pages"),
    ],
)
def test_browsing_by_hand(rules, depth, items, why):
    finished = play(BROWSING | rules, recommender=SHELF)
    (measures,) = finished.summary.rounds
    assert (measures["visits"], measures["depth"], measures["items_a_visit"]) == (2, depth, items)
    assert measures["satisfaction"] == 1 - 0.5**items
    assert measures["acceptance"] == pytest.approx((1 + (depth > 2)) / depth, abs=1e-5)
    assert [e.values["why"] for e in events_of(finished, "stopped")] == [why, why]


def test_the_time_until_a_return_is_that_which_passes():
    rules = {"environment.pages": 1, "environment.returning": 0.25}
    finished = play(BROWSING | rules, rounds=2, users=200, recommender=listing("b0", "b1"))
    first, second = finished.summary.rounds
    # Geometric, with a mean of 4 and a standard error of 0.245 over 200 people.
    assert first["return_time"] == pytest.approx(4, abs=0.7)
    assert second["visits"] == pytest.approx(50, abs=18)
    content = play(BROWSING | {"environment.enough": 1}, rounds=2, recommender=SHELF)
    assert (content.summary.rounds[0]["return_time"], content.summary.rounds[1]["visits"]) == (1, 2)


def test_all_that_a_visit_took_joins_the_graph_and_reaches_the_recommender():
    class Learner:
        def recommend(self, user, world, count):
            had = sorted(item.id for item in world.interactions(user.address) if "a" in item.id)
            Path(f"{user.address.id} has").write_text(" ".join(had))
            return SHELF(user, world, count)

        def observe(self, slates):
            Path("heard").write_text(
                repr([(s.items, s.accepted) for s in slates if s.user == "u0"])
            )

    play(BROWSING | {"environment.pages": 3, "environment.returning": 1}, 2, recommender=Learner)
    assert Path("u0 has").read_text() == "a0 a1 a2"
    heard = literal_eval(Path("heard").read_text())
    assert sorted(heard[:2]) == [(("a0",), "a0"), (("a1",), "a1")]
    assert heard[2:] == [(("b0", "b1"), None), (("a2", "b2"), "a2")]


def test_a_copy_of_browsing_outside_the_package_gives_the_same():
    shutil.copy(browsing.__file__, "copied.py")
    ours, theirs = (
        play({"environment": name, "preset": "itemknn"}, rounds=3, users=6)
        for name in ("browsing", "copied.py:Browsing")
    )
    assert events_of(ours) == events_of(theirs) and history(ours) == history(theirs)
    assert max(event.step for event in events_of(ours)) > 1


def test_the_last_unit_is_sold_once_and_not_always_to_the_first_user():
    scarce = {"environment": f"{EXAMPLES}:Scarce", "environment.units": 3}
    finished = play(scarce, rounds=3, users=12, recommender=listing("a0"))
    took = events_of(finished, "took")
    # It sells out in round 1, is off offer in round 2, and sells out again in round 3.
    assert Counter(event.round for event in took) == {1: 3, 3: 3}
    assert [each["missed"] for each in finished.summary.rounds] == [13 - 3, 0, 15 - 3 - 3]
    assert {event.source for event in took} == {"slate:1"}
    assert {event.agent.id for event in took[:3]} != {"u0", "u1", "u10"}
    assert finished.exposure().set_index("item").loc["a0", "taken"] == 6


def test_an_agent_learns_of_a_sale_that_was_confirmed_at_the_barrier():
    finished = play({"environment": f"{EXAMPLES}:Scarce"}, 2, preset="harp", recommender=SHELF)
    sold = {(e.agent, e.item) for e in events_of(finished, "took") if e.round == 1}
    told = finished.trace(kind="Outcome", round=2)
    assert sold and sold == {(m.recipients[0], m.payload.target) for m in told}
    assert {m.sender for m in finished.trace(kind="Write", round=2)} == {user for user, _ in sold}


def test_a_fork_changes_the_rules_from_its_round_and_says_so():
    parent = play(BROWSING | {"environment.returning": 1}, rounds=2, recommender=SHELF, name="a")
    fork, verdict = swap(parent, {"environment.pages": 1}, from_round=2)
    assert [each["depth"] for each in fork.summary.rounds] == [5, 1]
    assert any("environments differ" in each for each in verdict.warnings)


class Asking(Ranker):
    """Asks its person, and gives the answer and what it knows of the visit as its reason."""

    async def rank(self, turn, pitches, facets):
        person = Address.person(turn.address.id)
        await turn.enquire(person, Query(text="Apples, or bolts?"))
        said = [message.payload.text for message in turn.said]
        reason = f"{len(turn.shown)} shown, {len(turn.taken)} taken; {said[-1]}"
        return Ranking(placings=[Placing(item=p.sender, score=1, reason=reason) for p in pitches])


def test_an_agent_asks_its_person_and_knows_what_the_visit_has_held():
    method = {"preset": "random", "understand.rank": Asking, "environment.pages": 2}
    finished = play(BROWSING | method, users=1, recommender=SHELF)
    rankings = [m.payload for m in finished.trace() if isinstance(m.payload, Ranking)]
    answer = "I like Apples. I do not care for Bolts."
    reasons = [each.placings[0].reason for each in rankings]
    assert reasons == [f"0 shown, 0 taken; {answer}", f"2 shown, 2 taken; {answer}"]
    assert [(e.step, e.values["text"]) for e in events_of(finished, "said")] == [
        (1, answer),
        (2, answer),
    ]


class Pollster(Agent):
    after: tuple[str, ...] = ("offer",)

    def join(self, world):
        yield Address("pollster:p")

    async def receive(self, turn, inbox):
        people = map(Address.person, ("u0", "other0"))
        answers = await turn.enquire(people, Query(text="What do you like?"))
        text = "; ".join(f"{each.sender}: {each.payload.text}" for each in answers)
        turn.send(Build, AgentBuilt(profile=Remark(text=text)))


def test_another_agent_asks_a_person_and_a_measure_reads_that_agents_state():
    class Terse(Environment):
        async def answer(self, session, question):
            return Answer(text=f"Round {session.round}.")

    def heard(round, pollster="pollster:p"):
        profile = round.agent(pollster).profile
        return profile and float(profile.text == "person:u0: Round 2.")

    given = {"agents.pollster": Pollster, "environment": Terse, "loop.measures": heard}
    finished = play(given, rounds=2, recommender=SHELF)
    assert [each["heard"] for each in finished.summary.rounds] == [None, 1]


class Endless(Environment):
    most_steps = 7

    async def visit(self, session):
        while True:
            await session.choose(await session.recommend())


class Meddling(Environment):
    def start(self, round):
        return {"visits": 0}

    async def visit(self, session):
        session.state["visits"] += 1


class MeasuredAway(Meddling):
    async def visit(self, session):
        pass

    def measure(self, round):
        return {"visits": round.state.pop("visits")}


class Forgetful(Meddling):
    async def visit(self, session):
        pass

    def settle(self, round):
        round.state["visits"] += 1


class Hasty(Environment):
    async def visit(self, session):
        session.choose(await session.recommend()).close()


class Hoarding(Environment):
    async def visit(self, session):
        self.last = session.user


class Forging(Environment):
    async def visit(self, session):
        session.record("took", "item:a0")


class Clashing(Environment):
    def measure(self, round):
        return {"acceptance": 1}


class Undefined(Environment):
    def measure(self, round):
        return {"ratio": float("nan")}


class Twice(Environment):
    async def visit(self, session):
        for choice in await session.choose(await session.recommend()):
            await session.take(choice.item)


class PullingById(Environment):
    async def visit(self, session):
        slate = await session.recommend()
        await session.choose(slate, pull={item.id: -50 for item in slate})


class DrawingVisitors(Environment):
    def visitors(self, round):
        return random.sample(round.people, 1)


class DrawingInAVisit(Environment):
    async def visit(self, session):
        slate = await session.recommend()
        await session.choose(slate[: np.random.randint(1, 4)])


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        (Twice, "took item:a[012] twice in one visit"),
        (PullingById, "gave a pull to 'a0', which is not the address"),
        (DrawingVisitors, "drew from a global generator"),
        (DrawingInAVisit, "drew from a global generator"),
        (Endless, r"\(Endless\) held a visit that had not ended after 7 steps"),
        (Meddling, r"\(Meddling\) changed its state in a visit"),
        (MeasuredAway, "changed its state while the round was measured"),
        (Forgetful, r"\(Forgetful\) returned None from settle"),
        (Hasty, r"before session.choose\(\) was over"),
        (Hoarding, "cannot set self.last"),
        (Forging, "one of HARP's own kinds"),
        (Clashing, "Two measures are called acceptance"),
        (Undefined, "or None for undefined"),
        ("nowhere", "implementation of environment"),
    ],
)
def test_a_faulty_environment_is_named(rules, complaint):
    with pytest.raises((StageError, InputError), match=complaint):
        play({"environment": rules}, recommender=SHELF)


def test_a_finished_loop_is_given_more_rounds_and_no_other_setting():
    finished = play(recommender=SHELF)
    assert len(resume(finished, rounds=2).summary.rounds) == 2
    with pytest.raises(InputError, match="cannot change seed"):
        resume(finished, seed=1)


class Absent(Agent):
    after: tuple[str, ...] = ("offer",)

    async def receive(self, turn, inbox):
        pass


def test_a_result_names_agents_that_took_no_turn_and_news_that_no_model_learnt():
    edit = {"round": 2, "edit_items": [{"id": "a0", "title": "Pears"}]}
    given = {"agents.ghost": Absent, "agents.early": Absent(after=("build",))}
    said = " ".join(play(given | {"loop.interventions": [edit]}, 2, preset="bm25").summary.warnings)
    assert "No ghost took a turn, since none joined" in said
    assert "No early took a turn: before its last phase, this run has no build" in said
    assert "Items were edited in the loop, but bm25 was fitted once" in said


def test_a_visit_must_be_async():
    with pytest.raises(TypeError, match="must be written as `async def visit`"):
        type("Plain", (Environment,), {"__module__": __name__, "visit": lambda self, session: None})


def test_a_fork_to_other_measures_is_compared_from_its_round():
    _, verdict = swap(play(rounds=2, recommender=SHELF), {"environment": "browsing"}, from_round=2)
    assert verdict.rounds == (2,)
