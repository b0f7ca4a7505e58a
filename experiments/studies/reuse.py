"""Finds the run that a study has made already, so that repeating a study resumes it."""

import json
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path

from harp.experiments.api.run import CHANGEABLE_ON_RESUME
from harp.experiments.config.code import code_hash
from harp.experiments.config.registry import is_held
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints, named_code
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.closed_loop import with_added_items
from harp.experiments.results.analysis.differences import flat
from harp.experiments.results.groups import Member, group_of
from harp.experiments.results.stored_run import Run
from harp.experiments.runner.launch import check_name
from harp.protocols import InputError
from harp.store import Store

_PACING = tuple(key for key in CHANGEABLE_ON_RESUME if key != "base_url")


def identity(dataset: Dataset, settings: Settings) -> str:
    """The same for two runs that must come out the same."""
    return _identity(
        with_added_items(dataset, settings).digest, settings, fingerprints(settings), code_hash()
    )


def is_traceable(settings: Settings) -> bool:
    """Whether all outside code is in files. A notebook's class can change and leave no sign."""
    hashed = fingerprints(settings)
    return all(
        (key in hashed or ":" not in name or name.startswith("harp.")) and not is_held(name)
        for key, (name, _) in named_code(settings).items()
    )


def stored(store: Path, prefix: str) -> dict[str, Run]:
    """The runs whose names start so, and their retries, by identity.

    Of equal runs, the one that is finished with fewest failures is preferred.
    """
    if not store.exists():
        return {}
    with Store(store) as opened:
        members = [Member(Run(each.name, opened.path), each) for each in opened.runs.all()]

    def faults(each: Member) -> tuple[bool, int]:
        is_done = each.record.status == "done"
        return not is_done, sum(each.summary.failures.values()) if is_done else 0

    found: dict[str, Run] = {}
    named = (m for m in members if m.name.startswith(prefix) or m.facts.retry_of.startswith(prefix))
    for each in sorted(named, key=faults):
        facts = each.facts
        key = _identity(facts.digest, each.settings, facts.fingerprints, facts.versions.get("code"))
        found.setdefault(key, each.run)
    return found


def group_name(store: Path, given: str | None, stem: str, recipe: str) -> str:
    """One that is free, or that a group of the same settings has, which is then carried on."""
    check_name(given, store)
    taken: set[str] = set()
    if store.exists():
        with Store(store) as opened:
            members = [Member(Run(each.name, store), each) for each in opened.runs.all()]
        taken = {group for m in members if (group := group_of(m.record)) and m.recipe != recipe}
        taken |= {each.name for each in members}
    if given in taken:
        raise InputError(
            f"Runs named {given!r}, with other settings, are already in {store}, and are left as "
            "they were. Choose another --name."
        )
    names = chain([given or stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name not in taken)


def _identity(digest: str, settings: Settings, files: Mapping[str, str], code: str | None) -> str:
    deciding = {key: each for key, each in flat(settings).items() if not key.startswith(_PACING)}
    parts = digest, deciding, settings.preset, settings.trace_share, files, code
    return json.dumps(parts, sort_keys=True)
