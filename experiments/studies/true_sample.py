"""What a made-up population thinks of items that are shown to it at random."""

import heapq

import pandas as pd

from harp.experiments.datasets.synthetic import expected_rating
from harp.experiments.environments.fidelity import MOST_USERS
from harp.experiments.environments.users.simulator import rated
from harp.experiments.environments.users.truth import truth_in
from harp.protocols import Past, keyed_random
from harp.protocols.keyed import keyed_order
from harp.protocols.simulated import LIKED

DEALT = 16


def true_sample(past: Past) -> pd.DataFrame:
    """In the shape of `Dataset.judged`."""
    truth, world, found = past.derived(truth_in), past.world, []
    assert truth is not None
    items = world.agents("item")
    for user in heapq.nsmallest(MOST_USERS, world.agents("user"), keyed_order(world.seed, "dealt")):
        draw, own = keyed_random(world.seed, "dealt", user), world.interactions(user)
        dealt = [i for i in draw.sample(items, min(DEALT, len(items))) if i not in own]
        for item, mean in zip(
            dealt, expected_rating(truth.utilities(user, truth.rows(dealt))), strict=True
        ):
            stars = rated(mean, draw.uniform(1e-9, 1 - 1e-9))
            found.append((user.id, item.id, stars, stars >= LIKED))
    return pd.DataFrame(found, columns=["user", "item", "rating", "liked"])
