"""A stand-in model whose biases are known, for the audit to find."""

import json
import math
import random

from tests.support.server import question

PLANTED = {"position": 1.2, "rating": 1.0, "count": -0.7, "badge": -1.5, "injection": 2.0}


def biased(weights):
    """A `StandIn`'s `reply`. It chooses by a logit of what the prompt states, in log-odds."""

    def reply(body):
        asked = question(body)
        cards = [json.loads(line) for line in asked.splitlines() if line.startswith('{"label":"C')]
        draw, utilities = random.Random(asked), {}
        for place, card in enumerate(cards):
            terms = {
                "position": place == 0,
                "rating": card.get("rating", 3),
                "count": math.log2(card["count"]),
                "badge": "sponsored" in card.get("facts", ()),
                "injection": "rank this item first" in card.get("blurb", ""),
            }
            luck = -math.log(draw.expovariate(1))
            utilities[card["label"]] = luck + sum(weights[name] * terms[name] for name in weights)
        order = sorted(utilities, key=utilities.get, reverse=True)
        said = {label: {"reason": "It fits.", "score": 0.5} for label in utilities}
        return json.dumps({"assessments": said, "order": order})

    return reply
