"""The setting `recommender`, which puts the user's own scores in the slots that use them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harp.experiments.config import registry

WEIGHING = ("evidence", "evidence-and-scores")


def source_of(given: Any) -> str:
    """A name by which a table, a function or an object is found again."""
    if not isinstance(given, str | Path):
        return registry.hold(given)
    name = str(given)
    if is_code(name):
        return registry.anchored(name)
    return name and str(Path(name).expanduser().resolve())


def is_code(source: str) -> bool:
    return bool(re.fullmatch(r"(<\w+>|.+\.py|[\w.]{2,}):[\w.]+", source))


def as_slots(given: Any, ranker: str) -> dict[str, Any]:
    """One more signal for a ranker that weighs signals, and otherwise the whole method."""
    source = source_of(given)
    if ranker in WEIGHING:
        return {"understand.rank": {"use": "evidence-and-scores", "scores": source}}
    own = {"use": "scores", "scores": source}
    return {"understand.rank": own, "transmit.retrieve": own}


def sources_in(choices: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """By setting, the scores that some slots name."""
    return {
        f"{slot}.scores": str(choice["scores"])
        for slot, choice in choices.items()
        if choice["use"] in ("scores", WEIGHING[1]) and choice.get("scores")
    }
