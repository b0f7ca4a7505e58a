"""Conversations, on a catalogue whose answers can be worked out by hand."""

import json
import re
from collections import Counter
from functools import cache
from itertools import product
from types import SimpleNamespace

import pandas as pd
import pytest
from scipy.stats import ttest_rel

from harp.agents.environments.conversation import Conversation
from harp.agents.environments.naming import gives_away
from harp.agents.environments.seeker import SpeakRequest, WishingSeeker
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.stages import EntropyQuestioner, MindQuestioner
from harp.agents.stages.transmit.retrieve import RandomItems
from harp.agents.testing import check_stage
from harp.experiments import from_frames, open_run, resume, simulate, swap, write_report
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from harp.experiments.results.analysis.doubts import turns_in
from harp.experiments.results.groups import Member
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.viewer.server import make_app
from harp.graph import Attributes
from harp.protocols import InputError, Item, Question, Questioner, StageError, Stopped, Utterance
from tests.support import server as stand_in
from tests.support.command import harp, spawn
from tests.support.data import shared
from tests.support.worlds import Certain, events_of

FLAGS = ("red", "round", "heavy", "old")
TITLE = "<b>Lot</b> \x1b[31m{}"


@cache
def crates(users=16, copies=2, wishes=1):
    """Each mix of four flags, in `copies` crates. User N wishes for the Nth mix. All have junk."""
    mixes = [["crate", *(f for f, on in zip(FLAGS, m, strict=True) if on)] for m in _MIXES]
    items = [
        (f"c{mix}-{copy}", TITLE.format(f"{mix}x{copy}"), "|".join(mixes[mix]))
        for mix, copy in product(range(16), range(copies))
    ]
    rows = [(f"u{u}", f"j{(u + n) % 12}", "train") for u in range(users) for n in range(3)]
    rows += [(f"other{n // 4}", item[0], "train") for n, item in enumerate(items)]
    rows += [(f"u{u}", f"c{u % 16}-{n}", "test") for u in range(users) for n in range(wishes)]
    items += [(f"j{n}", f"Junk {n}", "junk") for n in range(12)]
    log = pd.DataFrame(rows, columns=["user", "item", "split"])
    return from_frames(
        log.assign(time=range(len(log))), pd.DataFrame(items, columns=["item", "title", "tags"])
    )


_MIXES = list(product((0, 1), repeat=4))


def talk(settings=None, data=None, rounds=1, **more):
    given = {"preset": "random", "environment": "conversation", "environment.slate": 2}
    return simulate(data or crates(), given | (settings or {}), rounds=rounds, **more)


class InOrder(Questioner):
    async def ask(self, turn, dialogue):
        flags = [each for each in FLAGS if each not in dialogue.settled]
        return Question(text=f"{flags[0]}?", attribute=flags[0]) if flags else None


def left_for(run, user):
    said = (e for e in events_of(run, "said") if e.agent.id == user)
    return [event.values["left"] for event in said if "left" in event.values]


def test_each_answer_halves_the_candidates_and_the_last_two_are_recommended():
    run = talk({"understand.ask": InOrder})
    # u0 can open only with "crate". Four times no leaves its mix, which one slate holds.
    assert left_for(run, "u0") == [32, 16, 8, 4, 2]
    turns = {e.agent.id: e.values["turns"] for e in events_of(run, "found")}
    openings = {e.agent.id: e.values["text"] for e in events_of(run, "said") if not e.step}
    assert turns == {u: 6 if "crate" in said else 5 for u, said in openings.items()}
    (figures,), pooled = run.summary.rounds, run.summary.conversations
    assert (figures["success"], figures["named"], figures["success_by_3"]) == (1, 0, 0)
    assert figures["turns"] == pytest.approx(sum(turns.values()) / 16) == pooled.turns
    assert figures["success_by_5"] == Counter(turns.values())[5] / 16 == pooled.success_by_turn[4]


def test_no_need_not_filter_and_a_failure_counts_as_the_limit():
    given = {"understand.ask": InOrder, "environment.no_filters": False, "environment.turns": 5}
    run = talk(given, users=["u0"])
    assert left_for(run, "u0") == [32] * 5
    assert (run.summary.rounds[0]["success"], run.summary.rounds[0]["turns"]) == (0, 5)
    assert not events_of(run, "shown") and not run.summary.warnings


