"""Carrying on a run, or all of a group."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from harp.experiments.api import run as running
from harp.experiments.api.settings import change
from harp.experiments.config.settings import Budget, Settings
from harp.experiments.config.slots import fingerprints
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.groups import Group, Member, Runs, open_run
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.budgets import cause_of, left_of
from harp.protocols import InputError, Stopped
from harp.store import Store
from harp.store.groups import GroupRecord, Seat


@overload
def resume(run: Run, settings: Mapping[str, Any] | None = None, **more: Any) -> Run: ...
@overload
def resume(run: Sequence[Run], settings: Mapping[str, Any] | None = None, **more: Any) -> Group: ...
@overload
def resume(run: str, settings: Mapping[str, Any] | None = None, **more: Any) -> Any: ...
def resume(
    run: Runs,
    settings: Mapping[str, Any] | None = None,
    *,
    rounds: int | None = None,
    store: str | Path = DEFAULT_STORE,
    retry_failed: bool = False,
    name: str | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Run | Group:
    """Carries a run, or a group, on from where it stopped. Settings may change no result.

    A closed loop, finished or not, may also be given a larger total of `rounds`.

    With `retry_failed`, a new run called `name` starts from the last barrier before the first
    failure, and takes the old one's place in any group. The old one is left as it was. What it
    spent counts against the budget.
    """
    found, overrides = open_run(run, store), {**(settings or {}), **more}
    if rounds is not None:
        overrides["loop.rounds"] = rounds
    if isinstance(found, Run):
        return running.resume_run(found, overrides, watch, retry_failed=retry_failed, name=name)
    if name:
        raise InputError("A resumed group keeps its name. Leave out --name.")
    return _Resumption(found, overrides, watch, is_whole=isinstance(run, str | Group)).go(
        retry_failed
    )


class _Resumption:
    def __init__(
        self, group: Group, overrides: dict[str, Any], watch: Watcher | None, *, is_whole: bool
    ) -> None:
        self._group, self._overrides, self._watch = group, overrides, watch
        self._runs = list(group)
        with Store(group.store) as opened:
            self._record = opened.groups.find(group.name) if is_whole else None
        for run in group:  # one that cannot have these rounds stops the command before any has
            running.has_more_rounds(run, overrides)
        if "budget" in overrides:
            self._budget = change(self._any_settings(), {"budget": overrides["budget"]}).budget
        elif self._record:
            self._budget = Budget.model_validate(self._record.budget)
        else:
            self._budget = Member(group[0]).budget

    def go(self, retry_failed: bool) -> Group:
        waiting = self._planned_anew(self._record) if self._record else []
        try:
            for at, run in enumerate(self._group):
                given = self._overrides | {"budget": self._left(run).model_dump()}
                self._runs[at] = running.resume_run(
                    run, given, self._watch, retry_failed=retry_failed
                )
            for seat in waiting:
                self._runs.append(self._begin(seat))
        except Stopped as stop:
            cause, again = cause_of(stop, self._budget, "group"), self._group.command("resume")
            raise Stopped(f"{cause} Carry on with: {again}") from None
        return Group(self._group.name, self._group.store, self._runs)

    def _planned_anew(self, record: GroupRecord) -> list[Seat]:
        """Keeps the new budget and rounds, and returns the members that have not begun."""
        waiting = []
        for seat in (seat for seat in record.seats if not seat.run):
            settings = running.resumed_settings(
                Settings.model_validate(seat.settings), self._overrides
            )
            if fingerprints(settings) != record.code["files"]:
                raise InputError(
                    f"Your code or files have changed since group {record.name!r} began. "
                    "Put them back, or start a new group, which shares the cache."
                )
            waiting.append(seat.model_copy(update={"settings": settings.model_dump(mode="json")}))
        kept = {"budget": self._budget.model_dump(mode="json"), "seats": tuple(waiting)}
        with Store(self._group.store) as opened:
            opened.groups.keep(record.model_copy(update=kept))
        return waiting

    def _begin(self, seat: Seat) -> Run:
        group, (seed, replicate) = self._group, seat.repeat
        settings = Settings.model_validate(seat.settings).model_copy(
            update={"budget": self._left()}
        )
        check_mind(settings)
        with Store(group.store) as opened:
            dataset = Dataset.from_parts(opened.datasets.parts(seat.dataset))
            has_parent = seat.fork and seat.fork[0] in opened.runs.names()
            fork = running.Fork(*seat.fork) if seat.fork and has_parent else None
            stem = f"{group.name}-seed{seed}" + (f"-replicate{replicate}" if replicate else "")
            name = opened.runs.free_name(stem)
        known: dict[str, Any] = {"budget": self._budget, "seat": (group.name, seat.repeat)}
        return running.start(dataset, settings, name, group.store, self._watch, fork=fork, **known)

    def _left(self, run: Run | None = None) -> Budget:
        return left_of(self._budget, (each for each in self._runs if each != run))

    def _any_settings(self) -> Settings:
        if self._record:
            return Settings.model_validate(self._record.seats[0].settings)
        return self._group[0].settings
