"""User models and their behaviours."""

import math
import runpy
from collections import Counter
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest

from harp.agents.testing import ContractError, check_stage
from harp.experiments import DataSettings, from_frames, gym_env, load_dataset, resume, simulate
from harp.experiments.environments.users.fitted import FittedUser
from harp.experiments.environments.users.fixed import FixedUser
from harp.experiments.environments.users.mind import MindUser
from harp.protocols import Decision, Impression, Outcome, Remark, StageError, UserModel
from tests.support import ROOT
from tests.support.builders import payloads
from tests.support.command import harp_json, spawn
from tests.support.minds import failing_at, recording
from tests.support.worlds import EXAMPLES, events_of

SMALL = {"data.synthetic": {"users": 48, "items": 120, "topics": 6, "history": 10, "sellers": 6}}


class Indifferent(UserModel):
    """Every item appeals alike, `keen` more than nothing does."""

    keen: float = 30

    def appeal(self, past, user, items):
        return [self.keen] * len(items)

    def skipping(self, past, user, pickiness):
        return 0


@pytest.fixture(scope="module")
def shelves():
    """200 users with three plain items each, and two other kinds: `a0` to `a9`, `b0` to `b9`."""
    rows = [(f"u{u}", f"p{(u + n) % 20}", n) for u in range(200) for n in range(3)]
    items = [(f"{kind}{n}", kind, kind) for kind in "ab" for n in range(10)]
    items += [(f"p{n}", "Plain", "p") for n in range(20)]
    return from_frames(
        pd.DataFrame(rows, columns=["user", "item", "time"]),
        pd.DataFrame(items, columns=["item", "title", "categories"]),
    )


def a_and_b(user, world, count):
    return [f"a{len(user.history)}", f"b{len(user.history)}"]


def played(data, rounds, keen=30, **loop):
    settings = {"loop": {"user": Indifferent(keen=keen), **loop}}
    return simulate(data, settings, rounds=rounds, recommender=a_and_b)


def share_who_repeat(finished):
    kinds = finished.to_frame().pivot(index="user", columns="round", values="accepted")
    return (kinds[1].str[0] == kinds[2].str[0]).mean()


def test_position_bias_by_hand(shelves):
    def share_of_first(bias):
        return fmean(
            e["accepted"][0] == "a" for e in played(shelves, 1, position_bias=bias).export()
        )

    # Half never see the second item, and the others toss a coin.
    assert share_of_first(0.5) == pytest.approx(0.75, abs=0.07)
    assert share_of_first(1) == 1


@pytest.mark.parametrize(
    ("behaviour", "log_odds"), [({}, 0), ({"drift": 0.25}, 1), ({"boredom": 0.5}, -2)]
)
def test_drift_and_boredom_by_hand(shelves, behaviour, log_odds):
    """The kind that was just taken gains 4 × drift, or loses 4 × boredom, against the other."""
    expected = 1 / (1 + math.exp(-log_odds))
    assert share_who_repeat(played(shelves, 2, **behaviour)) == pytest.approx(expected, abs=0.08)


def test_patience_by_hand(shelves):
    # Each takes an item half the time, so a quarter have two bad slates in a row by round 2.
    finished = played(shelves, 3, keen=-math.log(2), patience=2, remembers=False)
    by_user = finished.to_frame().groupby("user")["accepted"].agg(list)
    gone = {user for user, taken in by_user.items() if len(taken) == 2}
    assert gone == {user for user, taken in by_user.items() if pd.isna(taken[:2]).all()}
    first, second, _ = finished.summary.rounds
    assert (first["retention"], second["retention"]) == (1, 1 - len(gone) / 200)
    assert second["retention"] == pytest.approx(0.75, abs=0.07)
    # Each item beats nothing one time in three, which stands in for liking it.
    assert first["satisfaction"] == pytest.approx(first["acceptance"] / 3, abs=1e-3)


def test_a_loop_goes_on_when_everyone_has_left(movies):
    Path("none.py").write_text("def nothing(user, world, count): return []")
    words = ["--recommender", "none.py:nothing", "--set", "loop.patience=1", "--users", 3]
    rounds = harp_json("simulate", movies, "--rounds", 2, *words)["rounds"]
    assert [(each["retention"], each["acceptance"]) for each in rounds] == [(0, 0), (0, None)]


def test_a_model_may_rate_and_leave_and_a_measure_may_be_ones_own(shelves):
    class Critic(Indifferent):
        def decide(self, visit, drawn):
            return Decision(visit.pitches[1].sender, visit.round, leave=visit.round == 2)

    def stars(slates, world):
        return sum(slate.rating for slate in slates)

    settings = {"loop.user": Critic, "loop.measures": [stars], "users": ["u1", "u2"]}
    finished = simulate(shelves, settings, rounds=3, recommender=a_and_b)
    lines = [(e["accepted"], e["rating"], e.get("left")) for e in finished.export()]
    assert lines == [("b2", 1, None)] * 2 + [("b3", 2, True)] * 2
    assert [each["stars"] for each in finished.summary.rounds] == [2, 4, 0]
    exposure = finished.exposure().set_index("item")
    counts = exposure.loc[["a2", "b3", "p9"], ["shown", "taken"]].values.tolist()
    assert counts == [[2, 0], [2, 2], [0, 0]]
    assert "a9" not in exposure.index  # it is listed, but nobody had it or was shown it


