"""A message that is logged was delivered, as logged."""

import sys

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from harp.agents import ItemAgent, UserAgent
from harp.agents.stages import MindFacets, MindRanker, StructuredDescription
from harp.agents.stages.transmit.retrieve import GraphAndText
from harp.agents.testing import ContractError, check_stage
from harp.experiments import run, swap
from harp.protocols import (
    Activity,
    Address,
    Agent,
    Build,
    Enquiry,
    Facets,
    ItemBuilt,
    ItemProfile,
    Message,
    MindFailure,
    Note,
    Offer,
    Outcome,
    Payload,
    Pitch,
    Query,
    Ranking,
    Remark,
    Speaker,
    StageError,
    Transmit,
    Understand,
    Write,
    keyed_random,
)
from tests.support.builders import payloads
from tests.support.command import harp, harp_json
from tests.support.data import write_movielens
from tests.support.minds import recording

FEW = ["u1", "u2", "u3"]
PHASES = ["build", "warm-up", "act", "reflect", "test"]


def describer(change):
    class Changed(StructuredDescription):
        def describe(self, sender):
            said = super().describe(sender)
            return said.model_copy(update=change(said, sender))

    return {"transmit.describe": Changed}


def activity(act):
    class Act(Activity):
        async def act(self, turn, world, repeat):
            act(turn)

    return Act


def notes_heard(finished):
    offers = payloads(finished.trace("u1"), Offer)
    return [note.text for offer in offers for note in offer.description.notes]


def test_the_trace_shows_a_note_as_it_was_reworded(movies):
    def shout(said, _):
        return {"notes": tuple(n.model_copy(update={"text": "LOUD"}) for n in said.notes)}

    assert set(notes_heard(run(movies, describer(shout)))) == {"LOUD"}


def test_a_note_that_a_describer_makes_up_is_shown(movies):
    def add(_, sender):
        return {"notes": (Note(text="Made up.", author=sender.address, round=0, message=""),)}

    finished = run(movies, describer(add), users=FEW)
    assert set(notes_heard(finished)) == {"Made up."}
    assert "Made up." in harp("trace", finished.name, "u1", "--json").stdout
    assert harp("trace", finished.name, "u1").exit_code == 0


def test_a_changed_card_and_text_reach_the_ranker(movies):
    def puff(said, _):
        card = said.card and said.card.model_copy(update={"categories": ("Everything",)})
        return {"card": card, "text": "Buy me."}

    mind, requests = recording()
    original = run(movies, users=FEW, mind=mind)
    assert swap(original, describer(puff)).comparison.reordered
    heard = {(each.card.categories, each.says) for each in requests[-1].candidates}
    assert heard == {(("Everything",), "Buy me.")}


class Drafting(MindRanker):
    fails: bool = False

    async def rank(self, turn, pitches, facets):
        ranking = await super().rank(turn, pitches, facets)
        turn.send(Understand, Ranking(placings=ranking.placings[::-1]))
        if self.fails:
            raise MindFailure("second thoughts")
        return ranking


def test_only_the_ranking_that_is_returned_counts(movies):
    plain, drafted = run(movies, users=FEW), run(movies, {"understand.rank": Drafting}, users=FEW)
    assert list(drafted.export()) == list(plain.export())
    for result in drafted.results(warmup=True):
        assert payloads(drafted.trace(result.user), Outcome)[0].rank == result.rank
    failed = run(movies, {"understand.rank": Drafting, "understand.rank.fails": True}, users=FEW)
    assert failed.summary.failed == 3
    assert payloads(failed.trace("u1"), Outcome)[0].rank is None


def test_a_retrievers_enquiry_leaves_the_case_alone(movies):
    class Curious(GraphAndText):
        def retrieve(self, turn, world):
            assert [each.sender for each in turn.consult([Address.item("3")])] == ["item:3"]
            return super().retrieve(turn, world)

    plain = run(movies, users=FEW, negatives="all")
    curious = run(movies, {"transmit.retrieve": Curious}, users=FEW, negatives="all")
    assert list(curious.export()) == list(plain.export())


def test_a_subclass_of_a_payload_serves_as_its_base(movies):
    class SureRanking(Ranking):
        sure: bool = True

    class SureFacets(Facets):
        sure: bool = True

    class Ranks(MindRanker):
        async def rank(self, turn, pitches, facets):
            return SureRanking(**dict(await super().rank(turn, pitches, facets)))

    class Finds(MindFacets):
        async def find(self, turn, kept):
            return SureFacets(**dict(await super().find(turn, kept)))

    plain = run(movies, users=FEW)
    sure = run(movies, {"understand.rank": Ranks, "understand.facets": Finds}, users=FEW)
    assert list(sure.export()) == list(plain.export())
    assert payloads(sure.trace("u1"), Write) == payloads(plain.trace("u1"), Write)
    assert payloads(sure.trace("u1"), Ranking)[-1].sure


