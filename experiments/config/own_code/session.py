"""The user's code as one run has it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from harp.experiments.config.code import digest_of, imported_by
from harp.experiments.config.own_code.held import Held, name_in_words, note_change, packages_of
from harp.experiments.config.own_code.modules import Home, bring_to_front
from harp.experiments.config.own_code.values import Value
from harp.experiments.config.own_code.variables import Key, Snapshot, Variable, snapshot
from harp.protocols import InputError

_current: ContextVar["OwnCode | None"] = ContextVar("own code", default=None)
_between_runs: dict[Path | None, tuple[list[str], Home]] = {}
"""For reading settings, each file as it was last loaded. No run is given one of these."""


class OwnCode:
    """Files are loaded afresh for it, and objects are as they were when they were handed over.

    Where an earlier run or the user has since changed one of an object's variables, this run gets
    a copy of what it held then. The user's own value is put back whenever the code is not in use.
    """

    def __init__(self, *, sees_later_changes: bool = False) -> None:
        """With `sees_later_changes`, only what earlier runs changed is undone."""
        self._sees_later_changes = sees_later_changes
        self._as_of_now: dict[Held, Held] = {}
        self._homes: dict[Path | None, Home] = {}
        self._began: Snapshot = {}
        self._stand_ins: dict[Key, Any] = {}
        """For each variable that has a copy, whichever of that and the user's is out of use."""
        self._users = 0
        self._front: Home | None = None
        self._users_folder = Path()
        self._own_folder: Path | None = None
        """The working folder that the code has gone to, if any. It holds only for the code."""

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        self._users += 1
        if self._users == 1:
            self._front = bring_to_front(next(reversed(self._homes.values()), None))
            self._exchange()
            self._users_folder = Path.cwd()
            if self._own_folder:
                os.chdir(self._own_folder)
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._note_changes()
                self._exchange()
                bring_to_front(self._front)
                if Path.cwd() != self._users_folder:
                    self._own_folder = Path.cwd()
                    os.chdir(self._users_folder)
            _current.reset(token)

    def home(self, folder: Path | None) -> Home:
        if folder not in self._homes:
            bring_to_front(self._front)  # so that it starts from the user's own `sys.path`
            self._homes[folder] = Home(folder)
            bring_to_front(self._homes[folder])
        return self._homes[folder]

    def restored(self, held: Held) -> Any:
        if self._sees_later_changes:
            if held not in self._as_of_now:
                self._as_of_now[held] = Held(held.given)
            held = self._as_of_now[held]
        copies: dict[int, Any] = {}
        for key, (variable, then) in held.values.items():
            if key in self._began:
                _check_alike(variable, then, self._began[key][1])
                continue
            self._began[key] = variable, then
            now = variable.get()
            if Value(now).data != then.data:
                self._stand_ins[key] = now
                # Two names for one container stay so.
                is_container = isinstance(now, dict | list | set)
                copy = copies.setdefault(id(now), then.copy()) if is_container else then.copy()
                variable.set(copy)
        return held.root.get()

    def _exchange(self) -> None:
        for key, value in self._stand_ins.items():
            variable, _ = self._began[key]
            self._stand_ins[key] = variable.get()
            variable.set(value)

    def _note_changes(self) -> None:
        for key, (variable, then) in self._began.items():
            if key not in self._stand_ins and (now := Value(variable.get())).data != then.data:
                note_change(variable, then, now)


def restored(held: Held) -> Any:
    code = _current.get()
    return code.restored(held) if code else held.given


def load_module(where: str) -> ModuleType:
    """A file, or an import path."""
    home = _home_of(where)
    with nullcontext() if _current.get() else chdir("."):  # a script may go to its own folder
        return home.run_file(Path(where)) if where.endswith(".py") else home.import_module(where)


def beside(where: str) -> AbstractContextManager[None]:
    """Within it, the modules that `where` imported can be looked up by name."""
    return _home_of(where).in_front() if where else nullcontext()


def _home_of(where: str) -> Home:
    file = Path(where) if where.endswith(".py") else None
    folder = file.parent if file else None
    if code := _current.get():
        return code.home(folder)
    if file is None:
        return Home(None)
    sources = [digest_of(each) for each in (file, *imported_by(file))]
    if file not in _between_runs or _between_runs[file][0] != sources:
        _between_runs[file] = sources, Home(folder)
    return _between_runs[file][1]


class Watch:
    """Tells whether some code or objects have kept anything since it was made."""

    def __init__(self, watched: Iterable[Any]) -> None:
        self._watched = list(watched)
        self._roots = [
            Variable({"": each}, "", f"the {name_in_words(each)} object") for each in self._watched
        ]
        self._before = self._look()

    def changed(self) -> list[str]:
        return sorted({label for label, _ in self._look() - self._before})

    def _look(self) -> set[tuple[str, object]]:
        packages = [package for each in self._watched for package in packages_of(each)]
        taken = snapshot(self._roots, packages).values()
        # A generator is taken to have moved on.
        return {
            (variable.label, object() if value.holds_generator else hash(value.data))
            for variable, value in taken
        }


def _check_alike(variable: Variable, one: Value, other: Value) -> None:
    if one.data != other.data:
        raise InputError(
            f"Two parts of this run's code read `{variable.label}`, which changed between the "
            "moments at which they were handed over. Give each its own value, as with "
            "functools.partial."
        )
