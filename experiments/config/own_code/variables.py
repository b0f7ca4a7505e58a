"""Finds each variable in which a user's code could keep something, and takes its value.

They are the globals that it names, its closures and defaults, the attributes of its classes, its
caches, and the same of whatever code those lead to. A library's own variables are not followed.
"""

import dis
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

from harp.experiments.config.code import is_installed, is_reserved
from harp.experiments.config.own_code.values import Value, is_cached_function

Key = tuple[int, str]
_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD")
_OF_PYTHON = ("__", "_abc_", "model_config")
"""The attributes that Python and pydantic give a class."""


class Unset:
    """The value of a variable that the code has yet to assign."""


@dataclass(frozen=True, eq=False)
class Variable:
    holder: Any
    """A module's globals, a class, a function, or a cell of a closure."""
    name: str
    label: str
    """What a message calls it."""

    @property
    def key(self) -> Key:
        return id(self.holder), self.name

    def get(self) -> Any:
        if isinstance(self.holder, dict):
            return self.holder.get(self.name, Unset)
        if isinstance(self.holder, type):
            return vars(self.holder).get(self.name, Unset)
        with suppress(ValueError):  # an empty cell
            return getattr(self.holder, self.name)
        return Unset

    def set(self, value: Any) -> None:
        if isinstance(self.holder, dict):
            self.holder[self.name] = value
            if value is Unset:
                del self.holder[self.name]
        else:
            setattr(self.holder, self.name, value)
            if value is Unset:
                delattr(self.holder, self.name)


class Cache(Variable):
    """That of `functools.cache`. It cannot be copied, so it is only counted and emptied."""

    def get(self) -> Any:
        return self.holder.cache_info().currsize

    def set(self, value: Any) -> None:
        self.holder.cache_clear()


Snapshot = dict[Key, tuple[Variable, Value]]


def snapshot(roots: Iterable[Variable], packages: Iterable[str] = ()) -> Snapshot:
    """`packages` are followed even if they are installed.

    A list that the code only appends to is a log for the user. It is no state, so is left out.
    """
    taken: Snapshot = {}
    waiting, met, wanted = list(roots), set[int](), set(packages)
    lists: list[Variable] = []
    appended_to, read = set[str](), set[str]()

    def take(variable: Variable) -> None:
        value = Value(variable.get())
        taken[variable.key] = variable, value
        for code in (each for each in value.code if id(each) not in met):
            met.add(id(code))
            waiting.extend(_variables_of(code, wanted))
            if isinstance(code, FunctionType) and _is_own(code.__globals__, wanted):
                appended_to.update(_uses_of(code.__code__).appended_to)
                read.update(_uses_of(code.__code__).read)

    while waiting:
        while waiting:
            variable = waiting.pop()
            if type(variable.get()) is list:
                lists.append(variable)
            elif variable.key not in taken:
                take(variable)
        only_appended_to = appended_to - read
        in_use = {id(v.get()) for v in lists if v.label.split(".")[-1] not in only_appended_to}
        for variable in lists:
            if id(variable.get()) in in_use and variable.key not in taken:
                take(variable)
    return taken


def _variables_of(code: Any, packages: set[str]) -> Iterator[Variable]:
    if isinstance(code, FunctionType):
        # A library's decorator has the user's function in its closure.
        yield from _enclosed(code, packages)
        if _is_own(code.__globals__, packages):
            yield from _named_by(code, packages)
    elif isinstance(code, type):
        for kind in code.__mro__:
            if _is_own_class(kind, packages):
                yield from _attributes(kind)
    elif is_cached_function(code) and _is_own(_globals_of(code.__wrapped__), packages):
        yield Cache(code, "cache", f"the cache of {code.__name__}")
        yield Variable(code, "__wrapped__", code.__name__)


