"""The setting `metrics`: built-in ones by name, and the user's own functions."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from harp.experiments.config import registry
from harp.experiments.config.data import listed
from harp.experiments.config.own_code.held import hold
from harp.protocols import InputError

KINDS = ("hit", "recall", "precision", "ndcg", "map", "mrr", "coverage", "novelty")
_BUILT_IN = re.compile(rf"({'|'.join(KINDS)})@[1-9]\d{{0,5}}|ndcg|map|mrr|coverage|novelty")

Metric = Callable[[list[str], list[str]], float]
"""Given a ranking's item ids, best first, and those of its targets."""


def spelled(given: object) -> tuple[str, ...]:
    names = []
    for each in listed(given):
        if callable(each):
            names.append(hold(each))
        elif ":" in str(each):
            names.append(registry.anchored(str(each)))
        elif is_built_in(name := str(each).lower().replace(" ", "")):
            names.append(name)
        else:
            raise ValueError(
                f"{each!r:.40} is no metric. Write NAME@K, such as recall@20, with one of "
                f"{', '.join(KINDS)}; or FILE.py:FUNCTION"
            )
    own = [label(name) for name in dict.fromkeys(names) if ":" in name]
    if clashing := [name for name in own if own.count(name) > 1 or is_built_in(name)]:
        raise ValueError(f"two metrics are called {clashing[0]}. Give your function another name")
    return tuple(dict.fromkeys(names))


def is_built_in(metric: str) -> bool:
    return bool(_BUILT_IN.fullmatch(metric))


def label(name: str) -> str:
    """What results call it. A function goes by its own name."""
    return name.rpartition(":")[2].rpartition(".")[2]


def depth(names: Sequence[str]) -> int:
    """How far down a ranking the built-in ones look."""
    return max((int(n.partition("@")[2] or 0) for n in names if is_built_in(n)), default=0)


def own_metrics(names: Sequence[str]) -> dict[str, Metric]:
    found: dict[str, Metric] = {}
    for name in (name for name in names if not is_built_in(name)):
        if not callable(function := registry.find("metrics", name)):
            raise InputError(f"The metric {name} must be a function of a ranking and its targets.")
        found[label(name)] = function
    return found


def measure(
    metrics: Mapping[str, Metric], ranking: Sequence[str], targets: Sequence[str]
) -> dict[str, float]:
    """Kept with the result, so that reading a run never runs the user's code. A failure is 0."""
    found = {}
    for name, function in metrics.items():
        try:
            found[name] = float(function(list(ranking), list(targets))) if ranking else 0.0
            if not math.isfinite(found[name]):
                raise ValueError(f"it gave {found[name]}")
        except Exception as error:
            raise InputError(
                f"The metric {name} failed: {type(error).__name__}: {error}. It is called as "
                f"{name}(ranking, targets), with two lists of item ids, and must return a number."
            ) from error
    return found
