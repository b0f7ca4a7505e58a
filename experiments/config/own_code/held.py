"""Functions, classes and objects that are handed over from Python, as they were at that moment."""

import inspect
import secrets
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

from harp.experiments.config.code import is_library_class
from harp.experiments.config.own_code.values import Value
from harp.experiments.config.own_code.variables import Snapshot, Variable, snapshot
from harp.protocols import InputError

HELD: dict[str, "Held"] = {}
"""By the name that settings give it."""
_before_runs: dict[Hashable, Value] = {}
"""What a variable held before a run changed it, by the variable and what that run left in it."""
_objects_before_runs: dict[int, "_Changed"] = {}


class _Changed(NamedTuple):
    object: Any
    before: Value
    attributes_left: dict[str, int]
    """A hash of each, as the run left it."""


class Held:
    def __init__(self, given: Any) -> None:
        self.given = given
        self.root = Variable({"": given}, "", f"the {name_in_words(given)} that was given")
        self.values: Snapshot = {}
        for key, (variable, value) in snapshot([self.root], packages_of(given)).items():
            if value.holds_generator:
                raise InputError(
                    f"{name_in_words(given)} keeps state in a generator ({variable.label}), so a "
                    "second run could not start as the first did. Name the code as FILE.py:NAME, "
                    "or keep its state with observe(slates)."
                )
            self.values[key] = variable, _as_before_runs(variable, value)

    def is_like(self, other: "Held") -> bool:
        def contents(held: Held) -> list[bytes]:
            return sorted(value.data for _, value in held.values.values())

        return self.given is other.given and contents(self) == contents(other)


def hold(given: Any) -> str:
    """A name for it. One that another process could find it by is used once, for the first."""
    held = Held(given)
    for name, other in HELD.items():
        if held.is_like(other):
            return name
    name = _public_name(given)
    if not name or name in HELD:
        name = f"<{secrets.token_hex(4)}>:{name_in_words(given)}"
    HELD[name] = held
    return name


def is_held(name: str) -> bool:
    """Whether it lives in one process alone."""
    return name.startswith("<")


def note_change(variable: Variable, before: Value, after: Value) -> None:
    """A run changed this. Unless the user changes it again, the next starts from `before`."""
    _before_runs[_left(variable, after)] = before
    if _is_own_object(changed := variable.get()):
        _objects_before_runs[id(changed)] = _Changed(changed, before, _attributes_of(changed))


def _as_before_runs(variable: Variable, value: Value) -> Value:
    if before := _before_runs.get(_left(variable, value)):
        return before
    if not (changed := _objects_before_runs.get(id(variable.get()))):
        return value
    # A run changed it, and then the user set some attributes, as a sweep does. Those are kept.
    restored, now = changed.before.copy(), value.copy()
    if restored is changed.object or type(restored) is not type(now):
        return value
    for name, content in _attributes_of(changed.object).items():
        if content != changed.attributes_left.get(name):
            vars(restored)[name] = vars(now)[name]
    for name in changed.attributes_left.keys() - vars(now).keys():
        vars(restored).pop(name, None)
    return Value(restored)


def _attributes_of(value: object) -> dict[str, int]:
    return {name: hash(Value(each).data) for name, each in vars(value).items()}


def _is_own_object(value: object) -> bool:
    is_instance = hasattr(value, "__dict__") and not isinstance(value, type)
    return is_instance and not is_library_class(type(value))


def name_in_words(given: Any) -> str:
    inner = getattr(given, "func", given)
    name = getattr(inner, "__name__", None)
    return (name if isinstance(name, str) else type(inner).__name__).strip("<>")


def packages_of(given: Any) -> list[str]:
    """A function or class is the user's even if its package is installed."""
    is_code = inspect.isfunction(given) or inspect.isclass(given)
    top = given.__module__.partition(".")[0] if is_code and given.__module__ else "harp"
    return [] if top == "harp" else [top]


def file_of(code: Any) -> Path | None:
    try:
        file = Path(inspect.getfile(code))
    except (OSError, TypeError):
        return None
    return file.resolve() if file.is_file() else None


def _public_name(given: Any) -> str:
    if not (inspect.isfunction(given) or inspect.isclass(given)) or "<" in given.__qualname__:
        return ""
    where = file_of(given) if given.__module__ == "__main__" else given.__module__
    return f"{where}:{given.__qualname__}" if where else ""


def _left(variable: Variable, value: Value) -> Hashable:
    # An object that is handed over again, as a bound method is, has no variable to be known by.
    return variable.name and variable.key, hash(value.data)