def _enclosed(function: FunctionType, packages: set[str]) -> Iterator[Variable]:
    if _is_own(function.__globals__, packages):
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        yield from (Variable(cell, "cell_contents", name) for name, cell in cells)
        yield Variable(function, "__defaults__", f"a default of {function.__name__}")
        yield Variable(function, "__kwdefaults__", f"a default of {function.__name__}")
        yield Variable(function, "__dict__", f"an attribute of {function.__name__}")
    elif hasattr(function, "__wrapped__"):
        yield Variable(function, "__wrapped__", function.__name__)


def _named_by(function: FunctionType, packages: set[str]) -> Iterator[Variable]:
    """Its globals, and what it names in the user's other modules."""
    uses, own = _uses_of(function.__code__), function.__globals__
    yield from (Variable(own, name, name) for name in uses.globals)
    modules = [own.get(name) for name in uses.globals] + list(_imported(function, uses))
    followed = set[int]()
    for module in modules:
        if not isinstance(module, ModuleType) or id(module) in followed:
            continue
        followed.add(id(module))
        if _is_own(vars(module), packages):
            for name in uses.names:
                yield Variable(vars(module), name, f"{module.__name__}.{name}")
                modules.append(vars(module).get(name))


def _imported(function: FunctionType, uses: "_Uses") -> Iterator[ModuleType]:
    """Makes the imports that the function will make, so that those modules are watched too."""
    own = function.__globals__
    for name, level, members in uses.imports:
        importing = cast(Any, function).__builtins__["__import__"]
        with suppress(Exception):  # if it matters, the function will raise it
            if level or not _is_library(name):
                yield importing(name, own, None, members or ("__name__",), level)


def _attributes(kind: type) -> Iterator[Variable]:
    for name, value in list(vars(kind).items()):
        if isinstance(value, staticmethod | classmethod):
            yield Variable({name: value.__func__}, name, name)
        elif isinstance(value, property | cached_property):
            function = value.fget if isinstance(value, property) else value.func
            yield Variable({name: function}, name, name)
        elif isinstance(value, FunctionType) or not name.startswith(_OF_PYTHON):
            yield Variable(kind, name, f"{kind.__name__}.{name}")


class _Uses:
    """What some code names, with the functions and comprehensions inside it."""

    def __init__(self, code: CodeType) -> None:
        self.globals: set[str] = set()
        self.names: set[str] = set()
        self.appended_to: set[str] = set()
        self.read: set[str] = set()
        """With `appended_to`, the names of globals, enclosed variables and attributes."""
        self.imports: list[tuple[str, int, tuple[str, ...] | None]] = []
        self._read(code)

    def _read(self, code: CodeType) -> None:
        self.names.update(name for name in code.co_names if not name.startswith("__"))
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname in _LOADS:
                after = steps[at + 1]
                appends = after.opname in _LOADS[2:] and after.argval in ("append", "extend")
                (self.appended_to if appends else self.read).add(step.argval)
            if step.opname.endswith("_GLOBAL"):
                self.globals.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                self.imports.append((step.argval, steps[at - 2].argval, steps[at - 1].argval))
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._read(inner)


_uses_of = lru_cache(maxsize=4096)(_Uses)


def _globals_of(function: object) -> dict[str, Any]:
    return getattr(function, "__globals__", {"__name__": "builtins"})


def _is_own(globals: dict[str, Any], packages: set[str]) -> bool:
    top, file = str(globals.get("__name__")).partition(".")[0], globals.get("__file__")
    if top == "__main__" or top in packages:
        return True
    return not is_reserved(top) and not (file and is_installed(Path(file)))


def _is_own_class(kind: type, packages: set[str]) -> bool:
    module = sys.modules.get(kind.__module__)  # a `Home` that is not in front has its modules away
    return _is_own(vars(module) if module else {"__name__": kind.__module__}, packages)


def _is_library(name: str) -> bool:
    top = name.partition(".")[0]
    spec = None if is_reserved(top) else PathFinder.find_spec(top)
    return is_reserved(top) or bool(spec and spec.origin and is_installed(Path(spec.origin)))
