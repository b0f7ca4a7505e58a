"""Gates, which turn a neighbour's base score into the score that decides whether it is heard."""

from collections.abc import Sequence
from typing import ClassVar

from harp.graph.homophily import NEUTRAL, ChannelWeights, channel_scores
from harp.protocols import (
    CHANNELS,
    Channel,
    Gate,
    Offer,
    Turn,
    Unit,
    UserProfile,
    Weight,
    keyed_hash,
)


class FlooredGate(Gate):
    """A base for gates that scale a neighbour's score by a match from 0 to 1."""

    item_floor: Unit = 0.4
    """The share of its score that the least compatible item keeps. At 1 the gate does nothing."""
    user_floor: Unit = 0.3
    """The same, for users."""

    def scale(self, offer: Offer, match: float) -> float:
        floor = self.item_floor if offer.sender.is_item else self.user_floor
        return offer.base * (floor + (1 - floor) * match)


class HomophilyGate(FlooredGate):
    """Scales each neighbour's score by how well its profile matches the user's."""

    weights: ChannelWeights = ChannelWeights()
    """Of the four channels. They sum to 1."""

    def weigh(self, me: UserProfile, offer: Offer) -> Weight:
        channels = channel_scores(me, offer.profile)
        match = self.weights.combine(channels)
        return Weight(self.scale(offer, match), match, channels)


class ChannelGate(FlooredGate):
    """Listens to one channel alone."""

    channel: Channel = "preference"
    """Users match each other on preference only, so on another channel they are neutral."""

    def weigh(self, me: UserProfile, offer: Offer) -> Weight:
        channels = channel_scores(me, offer.profile)
        score = dict(zip(CHANNELS, channels, strict=False)).get(self.channel)
        match = NEUTRAL if score is None else score
        return Weight(self.scale(offer, match), match, channels)


class ShuffledGate(HomophilyGate):
    """A placebo: the same homophily scores, dealt at random among neighbours of the same kind."""

    def weigh_all(self, turn: Turn, offers: Sequence[Offer]) -> Sequence[float | Weight]:
        me = turn.me
        if me.profile is None:
            return [offer.base for offer in offers]
        dealt: dict[str, Weight] = {}
        for items in (True, False):
            kind = [offer for offer in offers if offer.sender.is_item == items]
            key = turn.seed, "placebo", me.address, turn.round
            donors = sorted(kind, key=lambda offer: keyed_hash(*key, offer.sender))
            for offer, donor in zip(kind, donors, strict=True):
                match = self.weights.combine(channel_scores(me.profile, donor.profile))
                dealt[offer.sender] = Weight(self.scale(offer, match), match)
        return [dealt[offer.sender] for offer in offers]


class NoGate(Gate):
    """Leaves every neighbour at its base score."""

    off: ClassVar[bool] = True

    def weigh(self, me: UserProfile, offer: Offer) -> float:
        return offer.base
