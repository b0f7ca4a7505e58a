"""Loads a user's file afresh, with helper modules of its own.

Python has one table of modules for a process. Through it, two variants would share one `utils`,
and one run's globals would reach the next. So each `Home` keeps its own modules, and lends them to
that table only while it is in front.
"""

import builtins
import importlib
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from harp.experiments.config.code import is_installed, is_reserved

_swapping = threading.RLock()


class Home:
    """The modules of the code in one folder; or with none, of code that is named by import path."""

    front: "Home | None" = None

    def __init__(self, folder: Path | None) -> None:
        self._folders = [str(folder)] if folder else []
        self.builtins = {**vars(builtins), "__import__": self._import}
        self._is_own: dict[str, bool] = {}
        """By top-level name."""
        self._packages: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        self._displaced: dict[str, ModuleType] = {}
        self._path = [*sys.path, *self._folders]
        self._displaced_path: list[str] = []

    def run_file(self, file: Path) -> ModuleType:
        name = file.stem
        if not name.isidentifier() or is_reserved(name) or _is_installed(name):
            name = f"own_{file.stem}".replace(".", "_")
            self._is_own[file.stem] = False
        with self.in_front():
            self._claim(name)
            if name not in sys.modules:
                spec = spec_from_file_location(name, file, loader=_Loader(self, name, str(file)))
                assert spec and spec.loader
                module = sys.modules[name] = module_from_spec(spec)
                # A script that parses its arguments must not be given HARP's.
                arguments, sys.argv = sys.argv, [str(file)]
                try:
                    spec.loader.exec_module(module)
                except BaseException:
                    del sys.modules[name]
                    raise
                finally:
                    sys.argv = arguments
            return sys.modules[name]

    def import_module(self, name: str) -> ModuleType:
        with self.in_front():
            self.owns(name)
            return importlib.import_module(name)

    def owns(self, name: str) -> bool:
        """Whether a module is the user's. This home must be in front."""
        top = name.partition(".")[0]
        if top not in self._is_own:
            if not (spec := None if is_reserved(top) else self._find(top)):
                return False  # the code may yet add its folder to `sys.path`
            if _is_of_a_library(spec):
                self._is_own[top] = False
            else:
                if spec.submodule_search_locations is not None:
                    self._packages.add(top)
                self._claim(top)
        return self._is_own[top]

    def in_front(self) -> AbstractContextManager[None]:
        return _with_in_front(self)

    def spec_for(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top not in self._is_own:
            # A library asks, as one does that unpickles a model. It gets what Python would find.
            found = None if path or is_reserved(top) else PathFinder.find_spec(name)
            if found and found.origin and found.origin.startswith(tuple(self._folders)):
                self.owns(name)
        if not self._is_own.get(top):
            return None
        spec = PathFinder.find_spec(name, path) if path else self._find(name)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(self, name, spec.loader.path)
        if spec and spec.submodule_search_locations is not None:
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec

    def _find(self, top: str) -> ModuleSpec | None:
        """As for a script, what lies beside it comes first."""
        beside = PathFinder.find_spec(top, self._folders) if self._folders else None
        return beside if beside and beside.origin else PathFinder.find_spec(top)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """What `import` does in this home's modules, also inside a function."""
        top = name.partition(".")[0]
        if not level and (is_reserved(top) or self._is_own.get(top) is False):
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self.in_front():
            if not level:
                self.owns(name)
            return builtins.__import__(name, globals, locals, fromlist, level)

    def _claim(self, top: str) -> None:
        if not self._is_own.get(top):
            self._is_own[top] = True
            self._displaced |= self._taken_out({top})

    def _lend(self) -> None:
        self._displaced = self._taken_out(self._own_names())
        sys.modules.update(self._modules)
        self._displaced_path, sys.path[:] = sys.path[:], self._path

    def _take_back(self) -> None:
        self._modules = self._taken_out(self._own_names())
        sys.modules.update(self._displaced)
        self._path, sys.path[:] = sys.path[:], self._displaced_path

    def _taken_out(self, tops: set[str]) -> dict[str, ModuleType]:
        """Removes these from Python's table, less any compiled part, which loads only once."""
        names = [top for top in tops if top in sys.modules]
        packages = {top for top in names if hasattr(sys.modules[top], "__path__")}
        # Only a package has modules within it, and the table has thousands to go through.
        if within := tuple(f"{top}." for top in packages | (tops & self._packages)):
            names += [name for name in list(sys.modules) if name.startswith(within)]
        files = {name: getattr(sys.modules[name], "__file__", None) or ".py" for name in names}
        return {name: sys.modules.pop(name) for name in names if files[name].endswith(".py")}

    def _own_names(self) -> set[str]:
        return {name for name, is_own in self._is_own.items() if is_own}


def out_of_sight() -> AbstractContextManager[None]:
    """Within it, Python's table of modules is the user's own."""
    return _with_in_front(None)


@contextmanager
def _with_in_front(home: Home | None) -> Iterator[None]:
    with _swapping:
        before = bring_to_front(home)
        try:
            yield
        finally:
            bring_to_front(before)


def bring_to_front(home: Home | None) -> Home | None:
    """Returns the one that was in front."""
    with _swapping:
        before = Home.front
        if before is home:
            return before
        if before:
            before._take_back()
            sys.meta_path.remove(_FINDER)
        if home:
            home._lend()
            sys.meta_path.insert(0, _FINDER)
        Home.front = home
        return before


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return Home.front.spec_for(name, path) if Home.front else None


_FINDER = _Finder()


class _Loader(SourceFileLoader):
    def __init__(self, home: Home, name: str, path: str) -> None:
        super().__init__(name, path)
        self._home = home

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._home.builtins
        # From the source: Python takes a compiled file for fresh if its source changed that second.
        exec(self.source_to_code(self.get_data(self.path), self.path), vars(module))


def _is_of_a_library(spec: ModuleSpec) -> bool:
    places = list(spec.submodule_search_locations or [spec.origin or ""])
    return any(is_installed(Path(place)) for place in places)


def _is_installed(name: str) -> bool:
    spec = PathFinder.find_spec(name)
    return spec is not None and _is_of_a_library(spec)
