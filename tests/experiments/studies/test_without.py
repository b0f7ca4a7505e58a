"""Following a note forwards, and replaying a run without it."""

import pytest

from harp.agents.stages import MindRanker
from harp.experiments import mattered, open_run, run, swap
from harp.protocols import (
    Activity,
    Address,
    InputError,
    Item,
    Offer,
    Ranking,
    Sync,
    Withheld,
    Write,
)
from harp.store import Store
from tests.support import ROOT
from tests.support.builders import dataset, payloads
from tests.support.command import harp, harp_json

WORLD = {"ann": "xabc", "bob": "xdef", "cat": "ghij", "dan": "klmnopqrstuvw"}


def world():
    return dataset(WORLD, items={id: Item(id=id) for id in "".join(WORLD.values())})


class Plant(Activity):
    item: str = "x"

    async def act(self, turn, world, repeat):
        if turn.me.address == "user:ann":
            turn.send(Sync, Write(to=Address.item(self.item), text="planted"))


class Gullible(MindRanker):
    async def rank(self, turn, pitches, facets):
        praised = {pitch.sender for pitch in pitches if pitch.notes}
        placings = (await super().rank(turn, pitches, facets)).placings
        return Ranking(placings=sorted(placings, key=lambda each: each.item not in praised))


QUIET = {"sync.remember": "off", "understand.rank": Gullible, "candidates": 3}
PLANTING = QUIET | {"phases": ["warm-up", "plant", "test"], "activities.plant": Plant}
NOTE = "1/user:ann/0"


def test_the_spread_of_a_note_in_a_small_world():
    finished = run(world(), PLANTING)
    assert not any("x" in result.candidates for result in finished.results())
    ann, bob = (finished.trace(user, kind="Ranking")[-1].id for user in ("ann", "bob"))
    assert [
        (r.agent, r.round, r.hops, r.source, r.read, r.passed_on, r.ranking)
        for r in finished.spread(NOTE)
    ] == [
        ("item:x", 1, 1, "user:ann", True, False, None),
        ("item:x", 2, 1, "user:ann", False, True, None),
        ("user:ann", 2, 2, "item:x", True, False, ann),
        ("user:bob", 2, 2, "item:x", True, False, bob),
    ]
    near = harp_json("trace", finished.name, "--spread", NOTE, "--hops", 1)
    assert [(each["agent"], each["round"], each["hops"]) for each in near] == [("item:x", 1, 1)]
    assert "present in 2 rankings" in harp("trace", finished.name, "--spread", NOTE).stdout


def test_an_offer_that_is_cut_is_read_and_is_in_no_ranking():
    finished = run(world(), PLANTING | {"transmit.neighbours.k": 1})
    assert [(r.agent, r.read, r.ranking) for r in finished.spread(NOTE)[2:]] == [
        ("user:ann", True, None),
        ("user:bob", True, None),
    ]


def test_the_index_finds_what_reading_every_turn_does(movies):
    finished = run(movies, {"loop": {"rounds": 3, "user": "fixed", "remembers": False}}, users=10)
    notes = [each.id for each in finished.trace(kind="Write", round=1)[:6]]
    indexed = [finished.spread(note) for note in notes]
    assert max(each.hops for found in indexed for each in found) > 3
    with Store(finished.store) as store:
        store.runs.update(finished.record.id, facts=finished.record.facts | {"has_hearings": False})
    assert [finished.spread(note) for note in notes] == indexed


def test_a_profile_spreads_with_the_answers_that_show_it(many_runs):
    finished = open_run("harp", many_runs)
    built = finished.trace("u1", kind="UserBuilt")[-1]
    hearers = {m.recipients[0] for m in finished.trace(round=2, sender="user:u1", kind="Offer")}
    assert {r.agent for r in finished.spread(built) if r.hops == 1} == hearers != set()


def test_removing_a_planted_note_undoes_its_effect():
    clean = run(world(), QUIET, phases=["warm-up", "test"])
    last = next(result.ranking[-1] for result in clean.results() if result.user == "cat")
    planted = run(world(), PLANTING | {"activities.plant.item": last})
    assert next(r.ranking[0] for r in planted.results() if r.user == "cat") == last
    for name in (NOTE, "ann", "user:ann"):
        replay, _ = swap(planted, without=name)
        assert list(replay.export()) == list(clean.export())
        assert payloads(replay.trace("ann"), Withheld)[0] == Withheld(
            what="Write", to=(f"item:{last}",)
        )
    changed = harp_json("swap", planted.name, "--without", NOTE)["changed"]
    assert {e["user"] for e in changed} == {
        r.user for r in clean.results() if last in r.ranking[1:]
    }
    assert "first pick" in harp("swap", planted.name, "--without", NOTE).stdout


def test_a_chat_replay_pays_only_for_what_differs(movies, server):
    original = run(movies, server.settings, users=12, memory_notes=1)
    notes = [each.id for each in original.trace(kind="Write")]
    reach = {note: sum(bool(each.ranking) for each in original.spread(note)) for note in notes}
    (unread, *_) = (each.id for each in original.trace(kind="Write") if not reach[each.id])
    replay, comparison = swap(original, without=unread)
    assert (replay.summary.calls.made, comparison.reordered) == (0, 0)
    assert list(replay.export()) == list(original.export())
    read = max(reach, key=reach.get)
    assert 0 < swap(original, without=read).run.summary.calls.made <= 2 * reach[read]


def test_a_silent_agent_says_nothing_and_a_silent_sellers_items_speak_for_themselves(movies):
    original = run(movies, users=8)
    loudest = original.heard()[0].agent
    replay, _ = swap(original, without=loudest)
    assert loudest not in {offer.sender for offer in payloads(replay.trace(), Offer)}
    sold = run(movies, {"agents.seller": f"{ROOT}/examples/seller.py:Seller"}, users=["u1"])
    sellers = {m.sender for m in sold.trace(sender="seller")}
    assert list(swap(sold, without=sellers).run.export()) == list(
        run(movies, users=["u1"]).export()
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("item:nothing", "Unknown agent"),
        ("1/user:u1/0", "is a case"),
        ("9/user:u1/0", "no message"),
    ],
)
def test_what_cannot_be_left_out(movies, name, words):
    with pytest.raises(InputError, match=words):
        swap(run(movies, users=["u1"]), without=name)


def test_each_kept_neighbour_in_turn_is_what_a_whole_replay_without_its_offer_gives(movies):
    original = run(movies, users=["u1"])
    found = mattered(original, "u1")
    kept = original.trace("u1", kind="Weighed")[-1].payload.kept
    assert sorted(each.neighbour for each in found) == sorted(kept)
    assert found[0].score_change
    for each in found[:2]:
        (offer,) = original.trace("u1", round=2, sender=each.neighbour, kind="Offer")
        (result,) = swap(original, without=offer.id).run.results()
        assert result.ranking == each.after
        gained = (
            result.scores[result.ranking.index(each.before[0])] - original.results()[0].scores[0]
        )
        assert gained == pytest.approx(each.score_change)
    assert "kept neighbours" in harp("swap", original.name, "--neighbours-of", "u1").stdout
