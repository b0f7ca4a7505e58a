"""Understand: in a conversation, whether to question the person or to recommend."""

from itertools import islice
from typing import ClassVar

from pydantic import Field

from harp.graph.attributes import Attributes
from harp.protocols import (
    Answer,
    Dialogue,
    Query,
    Question,
    Questioner,
    QuestionRequest,
    Topic,
    Turn,
    keyed_random,
)
from harp.protocols.base import shorten


class NeverAsks(Questioner):
    """Recommends in every turn."""

    off: ClassVar[bool] = True

    async def ask(self, turn: Turn, dialogue: Dialogue) -> None:
        return None


class EntropyQuestioner(Questioner):
    """Asks about the attribute that splits the candidates most evenly.

    It recommends instead with the chance that a slate drawn from them would hold the wish.
    """

    async def ask(self, turn: Turn, dialogue: Dialogue) -> Question | None:
        luck = keyed_random(turn.seed, "ask", turn.address, turn.round, dialogue.turns_left)
        if luck.random() * len(dialogue.candidates) < dialogue.slate:
            return None
        for attribute, _ in Attributes.of(turn.world).splitting(dialogue.candidates):
            if attribute not in dialogue.settled:
                return Question(text=f"Are you looking for {attribute}?", attribute=attribute)
        return None


class MindQuestioner(Questioner):
    """Has the mind choose between asking and recommending, and word its question."""

    topics: int = Field(default=12, ge=1, le=100)
    """How many of the attributes that split most evenly it may choose from."""

    async def ask(self, turn: Turn, dialogue: Dialogue) -> Question | None:
        left = len(dialogue.candidates)
        if dialogue.turns_left == 1 or left <= dialogue.slate:
            return None  # no answer could help any more
        splitting = Attributes.of(turn.world).splitting(dialogue.candidates)
        open_topics = {name: count for name, count in splitting if name not in dialogue.settled}
        earlier = turn.me.profile.asked_for if turn.me.profile else ()
        names = [*islice(open_topics, self.topics), *filter(open_topics.__contains__, earlier)]
        if not names:
            return None
        request = QuestionRequest(
            said=tuple(
                f"{'You' if each.sender == turn.address else 'They'}: {each.payload.text}"
                for each in turn.said
                if isinstance(each.payload, Query | Answer)
            ),
            profile=turn.me.profile,
            candidates=left,
            slate=dialogue.slate,
            turns_left=dialogue.turns_left,
            topics=tuple(
                Topic(number=number, attribute=name, share=open_topics[name] / left)
                for number, name in enumerate(dict.fromkeys(names), 1)
            ),
        )
        reply = await turn.ask(request)
        if not reply.topic:
            return None
        attribute = request.topics[reply.topic - 1].attribute
        return Question(text=shorten(reply.question, 300), attribute=attribute)
