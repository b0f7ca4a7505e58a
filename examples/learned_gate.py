"""A gate that learns from the warm-up how much to trust each kind of neighbour.

harp swap RUN understand.gate=examples/learned_gate.py:LearnedGate
"""

import math

from pydantic import Field
from sklearn.linear_model import LogisticRegression

from harp.graph import homophily
from harp.protocols import Gate, Learner, Offer


def features(offer: Offer) -> dict[str, float]:
    is_item = offer.sender.is_item
    return {
        "item": is_item,
        "item base": is_item * offer.base,
        "user base": (not is_item) * offer.base,
    }


class LearnedGate(Gate, Learner):
    """Homophily, times the odds that a neighbour like this one speaks of what is chosen next."""

    weights: dict[str, float] = Field(default_factory=dict)

    def weigh(self, me, offer):
        log_odds = sum(self.weights.get(name, 0) * x for name, x in features(offer).items())
        return (0.5 + homophily(me, offer.profile)) * (
            math.exp(log_odds) if self.weights else offer.base
        )

    def learn(self, world, records):
        rows, labels = [], []
        for record in records:
            chosen = set(world.item(record.target).card.categories)
            for heard in record.heard:  # each also has the `weight` that it got, and `kept`
                said = heard.offer.description
                topics = said.card.categories if said.card else said.topics
                rows.append(features(heard.offer))
                labels.append(not chosen.isdisjoint(topics[:2]))
        if len(set(labels)) < 2:
            return self
        fitted = LogisticRegression().fit([list(row.values()) for row in rows], labels)
        learned = dict(zip(rows[0], fitted.coef_[0].round(3).tolist(), strict=True))
        return self.model_copy(update={"weights": learned})
