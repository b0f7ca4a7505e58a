"""AgentCF (Zhang et al., 2024)."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field, PositiveInt

from harp.agents.recommenders.papers.common import (
    ChooseRequest,
    choose,
    options_of,
    pair_with_negative,
    prompt,
)
from harp.agents.recommenders.papers.vanilla import shortlist
from harp.agents.stages import wording
from harp.protocols import (
    Activity,
    Candidate,
    Facets,
    Frozen,
    Pitch,
    Ranker,
    Ranking,
    Request,
    Sync,
    Turn,
    World,
    Write,
)


class ReviseReply(Frozen):
    user_memory: str
    chosen_memory: str
    other_memory: str


class ReviseRequest(Request[ReviseReply]):
    template: ClassVar[str | None] = prompt("revise")

    memory: str
    chosen: Candidate
    other: Candidate
    right: bool
    reason: str
    user_words: int
    item_words: int


class AgentCfTraining(Activity):
    """For each training interaction, agents choose between two items and rewrite their memories."""

    needs_chat: ClassVar[bool] = True

    interactions: int = Field(default=3, ge=1, le=1000)
    """How many of each user's last items are rehearsed, oldest first."""
    rounds: PositiveInt = 2
    """The most tries at one choice."""
    user_words: PositiveInt = 180
    item_words: PositiveInt = 50

    def repeats(self) -> int:
        return self.interactions

    async def act(self, turn: Turn, world: World, repeat: int) -> None:
        if (back := self.interactions - repeat) > len(turn.me.history):
            return
        real = turn.me.history[-back].item
        if not (pair := pair_with_negative(turn, world, real, back, by_popularity=True)):
            return
        if not (options := list(await options_of(turn, pair))):
            return
        memory, chosen = " ".join(wording.texts(turn.me.memory)), pair.index(real)
        for _ in range(self.rounds):
            chose = await choose(turn, ChooseRequest(memory=memory, options=options), pair, real)
            revised = await turn.ask(
                ReviseRequest(
                    memory=memory,
                    chosen=options[chosen],
                    other=options[1 - chosen],
                    right=chose.right,
                    reason=chose.reason,
                    user_words=self.user_words,
                    item_words=self.item_words,
                )
            )
            memory = _words(revised.user_memory, self.user_words)
            for at, text in ((chosen, revised.chosen_memory), (1 - chosen, revised.other_memory)):
                options[at] = options[at].model_copy(
                    update={"memory": (_words(text, self.item_words),)}
                )
            if chose.right:
                break
        memories = [memory, *(option.memory[0] for option in options)]
        for owner, text in zip([turn.me.address, *pair], memories, strict=True):
            turn.send(Sync, Write(to=owner, text=text, replace=True))


class AgentCfRanker(Ranker):
    """One call ranks from the user's memory and the candidates' memories."""

    needs_chat: ClassVar[bool] = True

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        return await shortlist(turn, pitches, 0, memory=wording.texts(turn.me.memory))


def _words(text: str, most: int) -> str:
    return " ".join(text.split()[:most])