@pytest.mark.parametrize(
    "method",
    [
        *({"preset": preset} for preset in ("popularity", "ease", "bm25", "harp", "harp-plus")),
        {"recommender": lambda user, world, count: ["j0", "c15-0"]},
        {"recommender": lambda user, items: [len(item) for item in items]},
    ],
)
def test_any_method_offers_only_what_fits_and_nothing_twice(method):
    run = talk({"understand.ask": "never", "environment.turns": 17, **method}, users=["u8", "u15"])
    wanted = {e.agent: e.values["text"][17:-1] for e in events_of(run, "said") if not e.step}
    shown = [(e.agent, e.item) for e in events_of(run, "shown")]
    listings = run.dataset().items
    assert all(wanted[user] in listings[item.id].categories for user, item in shown)
    assert len(set(shown)) == len(shown) and run.summary.rounds[0]["success"] == 1


def test_a_recommender_that_lists_nothing_gets_no_verdict():
    _, found = swap(talk(), recommender=lambda user, world, count: [], on="turns")
    assert found.outcome is None and "16 of the 16 recommendations" in found.verdict


def test_attributes_that_differ_in_a_sign_alone_are_told_apart():
    tags = ["c++", "c++", "c#", "c", "board games"]
    items = {str(n): Item(id=str(n), categories=[tag]) for n, tag in enumerate(tags)}
    index = Attributes(SimpleNamespace(listings=items, agents=lambda kind: ()))
    named = [index.named_in(text) for text in ("C#", "some C++", "c", "a board game")]
    assert named == [["c#"], ["c++"], ["c"], ["board games"]]


def test_a_person_can_be_vague_forgetful_or_impatient():
    def said(**manner):
        given = {f"environment.{name}": value for name, value in manner.items()}
        run = talk({"understand.ask": InOrder, **given}, users=["u15"])
        return [e.values["text"] for e in events_of(run, "said")]

    assert said(vague=1)[:5] == ["I am looking for crate.", *["I cannot say."] * 4]
    assert said(forgetful=1)[:2] == ["I am looking for something.", "No, not red."]
    assert said(impatient=1)[2:] == ["I will leave it there."]


def test_what_was_asked_for_outlasts_reflection_and_shortens_the_next_conversation():
    """Everyone wants the one rare mix again, among many attributes that split more evenly."""
    items = [(f"i{n}", [f"bit{b}" for b in range(7) if n >> b & 1]) for n in range(128)]
    items += [(f"rare{n}", ["rare"]) for n in range(6)]
    rows = [(f"u{u}", f"i{9 * u + n}", "train") for u in range(10) for n in range(3)]
    rows += [(f"u{u}", f"rare{n}", "test") for u in range(10) for n in range(4)]
    listed = [(id, "|".join(["all", *tags])) for id, tags in items]
    log = pd.DataFrame(rows, columns=["user", "item", "split"]).assign(time=range(len(rows)))
    data = from_frames(log, pd.DataFrame(listed, columns=["item", "tags"]))
    given = {"understand.ask": "mind", "build.user": "banded", "sync.reflect": "reflection"}
    run = talk(given, data, rounds=4)
    forgetting = talk(given | {"understand.ask.remembers": 0}, data, rounds=4)
    ours, theirs = ([each["turns"] for each in r.summary.rounds] for r in (run, forgetting))
    assert ours[0] == theirs[0] and sum(ours[1:]) < sum(theirs[1:])
    assert "rare" in run.trace("u0", kind="Proposal")[-1].payload.after.asked_for


def test_people_stay_away_once_they_have_no_wish_left():
    summary = talk(rounds=2, users=3).summary
    assert [(e["conversations"], e["success"]) for e in summary.rounds] == [(3, 1), (0, None)]
    assert "From round 2 nobody had a wish left" in " ".join(summary.warnings)


def test_never_asking_gets_a_paired_verdict_and_a_preset_keeps_the_way_of_asking():
    asking = talk(data=crates(32, 6), name="asking")
    never, found = swap(asking, {"understand.ask": "never"}, on="turns", by="history")
    turns = [
        [
            e.values["turns"]
            for e in sorted(events_of(run, "found", "missed"), key=lambda e: e.agent)
        ]
        for run in (asking, never)
    ]
    assert found.measures["turns"].p == pytest.approx(ttest_rel(*turns).pvalue)
    assert found.outcome == "worse" and found.verdict.startswith("Over 32 users")
    assert [each.measures["turns"].b for each in found.segments.values()] == [sum(turns[1]) / 32]
    assert "real ones" not in found.caption()
    assert swap(never, preset="popularity").run.settings.understand["ask"]["use"] == "never"
    assert "success-by-turn" in write_report("asking", out="report.html").read_text("utf-8")