def test_the_contract(shelves):
    for model in (FittedUser, FixedUser, MindUser):
        check_stage(model())
    check_stage(runpy.run_path(str(ROOT / "examples" / "custom_user.py"))["Loyalist"]())

    class ByPlace(UserModel):
        def appeal(self, past, user, items):
            return range(len(items))

    class Short(UserModel):
        def appeal(self, past, user, items):
            return [1.0]

    with pytest.raises(ContractError, match="not repeatable"):
        check_stage(ByPlace())
    with pytest.raises(ContractError, match="a finite number for each item"):
        check_stage(Short())
    with pytest.raises(StageError, match=r"loop.user \(Short\)"):
        simulate(shelves, {"loop.user": Short}, rounds=1, users=1, recommender=a_and_b)


def test_a_changed_appeal_moves_the_bar_for_skipping_with_it():
    class Eager(FittedUser):
        def appeal(self, past, user, items):
            return [each + 5 for each in super().appeal(past, user, items)]

    def taken(user):
        finished = simulate("synthetic", {**SMALL, "loop.user": user}, rounds=1, preset="random")
        return [each["accepted"] for each in finished.export()]

    # A constant moves every item and the quantile alike, so it changes no choice.
    assert taken(Eager) == (usual := taken("fitted"))
    assert None in usual


def test_appeals_must_agree_with_appeal():
    class TwoFaced(UserModel):
        def appeal(self, past, user, items):
            return [0] * len(items)

        def appeals(self, past, users, items):
            return [[1] * len(items)] * len(users)

    with pytest.raises(ContractError, match="other numbers from appeals"):
        check_stage(TwoFaced())
    with pytest.raises(TypeError, match="must define appeal"):

        class Half(FittedUser):
            appeals = TwoFaced.appeals


def test_what_an_item_says_moves_a_user_who_reads_and_no_other():
    def taken(user, speaker):
        settings = {**SMALL, "loop.user": user, "transmit.speak": speaker}
        return simulate("synthetic", settings, rounds=1, preset="random").summary.rounds[0]

    loud = {"use": "boastful", "share": 1, "factor": 20}
    assert taken("mind", loud)["acceptance"] > taken("mind", "plain")["acceptance"] + 0.3
    assert taken("fitted", loud) == taken("fitted", "plain")


def test_a_chat_model_plays_the_user_and_its_calls_are_counted(server):
    settings = {**SMALL, **server.settings, "loop.user": "mind", "users": 3, "preset": "popularity"}
    finished = simulate("synthetic", settings, rounds=2)
    # One for each slate, and one for each user's real test case.
    assert server.operations() == {"decide": 9} and finished.summary.calls.made == 9
    assert finished.summary.fidelity["cases"] == 3
    (thought, *_) = (m for m in finished.trace() if isinstance(m.payload, Remark))
    assert "Users who have it" in finished.call(thought.calls[0].id).prompt
    failing = simulate(
        "synthetic", {**SMALL, "loop.user": "mind"}, rounds=1, users=3, mind=failing_at("decide")
    )
    # Each slate, and each real test case.
    assert (failing.summary.failed, failing.summary.failures) == (3, {"loop.user": 6})


def test_nothing_hidden_reaches_a_recommender():
    """Users who act alike for different reasons leave every agent with the same to go by."""

    class Secretive(MindUser):
        secret: float = 0

        async def read(self, visit):
            await super().read(visit)
            return [
                Impression(self.secret + at, f"{self.secret}!") for at in range(len(visit.pitches))
            ]

        def liking(self, past, user, items):
            return [self.secret / 10] * len(items)

        def decide(self, visit, drawn):
            return Decision(visit.pitches[visit.round].sender, 4)

    def seen(secret, **behaviours):
        mind, requests = recording()
        settings = {**SMALL, "loop": {"user": Secretive(secret=secret), **behaviours}}
        finished = simulate("synthetic", settings, rounds=2, users=4, mind=mind)
        delivered = [m for m in finished.trace() if m.recipients != ("store",)]
        assert payloads(delivered, Outcome) and f"{secret}!" in str(
            payloads(finished.trace(), Remark)
        )
        return delivered, sorted(repr(each) for each in requests if each.operation != "decide")

    assert seen(1.0) == seen(7.0, drift=0.9, boredom=0.4)