def test_a_note_is_applied_whatever_kind_of_message_carries_it(movies):
    write = activity(lambda turn: turn.send(Transmit, Write(to=Address.item("3"), text="Hello.")))
    with run(movies, {"activities.act": write}, phases=PHASES, users=FEW).opened() as (store, ran):
        notes = [each.note for each in store.log(ran.id).notes(Address.item("3"))]
    assert sorted(note.author.id for note in notes if note.text == "Hello.") == FEW


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda t: t.send(Transmit, Write(to=Address.user("nobody"), text="?")), "user:nobody"),
        (lambda t: t.send(Transmit, Remark(text="?"), [Address("seller:x")]), "not a known agent"),
        (lambda t: t.send(Build, ItemBuilt(profile=ItemProfile())), "profile is a UserBuilt"),
        (lambda t: t.send(Transmit, Remark(text="x" * 10**6)), "the limit is"),
        (lambda t: t.send(Transmit, "hello"), "and then a Payload"),
        (lambda t: sys.exit(0), "SystemExit"),
    ],
)
def test_what_cannot_be_delivered_names_the_stage_in_a_run_and_in_the_check(movies, act, words):
    with pytest.raises(StageError, match=rf"activities.act \(Act\).*{words}"):
        run(movies, {"activities.act": activity(act)}, phases=PHASES, users=FEW)
    with pytest.raises(ContractError, match=words):
        check_stage(activity(act)())


def test_what_a_stage_prints_stays_out_of_the_json(movies, tmp_path):
    (tmp_path / "loud.py").write_text(
        "from harp.protocols import Gate\n"
        "class Loud(Gate):\n"
        "    def weigh(self, me, offer):\n"
        "        print('weighing')\n"
        "        return 1.0\n"
    )
    words = ["run", movies, "--users", 2, "--set", "understand.gate=loud.py:Loud"]
    assert harp_json(*words)["users"] == 2


class Echo(Agent):
    after: tuple[str, ...] = ("build",)

    def join(self, world):
        return [Address("echo:a"), Address("echo:b")]

    async def receive(self, turn, inbox):
        other = "echo:b" if turn.me.address == "echo:a" else "echo:a"
        turn.send(Transmit, Remark(text="No, you."), [other])


class Asking(Echo):
    async def receive(self, turn, inbox):
        await turn.enquire("echo:b" if turn.me.address == "echo:a" else "echo:a", Query(text="?"))


@pytest.mark.parametrize("agent", [Echo, Asking])
def test_agents_that_answer_each_other_for_ever_are_named(movies, agent):
    with pytest.raises(StageError, match=r"echo:. .* and echo:. .* after 200 hops"):
        run(movies, {"agents.echo": agent}, users=FEW)


class Aside(Payload):
    words: list[str]
    number: float


class Fickle(Speaker):
    async def pitch(self, turn, pitch, enquiry):
        draw = keyed_random(turn.seed, "fickle", turn.owner, pitch.sender, turn.round)
        if draw.random() < 0.2:
            aside = Aside(words=[turn.owner, "\u2028«»"], number=draw.random())
            turn.send(Transmit, aside, [turn.owner])
        changes = {
            "text": str(draw.random()),
            "card": pitch.card.model_copy(update={"count": draw.randrange(9)}),
            "profile": None,
            "notes": pitch.notes[::-1],
            "evidence": {"luck": draw.random()},
        }
        chosen = dict(draw.sample(sorted(changes.items()), draw.randrange(3)))
        return pitch.model_copy(update=chosen) if chosen else pitch

    async def offer(self, turn, offer, enquiry):
        draw = keyed_random(turn.seed, "fickle", turn.owner, offer.sender).random()
        return offer.model_copy(update={"base": draw, "profile": None}) if draw < 0.3 else offer


def at_random(said, sender):
    draw = keyed_random(0, "described", sender.address, len(sender.memory))
    reworded = tuple(n.model_copy(update={"text": n.text[::-1]}) for n in said.notes)
    card = said.card and said.card.model_copy(update={"title": "Other", "rating": None})
    return draw.choice([{}, {"notes": reworded}, {"card": card}, {"topics": ("a",), "text": "b"}])


@settings(max_examples=4, phases=[Phase.generate])
@given(seed=st.integers(0, 10**6), cohort=st.integers(1, 8), memory=st.integers(1, 3))
def test_the_store_gives_back_what_the_recipients_received(tmp_path_factory, seed, cohort, memory):
    received = []

    class User(UserAgent):
        async def receive(self, turn, inbox):
            received.extend(inbox)
            await super().receive(turn, inbox)

    class Item(ItemAgent):
        async def receive(self, turn, inbox):
            received.extend(inbox)
            await super().receive(turn, inbox)

    class Ranks(MindRanker):
        async def rank(self, turn, pitches, facets):
            answers[turn.owner, turn.round] = [*(offer for offer, _ in turn.heard), *pitches]
            asked = Enquiry(neighbours={}, candidates=(pitches[0].sender,))
            received.extend(await turn.enquire(pitches[0].sender, asked))
            return await super().rank(turn, pitches, facets)

    answers, folder = {}, tmp_path_factory.mktemp("fickle")
    method = {"agents.user": User, "agents.item": Item, "understand.rank": Ranks}
    method |= {"transmit.speak": Fickle, "warmup_rounds": 2, "profile_first": True}
    finished = run(
        write_movielens(folder / "films", users=6, items=30, seed=seed),
        method | describer(at_random),
        seed=seed,
        cohort=cohort,
        memory_notes=memory,
        store=folder / "harp.db",
    )
    stored = {m.id: m for user in range(6) for m in finished.trace(f"u{user}")}
    assert len(received) > 200
    assert all(stored[each.id].model_dump() == each.model_dump() for each in received)
    assert any(isinstance(message.payload, Aside) for message in stored.values())
    for (owner, round), heard in answers.items():
        turn = [
            m for m in stored.values() if (Message.split_id(m.id)[1], m.round) == (owner, round)
        ]
        logged = [m.payload for m in turn if isinstance(m.payload, Offer | Pitch)][:-1]
        assert sorted(p.model_dump_json() for p in logged) == sorted(
            p.model_dump_json() for p in heard
        )
