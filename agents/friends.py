"""Word of mouth: users who pass on what they liked."""

from collections.abc import Sequence

from pydantic import FiniteFloat

from harp.agents.user import UserAgent
from harp.graph.world import FRIEND
from harp.protocols import AgentTurn, Cue, Message, Sync, Tip, Transmit, UserState, Write
from harp.protocols.simulated import LIKED


class WordOfMouth(UserAgent):
    """After each round, a user tells those who link to it of an item that it took and liked."""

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
            elif isinstance(tip := message.payload, Tip) and self.notes:
                card = turn.world.item(tip.item).card
                about = f" ({', '.join(card.categories[:3])})" * bool(card.categories)
                note = Write(to=turn.me.address, text=f"A friend liked {card.title}{about}.")
                turn.send(Sync, note, parents=[message.id])

    def _pass_on(self, turn: AgentTurn) -> None:
        me, world = turn.me, turn.world
        assert isinstance(me, UserState)
        for last in me.history[-1:]:
            is_news = world.interactions(me.address)[last.item]["round"] == turn.round
            if is_news and (last.rating is None or last.rating >= LIKED):
                linked = world.linked(me.address, FRIEND, back=True).items()
                to = [
                    f
                    for f, weight in linked
                    if weight > 0 and last.item not in world.interactions(f)
                ]
                if to:
                    turn.send(Transmit, Tip(item=last.item, pull=self.pull), to)
