import asyncio
import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from harp.agents.recommenders.papers import recbot
from harp.agents.recommenders.papers.agentcf import ReviseReply
from harp.agents.recommenders.papers.common import ChooseReply, Chose
from harp.agents.recommenders.papers.recbot import Preferences, RecBot
from harp.experiments import list_runs, run
from harp.protocols import Address, Facets, ItemCard, Pitch, Write
from tests.support.command import harp
from tests.support.data import write_movielens
from tests.support.minds import recording
from tests.support.server import operation, question

USERS = ["u1", "u2", "u3"]
CALLS = {
    "vanilla": {"shortlist": 1},
    "iagent": {"expand": 1, "shortlist": 1},
    "i2agent": {"choose": 1, "sketch": 1, "expand": 1, "interest": 1, "shortlist": 1},
    "recbot": {"parse": 1},
    "memrec": {"facets": 2, "rank": 2, "remember": 1},
    "popularity": {},
    "ease": {},
}


def payloads(finished, kind, user=None):
    return [message.payload for message in finished.trace(user) if type(message.payload) is kind]


@pytest.mark.parametrize("preset", CALLS)
def test_calls_a_user_and_none_the_second_time(crowd, server, preset):
    first, again = (run(crowd, server.settings, preset=preset, users=USERS) for _ in "12")
    assert server.operations() == {name: 3 * each for name, each in CALLS[preset].items()}
    assert (first.summary.failed, again.summary.calls.cached) == (0, len(server.requests))
    assert list(first.export()) == list(again.export())
    assert sum(len(message.calls) for message in first.trace("u1")) == sum(CALLS[preset].values())


def test_agentcf_makes_two_calls_a_try_and_one_to_rank(crowd, server):
    finished = run(crowd, server.settings, preset="agentcf", users=USERS)
    tries = len(payloads(finished, Chose))
    assert 3 * 3 < tries <= 3 * 6
    assert server.operations() == {"choose": tries, "revise": tries, "shortlist": 3}
    remembered = [w for w in payloads(finished, Write, "u1") if w.to == "user:u1"][-1].text
    rankings = [question(body) for body in server.answered if operation(body) == "shortlist"]
    assert any(f"Memory: {json.dumps([remembered])}" in prompt for prompt in rankings)


@pytest.mark.parametrize(("right", "tries"), [(True, 1), (False, 2)])
def test_agentcf_tries_again_only_after_a_wrong_choice(crowd, right, tries):
    history = next(run(crowd, preset="random", users=["u1"]).export())["history"]
    own = tuple(crowd.items[item].title.rpartition(" (")[0] for item in history)
    kind, requests = recording()

    class Wordy(kind):
        async def ask(self, request):
            if request.operation == "shortlist":
                return await super().ask(request)
            requests.append(request)
            if request.operation == "revise":
                return ReviseReply(**dict.fromkeys(ReviseReply.model_fields, "word " * 300))
            (chosen,) = (o for o in request.options if o.card.title.startswith(own) == right)
            return ChooseReply(reason="", choice=chosen.label)

    settings = {"preset": "agentcf", "activities.rehearse.interactions": 2}
    finished = run(crowd, settings, mind=Wordy, users=["u1"])
    asked = Counter(request.operation for request in requests)
    assert asked == {"choose": 2 * tries, "revise": 2 * tries, "shortlist": 1}
    writes = payloads(finished, Write)
    assert {(w.to.is_user, len(w.text.split())) for w in writes} == {(True, 180), (False, 50)}
    assert [w.to.id for w in writes if w.to.id in history] == history[-2:]