def test_a_fork_into_conversations_begins_with_the_first_wish():
    slates = simulate(crates(), {"loop.user": Certain}, preset="random", rounds=2, users=4)
    forked, _ = swap(slates, {"environment": "conversation"}, from_round=2)
    assert [each["conversations"] for each in forked.summary.rounds] == [None, 4]


def test_bad_input_gets_one_clear_message():
    class Unknown(Questioner):
        async def ask(self, turn, dialogue):
            return Question(text="Is it rond?", attribute="rond")

    with pytest.raises(InputError, match=r"Unknown attribute 'rond'. Did you mean 'round'\?"):
        talk({"understand.ask": Unknown})

    class Hasty(Questioner):
        def ask(self, turn, dialogue):
            return None

    with pytest.raises(StageError, match=r"\(Hasty\) has a `def` that must be .*`async def`"):
        talk({"understand.ask": Hasty})
    with pytest.raises(InputError, match="attributes of items, and these have none"):
        talk(data=from_frames(crates().interactions[["user", "item", "time"]]))


@pytest.mark.parametrize("stage", [Conversation(), EntropyQuestioner(), MindQuestioner()])
def test_the_contracts_are_kept(stage):
    check_stage(stage, EmbeddedMind())


CHECKS = [assert_at_chance_on_random_targets, assert_blind_to_targets]
LEAK_CHECK = {"environment": "conversation", "environment.slate": 1}


@pytest.mark.parametrize("check", CHECKS)
def test_nothing_of_the_wish_reaches_an_agent_but_what_was_said(check):
    check(crates(16, 4), LEAK_CHECK | {"understand.ask": "mind"})


@pytest.mark.parametrize("check", CHECKS)
def test_the_checks_catch_a_retriever_that_peeks(check, monkeypatch):
    loops, assemble = [], LoopPopulation._assemble
    monkeypatch.setattr(LoopPopulation, "_assemble", lambda p, b: [loops.append(p), assemble(p, b)])

    class Peeking(RandomItems):
        def retrieve(self, turn, world):
            return loops[-1].data.held_out(turn.address)

    with pytest.raises(AssertionError, match="same attributes"):
        check(crates(16, 4), LEAK_CHECK, preset="random", **{"transmit.retrieve": Peeking})


def test_the_blind_check_catches_a_person_who_is_told_the_title(monkeypatch):
    honest = WishingSeeker._worded

    def told(seeker, meant, question=""):
        title = seeker._session.world.listings[seeker._wish.id].title
        return honest(seeker, meant, f"{question} {title}")

    monkeypatch.setattr(WishingSeeker, "_worded", told)
    with pytest.raises(AssertionError, match=r"is held out: .*Lot"):
        assert_blind_to_targets(crates(16, 4), LEAK_CHECK, preset="random")


@pytest.mark.parametrize(
    ("title", "text", "is_named"),
    [
        ("Matrix, The (1999)", "Something like THE MATRIX?", True),
        ("Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)", "I want Amélie", True),
        ("Star Wars: Episode IV - A New Hope (1977)", "you know, star wars", True),
        ("Wallace & Gromit", "wallace and gromit", True),
        ("千と千尋", "千と千尋が見たい", True),
        ("Heat (1995)", "I mean Heat.", True),
        ("Heat (1995)", 'It is "heat".', True),
        ("Heat (1995)", "heat (1995)", True),
        ("", "Give me item 7.", True),
        ("Heat (1995)", "Something with heat in it, from 1995.", False),
        ("It (2017)", "Yes. It should be scary.", False),
        ("Comedy (2002)", "Yes, a comedy.", False),
        ("Matrix, The (1999)", "A dot-matrixed look, item 77.", False),
    ],
)
def test_a_name_is_given_away_in_any_usual_spelling(title, text, is_named):
    assert gives_away(text, Item(id="7", title=title), ["comedy"]) is is_named


def test_a_model_that_blurts_out_the_title_is_caught_and_has_no_success(server):
    def blurting(body):
        asked = stand_in.question(body)
        wish = json.loads(re.search(r"What the item is like: (.*)", asked)[1])
        mix = _MIXES.index(tuple(int(flag in wish) for flag in FLAGS))
        assert "Lot" not in asked
        is_due = mix < 4 or (mix < 8 and "assistant asks" in asked)
        return json.dumps(
            {"text": f"Just {crates().items[f'c{mix}-0'].title}!" if is_due else "Hm, well."}
        )

    server.reply = blurting
    run = talk(server.settings | {"understand.ask": InOrder})
    assert (run.summary.rounds[0]["named"], run.summary.rounds[0]["success"]) == (0.5, 0.5)
    assert {e.agent.id for e in events_of(run, "took")} == {f"u{n}" for n in range(8, 16)}


