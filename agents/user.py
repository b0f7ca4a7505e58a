"""The user agent. It knows of other agents only what they tell it.

A turn is a `Case` from the environment and then, unless it is a test, the case's `Outcome`. All
users of a round read the same snapshot. What they write joins it when the last has had its turn,
which is called the barrier.

`turn.stages` runs whatever fills each slot of the method. A message is of one of the four stages,
and one with no `to` is the agent's own reasoning, which is only logged. Its `parents` are the ids
of the messages that led to it, by which a trace tells who told whom what.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import cast

from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Address,
    Agent,
    AgentTurn,
    Build,
    Case,
    Enquiry,
    Facets,
    Farewell,
    Message,
    MindFailure,
    Opinion,
    Outcome,
    Poll,
    Ranking,
    Sync,
    Thought,
    Turn,
    Understand,
    UserBuilt,
    Votes,
    is_low,
    same_to_everyone,
)

NEAR = 15
"""How many places apart two items of a history are when their nearness has fallen to 1 / e."""


class UserAgent(Agent):
    """Ranks a case, learns from its outcome, and offers itself as a neighbour to other users."""

    @same_to_everyone  # remove this if you make an offer depend on who asks
    async def receive(self, turn: AgentTurn, inbox: Sequence[Message]) -> None:
        for message in inbox:
            said = message.payload
            if isinstance(said, Enquiry):
                if turn.address in said.neighbours:
                    turn.answer(message, await turn.stages.offer(message))
            elif isinstance(said, Poll):
                if liked := _liked_among(said, turn):
                    turn.reply(message, Opinion(liked=liked))
            elif message.sender == ENVIRONMENT:
                # A stage that the mind fails has logged that, and its case counts as a miss.
                with suppress(MindFailure):
                    if isinstance(said, Case):
                        await _recommend(cast(Turn, turn), said)
                    elif isinstance(said, Outcome):
                        await _learn(cast(Turn, turn), said, message.id)
            elif isinstance(said, Farewell) and (profile := turn.stages.note_wishes()):
                # Sync: what the person asked for in a conversation joins the profile.
                turn.send(Sync, UserBuilt(profile=profile), to=[STORE])


async def _recommend(turn: Turn, case: Case) -> None:
    """The environment has put a case, and waits for a ranking."""
    stages = turn.stages

    # Understand: in a conversation, question the person until it is time to recommend.
    while not case.candidates and (question := await stages.ask()):
        if not await turn.enquire(Address.person(turn.address.id), question):
            turn.send(Understand, Ranking(placings=()), to=[ENVIRONMENT])  # the person has gone
            return

    # Transmit: ask the neighbours and the candidates to describe themselves.
    candidates = case.candidates or await stages.retrieve()
    enquiry = Enquiry(
        neighbours=stages.find_neighbours(),
        candidates=candidates,
        profile=turn.me.profile,
        request=turn.instruction,
    )
    offers, pitches = await turn.survey(enquiry)

    # Understand: the gate weighs every neighbour's offer, and keeps the best few.
    weighed, kept = stages.weigh(offers)
    gating = turn.send(Understand, weighed, parents=offers.ids or None)

    # What those say, and the user's own memory, come to facets of its taste.
    facets = await stages.find_facets(kept)
    memory = [note.message for note in turn.me.memory]
    sources = [gating.id, *offers.ids_of(weighed.kept), *memory]
    understood = turn.send(Understand, facets, parents=sources)

    # The candidates' pitches are ranked against the facets.
    ranking = await stages.rank(pitches, facets)
    sources = [understood.id, *pitches.ids, *turn.ids_of(Votes), *turn.ids_of(Thought)[-1:]]
    turn.send(Understand, ranking, to=[ENVIRONMENT], parents=sources)


def _liked_among(poll: Poll, turn: AgentTurn) -> dict[Address, float]:
    """The candidates that it liked, and how near each lies in its history to the asker's items."""
    history = turn.world.interactions(turn.address)
    places = dict(zip(history, count()))
    had = filter(places.__contains__, poll.candidates)
    liked = [item for item in had if not is_low(history[item]["rating"])]
    shared = [(places[item], weight) for item, weight in poll.lately.items() if item in places]
    total = sum(weight for _, weight in shared) or 1

    def nearness(place: int) -> float:
        return (
            sum(weight * math.exp(-abs(place - other) / NEAR) for other, weight in shared) / total
        )

    return {item: round(nearness(places[item]), 3) for item in liked}


async def _learn(turn: Turn, outcome: Outcome, outcome_id: str) -> None:
    """The environment has told what the user really took. A test case never gets this far."""
    # Sync: write notes. Each names whose memory it is for, and is read after the barrier.
    remembered = await turn.stages.remember(outcome)
    sources = [outcome_id, *turn.ids_of(Facets)[-1:]]
    for note in remembered.writes:
        turn.send(Sync, note, parents=sources)

    # Build: describe itself anew. Most methods leave that to a turn of reflection.
    if remembered.profile:
        turn.send(Build, UserBuilt(profile=remembered.profile), to=[STORE], parents=[outcome_id])
