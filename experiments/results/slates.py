"""What was offered and taken in a closed loop."""

import json
from collections.abc import Iterator
from typing import Any

from harp.experiments.environments.measures import is_of_a_round
from harp.protocols.events import Step, steps_in
from harp.store.log import Log


def history(log: Log) -> Iterator[dict[str, Any]]:
    """An entry for each step of each visit, in the rounds that are finished."""
    for version, summary in log.artifact_summaries().items():
        if not is_of_a_round(summary) or (artifact := log.artifact(version)) is None:
            continue
        entropies = json.loads(artifact.data)
        for step in steps_in(log.events(round=summary["round"])):
            yield _entry(summary["round"], step, entropies[step.user.id])


def _entry(round: int, step: Step, entropy: float) -> dict[str, Any]:
    taken = [event.item.id for event in step.took if event.item]
    causes = [event.values["cause"] for event in step.others if event.kind == "failed"]
    only_if_any = {
        "step": None if step.number == 1 else step.number,
        "also": taken[1:] or None,
        "rating": step.took[0].values.get("rating") if step.took else None,
        "left": step.left or None,
        "failure": causes[0] if causes else None,
    }
    return {
        "round": round,
        "user": step.user.id,
        "slate": [item.id for item in step.shown],
        "accepted": taken[0] if taken else None,
        "entropy": entropy,
        **{name: value for name, value in only_if_any.items() if value is not None},
    }
