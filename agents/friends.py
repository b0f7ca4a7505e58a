"""Word of mouth: users who pass on what they liked."""

from collections.abc import Sequence
from itertools import takewhile

from pydantic import FiniteFloat

from harp.agents.user import UserAgent
from harp.graph.world import FRIEND
from harp.protocols import (
    Address,
    AgentTurn,
    Cue,
    Message,
    Sync,
    Tip,
    Transmit,
    UserState,
    World,
    Write,
)
from harp.protocols.simulated import LIKED


class WordOfMouth(UserAgent):
    """After each round, a user tells those who link to it of each item that it took and liked."""

    after: tuple[str, ...] = ("offer",)
    pull: FiniteFloat = 2.0
    """What a friend's word adds to an item's appeal, in log-odds."""
    notes: bool = True
    """Whether a user also keeps each tip in its memory, where a recommender can read it."""

    async def receive(self, turn: AgentTurn, inbox: Sequence[Message]) -> None:
        await super().receive(turn, inbox)
        for message in inbox:
            if isinstance(message.payload, Cue):
                self._pass_on(turn)
            elif isinstance(message.payload, Tip) and self.notes:
                text = _note_of(message.sender, message.payload, turn.world)
                turn.send(Sync, Write(to=turn.me.address, text=text), parents=[message.id])

    def _pass_on(self, turn: AgentTurn) -> None:
        me, world = turn.me, turn.world
        assert isinstance(me, UserState)
        linked = world.linked(me.address, FRIEND, back=True)
        followers = [user for user, weight in linked.items() if weight > 0]
        had = world.interactions(me.address)
        news = takewhile(lambda each: had[each.item]["round"] == turn.round, reversed(me.history))
        for taken in news:
            to = [user for user in followers if taken.item not in world.interactions(user)]
            if to and (taken.rating is None or taken.rating >= LIKED):
                turn.send(Transmit, Tip(item=taken.item, pull=self.pull), to)


def _note_of(sender: Address, tip: Tip, world: World) -> str:
    card = world.item(tip.item).card
    about = f" ({', '.join(card.categories[:3])})" if card.categories else ""
    who = "A friend liked" if sender.is_user else f"The {sender.kind} {sender.id} suggested"
    return f"{who} {card.title}{about}. {tip.text}".strip()
