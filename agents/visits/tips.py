"""Tips, which wait for their recipients' next visits."""

from collections.abc import Iterable

from harp.graph.world import GraphWorld
from harp.protocols import Address, Event
from harp.protocols.keyed import keyed_order

MOST_HEEDED = 3


class Tips:
    def __init__(self, world: GraphWorld) -> None:
        self._world = world
        self._waiting: dict[Address, dict[Address, Event]] = {}
        """By user and item, the `tipped` event with the strongest pull."""
        self.were_sent = False

    def add(self, tip: Event) -> None:
        assert tip.item is not None
        self.were_sent = True
        for user in tip.values["to"]:
            waiting = self._waiting.setdefault(user, {})
            rival = waiting.get(tip.item)
            if rival is None or tip.values["pull"] > rival.values["pull"]:
                waiting[tip.item] = tip

    def heeded_by(self, user: Address, round: int) -> dict[Address, Event]:
        """By item: a few of those that it could take, drawn by lot."""
        waiting, world = self._waiting.get(user), self._world
        if not waiting:
            return {}
        new = [i for i in waiting if i not in world.withdrawn and i not in world.used_up(user)]
        new.sort(key=keyed_order(world.seed, "tips", user, round))
        return {item: waiting[item] for item in new[:MOST_HEEDED]}

    def drop(self, visitors: Iterable[Address]) -> None:
        for user in visitors:
            self._waiting.pop(user, None)


def words_of(tip: Event) -> str:
    """What its recipient reads beside the item."""
    sender, text = tip.agent, tip.values.get("text")
    who = "A friend" if sender.is_user else f"The {sender.replace(':', ' ', 1)}"
    if text:
        return f"{who} says: {text}"
    return f"{who} liked it." if sender.is_user else f"{who} suggests it."
