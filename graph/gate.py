"""Gates, which turn a neighbour's base score into the score that decides whether it is heard."""

from typing import ClassVar

from harp.graph.homophily import ChannelWeights, channel_scores
from harp.protocols import Gate, Offer, Unit, UserProfile, Weight


class HomophilyGate(Gate):
    """Scales each neighbour's score by how well its profile matches the user's."""

    item_floor: Unit = 0.4
    """The share of its score that the least compatible item keeps. At 1 the gate does nothing."""
    user_floor: Unit = 0.3
    """The same, for users."""
    weights: ChannelWeights = ChannelWeights()

    def weigh(self, me: UserProfile, offer: Offer) -> Weight:
        channels = channel_scores(me, offer.profile)
        match = self.weights.combine(channels)
        return Weight(self.scale(offer, match), match, channels)

    def scale(self, offer: Offer, match: float) -> float:
        floor = self.item_floor if offer.sender.is_item else self.user_floor
        return offer.base * (floor + (1 - floor) * match)


class NoGate(Gate):
    """Leaves every neighbour at its base score."""

    off: ClassVar[bool] = True

    def weigh(self, me: UserProfile, offer: Offer) -> float:
        return offer.base
