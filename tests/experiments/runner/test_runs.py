import asyncio

import pytest

from harp.experiments import run
from harp.experiments.config.presets import LADDER
from harp.protocols import (
    Guidance,
    InputError,
    MindFailure,
    Offer,
    Pitch,
    Proposal,
    Ranking,
    UserBuilt,
    Verdict,
    Weighed,
    Write,
)
from tests.support.builders import payloads
from tests.support.command import harp, spawn
from tests.support.data import shared, write_movielens
from tests.support.minds import Jittery, failing_at, recording


def test_harp_finds_the_planted_taste():
    summary = run(write_movielens("crowd", users=160, items=240, history=(8, 12))).summary
    assert (summary.users, summary.failed) == (160, 0)
    assert summary.intervals["hit@1"][0] > 0.1 > summary.references["random"].intervals["hit@1"][0]


def test_harp_beats_popularity_on_real_movielens():
    summary = run(shared("ml-latest-small")).summary
    popularity = summary.references["popularity"].metrics["hit@1"]
    assert (summary.users, summary.failed) == (610, 0)
    assert popularity == pytest.approx(0.53, abs=0.04)
    assert summary.metrics["hit@1"] > popularity


def test_one_seed_gives_the_same_bytes_at_any_concurrency_and_hash_seed(movies):
    for name, hashing, concurrency in [("a", "1", 1), ("b", "2", 13)]:
        words = ["run", movies, "--name", name, "--concurrency", concurrency]
        assert spawn(*words, env={"PYTHONHASHSEED": hashing}).wait() == 0
    assert harp("export", "a").stdout == harp("export", "b").stdout != ""


def test_the_order_in_which_turns_end_changes_nothing(movies):
    calm, jittery = run(movies, memory_notes=2), run(movies, memory_notes=2, mind=Jittery)
    assert list(calm.export()) == list(jittery.export())
    assert calm.trace("u3") == jittery.trace("u3")


def test_candidates_depend_on_the_seed_but_not_on_the_preset_or_the_users(movies):
    def cases(**settings):
        return {r.user: (r.candidates, r.counts) for r in run(movies, **settings).results()}

    everyone, few = cases(preset="memory"), cases(users=5)
    assert len(few) == 5
    assert few.items() <= everyone.items()
    assert not cases(users=5, seed=1).items() & everyone.items()


@pytest.mark.parametrize(
    ("preset", "calls", "user", "items", "gate", "attempts"),
    [
        ("memory", 5, False, False, False, False),
        ("monologue", 6, True, False, False, False),
        ("consult", 6, True, True, False, False),
        ("dialogue", 6, False, False, True, False),
        ("harp", 6, True, False, True, True),
    ],
)
def test_each_rung_of_the_ladder(movies, preset, calls, user, items, gate, attempts):
    mind, requests = recording()
    trace = run(movies, preset=preset, users=["u1"], mind=mind).trace("u1")
    assert preset in LADDER
    assert len(requests) == calls
    assert (requests[-1].profile is not None) is user
    assert (requests[-1].candidates[0].profile is not None) is items
    assert any(getattr(request, "attempts", ()) for request in requests) is attempts
    scores = [weight.score for weight in payloads(trace, Weighed)[-1].weights.values()]
    assert (scores != [offer.base for offer in payloads(trace, Offer)[-len(scores) :]]) is gate


def test_a_round_is_a_snapshot_and_the_test_writes_nothing(movies):
    trace = run(movies).trace("u1")
    warmup, test = ([each for each in trace if each.round == round] for round in (1, 2))
    assert not any(offer.description.notes for offer in payloads(warmup, Offer))
    assert not any(pitch.notes for pitch in payloads(warmup, Pitch))
    assert any(offer.description.notes for offer in payloads(test, Offer))
    assert payloads(warmup, Write)
    assert {message.stage for message in test} == {"transmit", "understand"}


def test_writers_to_one_memory_all_keep_their_note_until_it_overflows(movies):
    finished = run(movies, memory_notes=3)
    with finished.opened() as (store, record):
        written = map(store.log(record.id).notes, set(finished.tables()["notes"]["agent"]))
        notes = [each for held in written for each in held if each.version == 2]
    for agent in {each.agent for each in notes}:
        own = [each for each in notes if each.agent == agent]
        assert sum(each.evicted is None for each in own) == min(3, len(own))
    assert any(each.evicted == 2 for each in notes)
    assert not any(each.evicted for each in notes if each.note.author == each.agent)


def test_with_profile_first_the_gate_acts_in_warm_up_and_the_critic_rejects(movies):
    settings = {"sync.critic": "coverage", "sync.critic.tolerance": 0, "reflection_passes": 3}
    finished = run(movies, settings, profile_first=True)
    assert all(
        w.homophily is not None for w in payloads(finished.trace("u1"), Weighed)[0].weights.values()
    )
    assert finished.summary.critic["rejected"] > 0
    traces = (finished.trace(f"u{user}") for user in range(40))
    trace = next(t for t in traces if not payloads(t, Verdict)[-1].accepted)
    refused = payloads(trace, Proposal)[-1]
    assert payloads(trace, Weighed)[-1].profile == refused.before != refused.after


def test_a_summary_guides_a_user_whose_profile_could_not_be_built(movies):
    finished = run(movies, users=["u1"], mind=failing_at("reflect"))
    assert not payloads(finished.trace("u1"), UserBuilt)
    assert payloads(finished.trace("u1"), Guidance)[0].likes
    assert (finished.summary.failures, finished.summary.failed) == ({"sync.reflect": 1}, 0)


def test_a_failed_case_is_a_recorded_miss(movies):
    finished = run(movies, users=4, mind=failing_at("rank", MindFailure("no luck")))
    assert (finished.summary.users, finished.summary.failed, finished.metrics["hit@5"]) == (4, 4, 0)
    case = next(finished.export())
    assert (case["rank"], case["failure"]) == (None, "understand.rank: no luck")
    assert not payloads(finished.trace(case["user"]), Ranking)


def test_history_is_all_that_is_known_at_test_time(movies):
    finished = run(movies, users=["u2"])
    rows = finished.dataset().interactions.query("user == 'u2'").sort_values("time")
    (case,) = finished.export()
    assert [*case["history"], case["target"]] == rows["item"].tolist()


def test_a_sampled_trace_changes_no_result(movies):
    sampled = run(movies, trace_share=0)
    assert list(sampled.export()) == list(run(movies).export())
    with pytest.raises(InputError, match="trace_share"):
        sampled.trace("u1")


def test_it_runs_inside_a_notebooks_event_loop(movies):
    async def cell():
        return run(movies, users=3)

    assert len(asyncio.run(cell()).to_frame()) == 3
