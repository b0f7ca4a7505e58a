"""A gate that turns down neighbours who stand for what the user dislikes.

harp swap RUN understand.gate=examples/custom_gate.py:AversionGate
"""

from harp.graph import echoes, homophily
from harp.protocols import Gate, ItemProfile, Offer, Unit, UserProfile


class AversionGate(Gate):
    """Homophily, less a penalty for serving one of the user's unlikely interests."""

    penalty: Unit = 0.5
    """A field is a setting: understand.gate.penalty."""

    def weigh(self, me: UserProfile, offer: Offer) -> float:
        serves = offer.profile.serves if isinstance(offer.profile, ItemProfile) else ()
        averse = any(echoes(mine, theirs) for mine in me.unlikely_interests for theirs in serves)
        return offer.base * homophily(me, offer.profile) * (1 - self.penalty * averse)
