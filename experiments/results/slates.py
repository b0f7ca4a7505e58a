"""What was offered and taken in a closed loop."""

import json
from collections.abc import Iterator
from typing import Any

from harp.experiments.environments.measures import is_of_a_round
from harp.store.log import Log


def history(log: Log, warmup_rounds: int, slate: int) -> Iterator[dict[str, Any]]:
    """An entry for each user in each finished round."""
    for version, summary in log.artifact_summaries().items():
        if not is_of_a_round(summary) or (artifact := log.artifact(version)) is None:
            continue
        entropies = json.loads(artifact.data)
        for result in log.results(round=warmup_rounds + summary["round"]):
            yield {
                "round": summary["round"],
                "user": result.user,
                "slate": list(result.ranking[:slate]),
                "accepted": result.target or None,
                "entropy": entropies[result.user],
                **({} if result.rating is None else {"rating": result.rating}),
                **({"left": True} if result.left else {}),
                **({"failure": result.failure} if result.failure else {}),
            }