def test_a_chat_conversation_that_is_killed_pays_for_no_reply_twice(movies, server):
    def asking(body):
        is_agent = "Candidates left" in stand_in.question(body)
        return json.dumps({"topic": 1, "question": "This?"} if is_agent else {"text": "Well."})

    server.reply = asking
    given = {"preset": "random", "environment": "conversation", "understand.ask": "mind"}
    given |= {"environment.slate": 1, "users": 3, "concurrency": 1}
    flags = [word for key, value in given.items() for word in ("--set", f"{key}={value}")]
    server.fault = lambda body, attempt: "hang" if len(server.requests) == 5 else None
    process = spawn("simulate", movies, *server.flags, *flags, "--rounds", 1, "--name", "k")
    server.wait_for(4)
    while len(server.requests) < 5:
        server.closing.wait(0.01)
    process.kill()
    process.communicate()
    resumed = events_of(resume("k"))
    paid = Counter(str(body["messages"]) for body in server.answered)
    assert len(paid) > 5 and set(paid.values()) == {1}
    assert resumed == events_of(simulate(movies, given | server.settings, rounds=1, store="b.db"))


class Rude(EmbeddedMind):
    async def ask(self, request):
        if isinstance(request, SpeakRequest):
            return Utterance(text=f"<script>[bold]\x1b[2J {request.meaning}")
        return await super().ask(request)


def test_the_trace_and_the_viewer_show_a_dialogue_as_text():
    talk({"understand.ask": InOrder, "mind": Rude}, users=["u0"], name="r")
    story = harp("trace", "r", "u0").stdout
    assert re.search(
        r"2  Agent +red\?\s+Person +<script>\[bold\]\\x1b\[2J No, not red\. +16", story
    )
    assert "\x1b" not in story and "Found in 6 turns." in story
    page = make_app("harp.db").test_client().get("/user?run=r&id=u0").text
    assert "No, not red.</q> <small>16 candidates left" in page
    assert "<script>[" not in page and "<b>Lot" not in page


@pytest.mark.parametrize("rounds", [0, 1])
def test_a_real_person_can_play_after_a_run_or_a_loop(rounds, monkeypatch):
    from harp.experiments import run

    given = {"preset": "popularity", "understand.ask": InOrder, "users": ["u1", "u2"]}
    parent = run(crates(), given, name="p", **{"loop.rounds": rounds, "loop.user": "fixed"})
    before = list(parent.export())
    typed = iter(["rond", "Old crates, not red", "perhaps", "y", "", "9", "3"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    said = harp("chat", "p", "u2", "--name", "mine")
    assert "Did you mean 'round'?" in said.stderr and "\x1b" not in said.stderr
    assert "Found in 4 turns." in said.stdout and list(parent.export()) == before
    assert left_for(open_run("mine"), "u2") == [8, 4, 4]
    assert "Old crates, not red" in harp("trace", "mine", "u2").stdout


def test_a_real_person_can_leave_at_once():
    talk(name="p", users=["u1"])
    assert "Not found." in harp("chat", "p", "u1").stdout
    assert "Unknown user" in harp("chat", "p", "nobody").stderr


@pytest.mark.slow
def test_the_published_figures_of_scpr():
    given = {"environment.no_filters": False, "environment.slate": 10, "trace_share": 0}
    found = talk(given, shared("lastfm-star")).summary.conversations
    assert found.success == pytest.approx(0.669, abs=0.05)
    assert found.turns == pytest.approx(9.33, abs=0.5)


@pytest.mark.parametrize("check", CHECKS)
def test_one_budget_covers_all_the_runs_of_a_leak_check(check, server):
    given = LEAK_CHECK | server.settings | {"preset": "vanilla", "users": 5, "concurrency": 1}
    check(crates(16, 4), given)
    whole = server.bill
    with pytest.raises(Stopped, match="budget"):
        check(crates(16, 4), given, budget=f"{whole - 1}tokens")
    assert server.bill - whole < whole


def test_failures_are_a_share_of_the_conversations_that_were_held():
    # Each of 16 people has one wish, so nobody comes to the second round.
    assert turns_in(Member(talk(rounds=2))) == 16
