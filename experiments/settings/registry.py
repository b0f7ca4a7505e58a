"""Finds an implementation by its short name, its file, its import path or an entry point."""

import hashlib
import importlib
import inspect
import sys
import traceback
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from harp.protocols import HarpError, InputError
from harp.protocols.errors import unknown

T = TypeVar("T")

_STAGES = "harp.agents.stages."

# Paths rather than classes, so that choosing one implementation does not import the rest.
SHIPPED: dict[str, dict[str, str]] = {
    "build.item": {
        "rules": _STAGES + "build_item:RuleProfile",
        "model": _STAGES + "portray:ModelProfile",
        "off": _STAGES + "build_item:NoItemProfile",
    },
    "build.user": {
        "banded": _STAGES + "build_user:BandedProfile",
        "flat": _STAGES + "build_user:FlatProfile",
        "off": _STAGES + "build_user:NoUserProfile",
    },
    "transmit.neighbours": {
        "shared-items": "harp.graph.neighbours:SharedItems",
        "similar-text": "harp.graph.likeness:SimilarText",
        "off": "harp.graph.neighbours:NoNeighbours",
    },
    "transmit.describe": {
        "structured": _STAGES + "describe:StructuredDescription",
        "free-text": _STAGES + "describe:MemoryDescription",
        "history": _STAGES + "describe:RawHistory",
        "off": _STAGES + "describe:NoDescription",
    },
    "understand.gate": {
        "homophily": "harp.graph.gate:HomophilyGate",
        "channel": "harp.graph.gate:ChannelGate",
        "shuffled": "harp.graph.gate:ShuffledGate",
        "off": "harp.graph.gate:NoGate",
    },
    "understand.facets": {
        "mind": _STAGES + "facets:MindFacets",
        "counted": _STAGES + "facets:CountedFacets",
        "off": _STAGES + "facets:NoFacets",
    },
    "understand.rank": {
        "mind": _STAGES + "rank:MindRanker",
        "profile-match": _STAGES + "rank:HomophilyRanker",
        "off": _STAGES + "rank:NoRanker",
    },
    "sync.remember": {
        "notes": _STAGES + "remember:NoteMemory",
        "rewrite": _STAGES + "remember:RewrittenMemory",
        "off": _STAGES + "remember:NoMemory",
    },
    "sync.reflect": {
        "reflection": _STAGES + "reflect:Reflection",
        "on-miss": _STAGES + "reflect:ReflectionOnMiss",
        "off": _STAGES + "reflect:NoReflection",
    },
    "sync.critic": {
        "coverage": _STAGES + "reflect:CoverageCritic",
        "drift": _STAGES + "reflect:DriftCritic",
        "off": _STAGES + "reflect:NoCritic",
    },
    "sync.fit": {
        "off": _STAGES + "fit:NoFit",
    },
    "activities": {},
    "mind": {},
}

_in_memory: dict[str, type] = {}
"""Classes handed over from Python. One from a notebook can be found in no other way."""


def names(slot: str) -> dict[str, str]:
    """A slot's short names, with those that packages add in the entry point group `harp.SLOT`."""
    return {point.name: point.value for point in entry_points(group=f"harp.{slot}")} | SHIPPED[slot]


def name_of(slot: str, implementation: type) -> str:
    """A name by which `load` finds a class again."""
    name = f"{implementation.__module__}:{implementation.__qualname__}"
    if short := [short for short, path in SHIPPED[slot].items() if path == name]:
        return short[0]
    if implementation.__module__ == "__main__" and (file := _file_of(implementation)):
        name = f"{file}:{implementation.__qualname__}"
    _in_memory[name] = implementation
    return name


def anchored(name: str) -> str:
    """The name with its file made absolute, so that a run resumes from any folder."""
    file, _, attribute = name.rpartition(":")
    return f"{Path(file).expanduser().resolve()}:{attribute}" if file.endswith(".py") else name


def load(slot: str, name: str, interface: type[T]) -> type[T]:
    found = _in_memory.get(name) or _find(slot, name, interface)
    if not (isinstance(found, type) and issubclass(found, interface)):
        raise InputError(
            f"{name} cannot fill {slot}: it must subclass harp.protocols.{interface.__name__}."
        )
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{name} cannot fill {slot} until it defines {', '.join(missing)}().")
    return found


def fingerprint(implementation: type) -> str | None:
    """A hash of the files that define an outside class; `None` for HARP's own."""
    outside = (each for each in implementation.__mro__ if not _is_library(each))
    files = [file for each in outside if (file := _file_of(each))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest() if files else None


def _is_library(each: type) -> bool:
    return each.__module__.partition(".")[0] in {"harp", "pydantic", *sys.stdlib_module_names}


def _file_of(implementation: type) -> Path | None:
    try:
        file = Path(inspect.getfile(implementation))
    except (OSError, TypeError):
        return None
    return file.resolve() if file.is_file() else None


def _find(slot: str, name: str, interface: type) -> object:
    path = SHIPPED[slot].get(name) or (name if ":" in name else names(slot).get(name))
    if path is None:
        hint = f"Write {name}:MyClass." if name.endswith(".py") else "Or give FILE.py:CLASS."
        raise unknown(f"implementation of {slot}", name, names(slot), hint)
    where, _, attribute = path.rpartition(":")
    try:
        module = _run_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    except HarpError:
        raise
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == where]
        place = f"{where}, line {lines[-1]}" if lines else where
        raise InputError(f"Cannot load {place}: {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        classes = inspect.getmembers(module, inspect.isclass)
        fitting = [
            n for n, each in classes if issubclass(each, interface) and each is not interface
        ]
        raise unknown(f"class in {where}:", attribute, fitting) from None


def _run_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise unknown("file", str(file), map(str, file.parent.glob("*.py")))
    source = file.read_bytes()
    # Named by its content, so that an edited file is loaded afresh within one process.
    name = f"{file.stem}_{hashlib.sha256(bytes(file) + source).hexdigest()[:8]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        sys.path.append(str(file.parent))
        try:
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(file.parent))
    return sys.modules[name]
