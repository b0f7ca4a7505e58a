"""iAgent and i²Agent (Xu et al., 2025)."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field, PositiveInt

from harp.agents.recommenders.papers.common import (
    ChooseRequest,
    choose,
    observations,
    options_of,
    pair_with_negative,
    prompt,
)
from harp.agents.recommenders.papers.vanilla import shortlist
from harp.agents.stages import wording
from harp.protocols import (
    Activity,
    Facets,
    ItemCard,
    Observation,
    Payload,
    Pitch,
    Ranker,
    Ranking,
    Request,
    Sync,
    Turn,
    Understand,
    World,
    Write,
)


class Knowledge(Payload):
    knowledge: str
    keywords: tuple[str, ...] = Field(max_length=10)


class ExpandRequest(Request[Knowledge]):
    template: ClassVar[str | None] = prompt("expand")

    instruction: str
    titles: tuple[str, ...]
    """What is expanded instead, in data that has no instructions."""


class Sketch(Payload):
    profile: str


class SketchRequest(Request[Sketch]):
    template: ClassVar[str | None] = prompt("sketch")

    history: tuple[Observation, ...]
    guess: ItemCard
    answer: Observation
    right: bool


class Interest(Payload):
    interest: str
    profile: str


class InterestRequest(Request[Interest]):
    template: ClassVar[str | None] = prompt("interest")

    instruction: str
    knowledge: str
    profile: str
    history: tuple[Observation, ...]


async def _expand(turn: Turn) -> Knowledge:
    titles = () if turn.instruction else tuple(seen.card.title for seen in turn.me.history[-3:])
    knowledge = await turn.ask(ExpandRequest(instruction=turn.instruction, titles=titles))
    turn.send(Understand, knowledge)
    return knowledge


class IAgent(Ranker):
    """Expands the instruction into knowledge and keywords, then ranks with them."""

    needs_chat: ClassVar[bool] = True

    history: PositiveInt = 15

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        found = await _expand(turn)
        return await shortlist(
            turn, pitches, self.history, knowledge=found.knowledge, keywords=found.keywords
        )


class I2Rehearsal(Activity):
    """Chooses between the last item and a random one, then writes a profile from the answer."""

    needs_chat: ClassVar[bool] = True

    history: PositiveInt = 15

    async def act(self, turn: Turn, world: World, repeat: int) -> None:
        if not turn.me.history:
            return
        *earlier, last = turn.me.history[-self.history :]
        if not (pair := pair_with_negative(turn, world, last.item, 0, by_popularity=False)):
            return
        if not (options := await options_of(turn, pair)):
            return
        shown = observations(earlier)
        request = ChooseRequest(memory="", history=shown, options=options)
        chose = await choose(turn, request, pair, last.item)
        guess, (answer,) = options[pair.index(chose.item)].card, observations([last])
        sketch = await turn.ask(
            SketchRequest(history=shown, guess=guess, answer=answer, right=chose.right)
        )
        turn.send(Sync, Write(to=turn.me.address, text=sketch.profile, replace=True))


class I2Agent(IAgent):
    """Expands the instruction, extracts the present interest from the profile, then ranks."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        found = await _expand(turn)
        present = await turn.ask(
            InterestRequest(
                instruction=turn.instruction,
                knowledge=found.knowledge,
                profile=" ".join(wording.texts(turn.me.memory)),
                history=observations(turn.me.history[-self.history :]),
            )
        )
        turn.send(Understand, present)
        return await shortlist(
            turn,
            pitches,
            self.history,
            knowledge=found.knowledge,
            keywords=found.keywords,
            interest=present.interest,
            profile=present.profile,
        )
