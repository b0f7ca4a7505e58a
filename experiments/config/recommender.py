"""The setting `recommender`, which puts the user's own, of any shape, in the slots that use it."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harp.experiments.config import registry
from harp.experiments.config.own_code.held import hold, name_in_words
from harp.protocols import InputError, Ranker, Retriever, Scorer

WEIGHING = ("evidence", "evidence-and-scores")
METHODS = ("recommend", "score", "predict")
"""By which an object recommends. With none of them, it is called itself."""
SHAPES = (
    "A recommender is a table of scores, a function (user, items) that returns scores, a function "
    "(user, world, count) that returns item ids, or an object with such a method called score or "
    "recommend."
)
_OF_A_COUNT = r"(top_?)?[nk]|top|count|size|limit|how_many|(n|num|max)_\w+"

Shape = Literal["scores", "list"]


class Place(NamedTuple):
    """What a recommender is put into."""

    ranker: str
    retrieves: bool
    """Whether the run finds its candidates in the whole catalogue."""
    keeps_ranker: bool
    """Whether a function that lists items only finds candidates, for that ranker."""


def source_of(given: Any) -> str:
    """A name by which a table, a function or an object is found again."""
    if not isinstance(given, str | Path):
        return hold(given)
    name = str(given)
    if is_code(name):
        return registry.anchored(name)
    return name and str(Path(name).expanduser().resolve())


def is_code(source: str) -> bool:
    return bool(re.fullmatch(r"(<\w+>|.+\.py|[\w.]{2,}):[\w.]+", source))


def is_preset(given: object) -> bool:
    """As opposed to a recommender, which is code or a table of scores."""
    if not isinstance(given, str) or is_code(given):
        return False
    return Path(given).suffix in ("", ".toml")


def as_slots(given: Any, place: Place) -> dict[str, Any]:
    found = given
    if isinstance(given, str) and is_code(given):
        found = registry.find("metrics", registry.anchored(given))
    kind = found if isinstance(found, type) else type(found)
    if issubclass(kind, Ranker):
        return {"understand.rank": given}
    source = source_of(given)
    if issubclass(kind, Retriever):
        if not place.retrieves:
            raise InputError(
                f"{kind.__name__} finds candidates, and these cases have their own. "
                "Add --set negatives=all."
            )
        retriever = given
    elif place.retrieves and is_code(source) and _lists_items(found):
        retriever = {"use": "function", "function": source}
    elif place.ranker in WEIGHING:
        return {"understand.rank": {"use": "evidence-and-scores", "scores": source}}
    else:
        own = {"use": "scores", "scores": source}
        return {"understand.rank": own, "transmit.retrieve": own}
    if place.keeps_ranker:
        return {"transmit.retrieve": retriever}
    return {"transmit.retrieve": retriever, "understand.rank": "off"}


def sources_in(choices: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """By setting, the scores that some slots name."""
    return {
        f"{slot}.scores": str(choice["scores"])
        for slot, choice in choices.items()
        if choice["use"] in ("scores", WEIGHING[1]) and choice.get("scores")
    }


def is_table(found: object) -> bool:
    return isinstance(found, Path) or type(found).__name__ == "DataFrame"


def method_of(model: Any) -> tuple[str, list[Shape]]:
    """The name of the method that recommends, and the shapes that it can be called in."""
    is_class = isinstance(model, type)
    if issubclass(model if is_class else type(model), Scorer):
        return "score", ["scores"]
    for name in (*METHODS, "__call__"):
        method = getattr(model, name, None)
        if not callable(method):
            continue
        takes_self = is_class and inspect.isfunction(inspect.getattr_static(model, name, None))
        called = model if name == "__call__" and not is_class else method
        if shapes := _shapes(called, takes_self):
            return name, shapes
    raise InputError(f"HARP cannot call {name_in_words(model)} for a recommendation. {SHAPES}")


def _lists_items(found: object) -> bool:
    """In a run that retrieves, a function that could have either shape is taken to list items."""
    return not is_table(found) and "list" in method_of(found)[1]


def takes(function: Any, count: int) -> bool:
    """Whether it can be called with so many arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # compiled code need not have a signature
        return True
    return True


def _shapes(function: Any, takes_self: bool) -> list[Shape]:
    try:
        parameters = list(inspect.signature(function).parameters)
    except ValueError:
        return ["scores", "list"]
    second = "".join(parameters[1 + takes_self : 2 + takes_self]).lower()
    # The ids that `top(user, n)` returns could pass for the scores of n candidates.
    scores = takes(function, 2 + takes_self) and not re.fullmatch(_OF_A_COUNT, second)
    lists = takes(function, 3 + takes_self) and not re.fullmatch(_OF_A_COUNT, second)
    if not (scores and lists):
        return ["scores"] if scores else ["list"] if lists else []
    if "world" in second:
        return ["list"]
    return ["scores"] if re.search("item|cand|ids", second) else ["scores", "list"]
