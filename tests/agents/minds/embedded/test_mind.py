"""Each input that a rung of the ladder adds can change the reply, and the reason says so."""

import pytest

from harp.protocols import (
    Attempt,
    Bands,
    FacetsRequest,
    Frozen,
    Guidance,
    InputError,
    ItemProfile,
    Neighbour,
    Observation,
    RankRequest,
    ReflectRequest,
    RememberRequest,
    Request,
    SummariseRequest,
    Taste,
    UserProfile,
)
from tests.support.builders import ask, candidates, card

PAIR = candidates(card("First", "comedy"), card("Second", "western"))
FAN = UserProfile(primary_interests=("western",))


def top(**fields):
    return ask(RankRequest(**{"candidates": PAIR, **fields})).places[0]


def second_with(**fields):
    return PAIR[0], PAIR[1].model_copy(update=fields)


def neighbour(label, weight, *categories, **more):
    return Neighbour(label=label, kind="item", weight=weight, card=card("", *categories), **more)


def test_ties_keep_the_shuffled_order():
    assert top().label == "C1"


@pytest.mark.parametrize(
    ("fields", "cited"),
    [
        ({"instruction": "I want a good western"}, "request (western)"),
        ({"persona": "Rides in westerns"}, "persona"),
        ({"profile": FAN}, "interests (western)"),
        ({"guidance": Guidance(likes=("western",))}, "western"),
        ({"facets": (Taste(text="western", confidence=1),)}, "facets (western)"),
        ({"candidates": second_with(card=card("Second", count=3))}, "3 users"),
        ({"candidates": second_with(card=card("Second", rating=4.8))}, "4.8"),
        (
            {
                "candidates": second_with(memory=("Chosen by someone who likes noir.",)),
                "facets": (Taste(text="noir", confidence=1),),
            },
            "memory",
        ),
        (
            {
                "candidates": second_with(profile=ItemProfile(serves=("noir",))),
                "profile": UserProfile(primary_interests=("noir",)),
            },
            "profile matches",
        ),
    ],
)
def test_an_input_changes_the_ranking_and_is_cited(fields, cited):
    place = top(**fields)
    assert place.label == "C2"
    assert cited in place.reason


def test_a_decisive_instruction_outweighs_any_audience():
    fields = {
        "candidates": candidates(card("A", "comedy", count=10**7), card("B", "western")),
        "instruction": "a western",
    }
    assert (top(**fields).label, top(**fields, instruction_decides=True).label) == ("C1", "C2")


def test_facets_follow_the_gates_weights_and_the_memories():
    def first(*neighbours, memory=()):
        facet = ask(FacetsRequest(count=7, memory=memory, neighbours=neighbours)).facets[0]
        return facet.text, facet.supporters

    jazz, rock = neighbour("N1", 0.9, "jazz"), neighbour("N2", 0.8, "rock")
    assert first(jazz, rock) == ("jazz", ("N1",))
    assert first(neighbour("N1", 0.4, "jazz"), rock) == ("rock", ("N2",))
    assert first(jazz, rock, memory=("Chose rock.",))[0] == "rock"
    assert first(jazz, neighbour("N2", 0.8, "rock", memory=("More rock.",)))[0] == "rock"


def test_reflection_learns_from_a_miss():
    history = Bands(recent=(Observation(card=card("", "jazz")), Observation(card=card("", "rock"))))
    miss = Attempt(pick=card("", "polka"), target=card("", "jazz"), hit=False)
    plain = ask(ReflectRequest(history=history))
    corrected = ask(ReflectRequest(history=history, attempts=(miss,)))
    assert (plain.primary_interests, plain.unlikely_interests) == (("rock", "jazz"), ())
    assert corrected.primary_interests == ("jazz", "rock")
    assert corrected.unlikely_interests == ("polka",)


def test_news_goes_to_the_neighbours_whom_it_concerns():
    neighbours = (neighbour("N1", 1, "polka"), neighbour("N2", 1, "jazz"))
    reply = ask(RememberRequest(target=card("Blue", "jazz"), neighbours=neighbours))
    assert "Blue" in reply.user_note
    assert [each.neighbour for each in reply.neighbour_notes] == ["N2"]


def test_a_summary_tells_likes_from_dislikes():
    reply = ask(SummariseRequest(memory=("Chose jazz.", "Chose more jazz.", "Disliked polka.")))
    assert (reply.likes, reply.dislikes) == (("jazz",), ("polka",))


def test_an_unknown_request_needs_a_chat_model():
    class Poem(Frozen):
        text: str

    class PoemRequest(Request[Poem]):
        pass

    with pytest.raises(InputError, match=r"'poem'.*--model"):
        ask(PoemRequest())