def test_a_user_model_shares_nothing_with_the_world_that_stages_see():
    worlds = []

    class Spy(Indifferent):
        def appeal(self, past, user, items):
            worlds.append(past.world)
            return super().appeal(past, user, items)

    def recommender(user, world, count):
        worlds.append(world)
        assert not any(hasattr(world, name) for name in ("truth", "past", "people", "dataset"))
        return [item.id for item in world.agents("item")]

    simulate(
        "synthetic", {**SMALL, "loop.user": Spy}, rounds=2, users=["1"], recommender=recommender
    )
    assert sorted(len(world.interactions("user:1")) for world in set(worlds)) == [9, 11]


@pytest.mark.parametrize("environment", ["Browsing", "Scarce"])
@pytest.mark.slow
def test_one_history_on_two_workers_and_after_sigkill(environment):
    Path("all.toml").write_text(
        f"environment = '{EXAMPLES}:{environment}'"
        """
        preset = "itemknn"
        data.synthetic = { users = 48, items = 120, topics = 6, history = 10, sellers = 20 }
        agents.user = "word-of-mouth"
        agents.seller = { use = "sellers", copy_at = 2, least_exposure = 20 }
        [loop]
        rounds = 6
        drift = 0.3
        boredom = 0.2
        position_bias = 0.1
        patience = 3
        refit_every = 2
        measures = ["stop.py:killer"]
        """
    )
    Path("stop.py").write_text(
        "import os\n"
        "def killer(slates, world):\n"
        "    if os.environ.get('KILL') and sum(world.exposure.values()) > 700:\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return 0\n"
    )
    words = "--config", "all.toml", "--workers", 2, "--name", "cut", "--store", "cut.db"
    process = spawn("simulate", "synthetic", *words, env={"KILL": "1"})
    whole = simulate("synthetic", config="all.toml")
    process.communicate()
    assert process.returncode == -9
    resumed = resume("cut", store="cut.db", workers=1)
    assert list(resumed.export()) == list(whole.export())
    assert (resumed.summary.rounds, events_of(resumed)) == (whole.summary.rounds, events_of(whole))
    last = whole.summary.rounds[-1]
    assert last["retention"] < 1 and last["sellers"] < 1
    assert any(each["tipped"] for each in whole.summary.rounds)


def test_synthetic_has_the_shape_that_is_asked_for():
    def made(**shape):
        return load_dataset("synthetic", DataSettings(synthetic={"users": 120, **shape}))

    def on_first_topic(data):
        topics = data.interactions["item"].map(lambda item: data.items[item].categories)
        by_user = topics.groupby(data.interactions["user"])
        return fmean(max(Counter(own).values()) / len(own) for _, own in by_user)

    plain, muddled = made(), made(misleading=0.7)
    assert plain.interactions.groupby("user")["item"].nunique().tolist() == [20] * 120
    assert on_first_topic(muddled) < 0.5 < 0.7 < on_first_topic(plain)
    assert made().digest == plain.digest and made(friends=0).links is None
    most = [made(skew=skew).interactions["item"].value_counts().max() for skew in (0, 2)]
    assert most[1] > 3 * most[0]


def test_regret_is_none_for_the_best_slate_and_large_for_a_random_one():
    data = load_dataset("synthetic", DataSettings(synthetic=SMALL["data.synthetic"]))
    factors = data.truth.set_index("agent")

    def oracle(user, world, count):
        best = (factors.loc[list(world.agents("item"))] @ factors.loc[user.address]).nlargest(count)
        return [address.partition(":")[2] for address in best.index]

    best, random = (
        simulate(data, {"loop.user": "truth"}, rounds=1, **method).summary.rounds[0]
        for method in ({"recommender": oracle}, {"preset": "random"})
    )
    assert best["regret"] == 0 and random["regret"] > 1.5
    assert best["satisfaction"] > random["satisfaction"] + 0.2


@pytest.mark.filterwarnings("ignore:.*Not able to test alternative render modes")
def test_gymnasium_s_own_check_passes_and_an_episode_is_the_loop():
    checker = pytest.importorskip("gymnasium.utils.env_checker")
    settings = {**SMALL, "users": 12, "loop": {"drift": 0.5, "patience": 2, "user": "truth"}}
    env = gym_env("synthetic", settings, rounds=3)
    checker.check_env(env)
    lines = list(simulate("synthetic", settings, rounds=3, preset="popularity").export())
    seen, _ = env.reset(seed=42)
    for line in lines:
        assert (env.users[seen["user"]], seen["round"] + 1) == (line["user"], line["round"])
        seen, reward, all_left, ended, info = env.step(list(map(env.items.index, line["slate"])))
        assert (reward, info["rating"]) == (bool(line["accepted"]), line.get("rating"))
        assert (all_left or ended) == (line is lines[-1])


def test_the_example_bandit_learns_to_beat_random(monkeypatch):
    pytest.importorskip("gymnasium")
    monkeypatch.setattr("sys.argv", ["bandit.py", "synthetic", "25", "20"])
    found = runpy.run_path(str(ROOT / "examples" / "bandit.py"))
    assert found["learnt"] > found["random"] + 0.1