def test_i2agent_reads_the_last_15_items_and_the_instruction(server, tmp_path):
    data = write_movielens(tmp_path / "long", users=6, items=300, history=(20, 22))
    settings = {**server.settings, "data.make_instructions": "item"}
    (result,) = run(data, settings, preset="i2agent", users=["u1"]).results()
    prompts = {operation(body): question(body) for body in server.answered}
    titles = {name: prompt.count('"title"') for name, prompt in prompts.items()}
    assert titles == {"choose": 14 + 2, "sketch": 14 + 2, "expand": 0, "interest": 15} | {
        "shortlist": 15 + 10
    }
    quoted = json.dumps(result.instruction, ensure_ascii=False)
    told = {name for name, prompt in prompts.items() if quoted in prompt}
    assert told == {"expand", "interest", "shortlist"}


@pytest.mark.parametrize("preset", ["vanilla", "iagent", "i2agent", "agentcf", "recbot"])
def test_a_user_who_fails_is_a_miss_and_is_not_dropped(crowd, server, preset):
    server.fault = lambda body, _: "prose" if operation(body) in ("shortlist", "parse") else None
    summary = run(crowd, {**server.settings, "chat.repairs": 0}, preset=preset, users=2).summary
    assert (summary.users, summary.failed, summary.metrics["mrr"]) == (2, 2, 0)
    assert server.operations()["shortlist"] + server.operations()["parse"] == 2


@pytest.mark.parametrize("preset", ["iagent", "i2agent", "agentcf", "recbot"])
def test_the_embedded_mind_is_refused_before_any_run(movies, preset):
    refused = harp("run", movies, "--preset", preset)
    assert refused.exit_code == 2
    assert "needs a chat model. Give one with --model NAME" in refused.stderr
    assert not list_runs()


def test_memrec_is_the_memory_preset(crowd):
    memrec, memory = (run(crowd, preset=preset, users=3) for preset in ("memrec", "memory"))
    assert memrec.settings == memory.settings.model_copy(update={"preset": "memrec"})
    assert list(memrec.export()) == list(memory.export())


@pytest.fixture
def recbot_order(monkeypatch):
    def order(stage, collaborative, **wishes):
        """`collaborative` has each candidate's score, by title."""

        async def ask(request):
            return Preferences(**dict.fromkeys(Preferences.model_fields, ()) | wishes)

        monkeypatch.setattr(recbot, "model_in", lambda _: None)
        me = SimpleNamespace(history=())
        turn = SimpleNamespace(me=me, instruction="", ask=ask, send=lambda *_: None, artifact=None)
        turn.scores = lambda _, items: np.array([collaborative[i.id] for i in items], float)
        pitches = [Pitch(sender=Address.item(t), card=ItemCard(title=t)) for t in collaborative]
        ranking = asyncio.run(stage.rank(turn, pitches, Facets()))
        return [placing.item.id for placing in ranking.placings]

    return order


def test_recbot_puts_broken_constraints_last_and_scores_the_rest(recbot_order):
    # Half the likes, plus half the collaborative score, less half the dislikes.
    scores = {
        "funny horror western": 1.0,  # 1, but it has what is forbidden
        "funny musical": 0.8,  # 0.9, but it lacks what is required
        "slow western": 0.6,  # -0.2
        "plain western": 0.0,  # 0
        "classic western": 0.8,  # 0.4
        "funny western": 0.0,  # 0.5
    }
    hard = {"must_have": ("westerns", "?"), "must_not_have": ("horror",)}
    order = recbot_order(RecBot(), scores, **hard, likes=("funny",), dislikes=("slow",))
    assert [list(scores).index(title) for title in order] == [5, 4, 3, 2, 0, 1]


def test_recbot_can_match_by_meaning(recbot_order, monkeypatch):
    meanings = {"japanese": [1, 0], "sushi. ": [0.8, 0.6], "pizza. ": [0, 1]}
    known = SimpleNamespace(vectors=lambda texts: np.array([meanings[text] for text in texts]))
    monkeypatch.setattr(recbot, "encoder", lambda _: known)
    for stage, best, extra in [(RecBot(), "pizza", ""), (RecBot(encoder="x"), "sushi", "semantic")]:
        order = recbot_order(stage, {"pizza": 0, "sushi": 0}, likes=("japanese",))
        assert (order[0], stage.extra) == (best, extra)
