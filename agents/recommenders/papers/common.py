"""What the baseline agents share: their prompts' folder, histories, and a choice between two."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

from harp.agents.stages.wording import candidates, opening
from harp.graph.matrix import Matrix
from harp.protocols import (
    Address,
    Candidate,
    Enquiry,
    Experience,
    Frozen,
    Observation,
    Payload,
    Pitch,
    Request,
    Turn,
    Understand,
    World,
    keyed_random,
)

_MOST_DRAWS = 1000


def prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.jinja").read_text("utf-8")


def observations(history: Sequence[Experience]) -> tuple[Observation, ...]:
    return tuple(
        Observation(card=seen.card, rating=seen.rating, review=opening(seen.review))
        for seen in history
    )


def pair_with_negative(
    turn: Turn, world: World, chosen: Address, key: int, *, by_popularity: bool
) -> list[Address]:
    """A past item and one outside the history, shuffled. Empty if no such item turns up."""
    matrix, own = world.derived(Matrix), world.interactions(turn.me.address)
    draw = keyed_random(turn.seed, "rehearsal", turn.me.address, key)
    pool = matrix.columns if by_popularity else range(len(matrix.items))
    for _ in range(_MOST_DRAWS):
        if (other := matrix.addresses[pool[draw.randrange(len(pool))]]) not in own:
            return draw.sample([chosen, other], 2)
    return []


async def options_of(turn: Turn, pair: Sequence[Address]) -> tuple[Candidate, ...]:
    """The pair as they pitch themselves. None, unless both answer."""
    answers = await turn.enquire(pair, Enquiry(neighbours={}, candidates=tuple(pair)))
    pitches = {p.sender: p for each in answers if isinstance(p := each.payload, Pitch)}
    return candidates([pitches[item] for item in pair]) if len(pitches) == len(pair) else ()


class ChooseReply(Frozen):
    reason: str
    choice: Literal["C1", "C2"]


class ChooseRequest(Request[ChooseReply]):
    template: ClassVar[str | None] = prompt("choose")

    memory: str
    history: tuple[Observation, ...] = ()
    options: tuple[Candidate, ...]


class Chose(Payload):
    """A rehearsal: which of two items the agent thought that its user had chosen."""

    item: Address
    right: bool
    reason: str


async def choose(
    turn: Turn, request: ChooseRequest, pair: Sequence[Address], real: Address
) -> Chose:
    reply = await turn.ask(request)
    item = pair[("C1", "C2").index(reply.choice)]
    chose = Chose(item=item, right=item == real, reason=reply.reason)
    turn.send(Understand, chose)
    return chose
