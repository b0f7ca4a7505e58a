"""Repeats a run on the same cases with one thing changed."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from harp.experiments.api import run as running
from harp.experiments.api.settings import change
from harp.experiments.config.settings import Settings
from harp.experiments.environments.replay import Environment
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.analysis.cases import DECIDE_CASES, finished
from harp.experiments.results.analysis.compare import Comparison, compare
from harp.experiments.results.analysis.differences import flat
from harp.experiments.results.stored_run import DEFAULT_STORE, Run, open_run
from harp.experiments.runner.estimate import Estimate, rehearse
from harp.experiments.runner.launch import LONGEST_NAME, check_name
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.study import dotted, short
from harp.experiments.studies.without import withheld
from harp.protocols import InputError


class Swapped(NamedTuple):
    run: Run
    comparison: Comparison
    """Of the new run, as `b`, against the original."""


def swap(
    run: str | Run,
    changes: Mapping[str, Any] | None = None,
    *,
    without: str | Iterable[str] = (),
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    watch: Watcher | None = None,
    **more: Any,
) -> Swapped:
    """Runs again with `changes`, such as `{"understand.gate": MyGate()}`, and compares.

    `without` names agents that stay silent, and messages that are not delivered. Only the model
    calls that change are paid for.
    """
    original = open_run(run, store)
    changes = {**(changes or {}), **withheld(original, without)}
    settings = _changed(original, {**changes, **more})
    check_mind(settings)
    check_name(name, original.store)
    stem = _stem(original, settings, changes)
    new = running.start(original.dataset(), settings, name, original.store, watch, stem)
    return Swapped(new, compare(original, new))


def estimate_swap(run: Run, changes: Mapping[str, Any], watch: Watcher | None = None) -> Estimate:
    settings = _changed(run, changes)
    with run.opened() as (store, _):
        return rehearse(populate(run.dataset(), settings), store, watch)


def _changed(run: Run, changes: Mapping[str, Any]) -> Settings:
    results, before = finished(run), run.settings
    after = change(before, changes)
    if moved := [key for key in DECIDE_CASES if getattr(before, key) != getattr(after, key)]:
        raise InputError(
            f"A swap keeps the cases, and {moved[0]} decides them. Vary it with `harp sweep`."
        )
    if after.warmup_rounds != before.warmup_rounds:
        users = [user.id for user in Environment(run.dataset(), after).tested]
        if set(users) != {result.user for result in results}:
            raise InputError(
                "A swap keeps the cases, and this many warm-up rounds changes who can be "
                "evaluated. Vary warmup_rounds with `harp sweep`."
            )
    return after


def _stem(run: Run, settings: Settings, changes: Mapping[str, Any]) -> str:
    values, words = flat(settings), [run.name[: LONGEST_NAME // 2]]
    for key, given in dotted(changes).items():
        value = str(values.get(key, given if isinstance(given, str) else ""))
        value = re.sub("[:/]", "-", given[-1]) if key == "without" and given else value
        words += [short(key), value.rpartition(":")[2].rpartition("/")[2]]
    return re.sub(r"[^\w.]+", "-", "-".join(words)).strip("-")[: LONGEST_NAME - 8]
