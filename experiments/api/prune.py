"""Making a store smaller: deleting runs, pruning the cache, and compacting the file."""

import time
from pathlib import Path

from harp.experiments.api.upgrading import calls_in_log
from harp.experiments.config.settings import EMBEDDED
from harp.experiments.results.groups import Group, Runs, open_run
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.protocols import Frozen, InputError
from harp.store import Store

_DAY = 86_400


class Pruned(Frozen):
    calls_removed: int
    calls_left: int
    bytes_before: int
    bytes_after: int


def delete_runs(*runs: Runs, store: str | Path = DEFAULT_STORE) -> None:
    """Removes runs or groups, and datasets that nothing else uses. Paid calls stay in the cache."""
    # Every name is looked up first, so that one mistake deletes nothing.
    found = [open_run(each, store) for each in runs]
    for given, each in zip(runs, found, strict=True):
        if isinstance(given, str | Group) and isinstance(each, Group):
            with Store(each.store) as opened:
                opened.groups.delete([each.name])
    listed = (run for each in found for run in (each if isinstance(each, Group) else [each]))
    for run in dict.fromkeys(listed):
        with Store(run.store) as opened:
            opened.runs.delete(run.name)


def prune(
    store: str | Path = DEFAULT_STORE,
    *,
    orphans: bool = False,
    older_than: float | None = None,
    model: str | None = None,
    dry_run: bool = False,
) -> Pruned:
    """Removes the cached calls that meet every condition given, and compacts the file.

    With no condition, none is removed. Those that an unfinished run paid for never are.
    `orphans` are the calls that no run paid for or uses, and `older_than` is in days.
    """
    if older_than is not None and not older_than >= 0:
        raise InputError(f"--older-than is a number of days, 0 or more, not {older_than}.")
    with Store(store) as opened:
        if busy := [run.name for run in opened.runs.all() if run.status == "running"]:
            raise InputError(f"Run {busy[0]!r} is under way in {store}. Wait for it, or stop it.")
        size, count, removed = opened.size(), opened.calls.count(), 0
        if orphans or older_than is not None or model is not None:
            before = None if older_than is None else time.time() - older_than * _DAY
            # Runs from store format 1 have no record of the calls that they use but their log.
            asking = [r for r in opened.runs.all() if orphans and r.settings["model"] != EMBEDDED]
            in_use = [call for run in asking for call in calls_in_log(opened, run)]
            removed = opened.calls.prune(orphans, before, model, dry_run, in_use)
        if not dry_run:
            opened.compact()
        return Pruned(
            calls_removed=removed,
            calls_left=count - removed,
            bytes_before=size,
            bytes_after=opened.size(),
        )
