"""Transmit: what an agent says about itself."""

from collections import Counter
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt

from harp.graph.history import latest_liked
from harp.protocols import Describer, Description, ItemState, UserState

_NOTHING = Description()


class StructuredDescription(Describer):
    """An item's metadata or a user's recent topics and titles, with its memory."""

    window: NonNegativeInt = 15
    """How many of a user's last items its topics are drawn from, less those it rated low."""
    topics: NonNegativeInt = 5
    titles: NonNegativeInt = 3
    notes: PositiveInt = 2
    """How many of its latest notes an agent passes on."""

    def describe(self, sender: UserState | ItemState) -> Description:
        if isinstance(sender, ItemState):
            return Description(card=sender.card, notes=sender.memory[-self.notes :])
        recent = latest_liked(sender.history, self.window)
        topics = Counter([category for card in recent for category in card.categories])
        titles = "; ".join(card.title for card in recent[: self.titles])
        return Description(
            topics=tuple(topic for topic, _ in topics.most_common(self.topics)),
            text=titles and f"Lately: {titles}",
            notes=sender.memory[-self.notes :],
        )


class MemoryDescription(Describer):
    """Free text alone: an agent's memory, and for an item its title."""

    notes: PositiveInt = 4
    """How many of its latest notes an agent passes on."""

    def describe(self, sender: UserState | ItemState) -> Description:
        title = sender.card.title if isinstance(sender, ItemState) else ""
        return Description(text=title, notes=sender.memory[-self.notes :])


class RawHistory(Describer):
    """Titles as they are, with no topics and no memory."""

    titles: PositiveInt = 10
    """How many of its last items a user lists."""

    def describe(self, sender: UserState | ItemState) -> Description:
        if isinstance(sender, ItemState):
            return Description(text=sender.card.title)
        liked = reversed(latest_liked(sender.history, self.titles))
        return Description(text="; ".join(card.title for card in liked))


class NoDescription(Describer):
    """Neighbours say nothing, and candidates only their metadata."""

    off: ClassVar[bool] = True

    def describe(self, sender: UserState | ItemState) -> Description:
        return _NOTHING
