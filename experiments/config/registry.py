"""Finds an implementation by its short name, its file, its import path or an entry point."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from importlib.metadata import entry_points
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from harp.experiments.config.code import imported_by
from harp.protocols import HarpError, InputError
from harp.protocols.errors import unknown

T = TypeVar("T")

_STAGES = "harp.agents.stages."
_BASELINES = "harp.agents.recommenders."
_USERS = "harp.experiments.environments.users."
_OWN = "harp.experiments.runner.own_recommender:"

# Paths rather than classes, so that choosing one implementation does not import the rest.
SHIPPED: dict[str, dict[str, str]] = {
    "build.item": {
        "rules": _STAGES + "build.item:RuleProfile",
        "model": _STAGES + "build.item_by_mind:ModelProfile",
        "off": _STAGES + "build.item:NoItemProfile",
    },
    "build.user": {
        "banded": _STAGES + "build.user:BandedProfile",
        "flat": _STAGES + "build.user:FlatProfile",
        "off": _STAGES + "build.user:NoUserProfile",
    },
    "transmit.retrieve": {
        "graph-and-text": _STAGES + "transmit.retrieve:GraphAndText",
        "popular": _STAGES + "transmit.retrieve:MostPopular",
        "fitted": _BASELINES + "model:FittedRetriever",
        "function": "harp.experiments.config.own_function:OwnFunction",
        "scores": _OWN + "ScoresRetriever",
        "off": _STAGES + "transmit.retrieve:RandomItems",
    },
    "transmit.neighbours": {
        "shared-items": "harp.graph.neighbours:SharedItems",
        "friends": "harp.graph.neighbours:Friends",
        "similar-text": "harp.graph.similar_text:SimilarText",
        "off": "harp.graph.neighbours:NoNeighbours",
    },
    "transmit.describe": {
        "structured": _STAGES + "transmit.describe:StructuredDescription",
        "free-text": _STAGES + "transmit.describe:MemoryDescription",
        "history": _STAGES + "transmit.describe:RawHistory",
        "off": _STAGES + "transmit.describe:NoDescription",
    },
    "transmit.speak": {
        "plain": _STAGES + "transmit.speak:PlainSpeaker",
        "tailored": _STAGES + "transmit.speak:TailoredSpeaker",
        "boastful": _STAGES + "transmit.speak:BoastfulSpeaker",
        "off": _STAGES + "transmit.speak:NoSpeaker",
    },
    "transmit.evidence": {
        "collaborative": _STAGES + "transmit.evidence:CollaborativeEvidence",
        "overlap": _STAGES + "transmit.evidence:AudienceOverlap",
        "off": _STAGES + "transmit.evidence:NoEvidence",
    },
    "understand.gate": {
        "homophily": "harp.graph.gates:HomophilyGate",
        "channel": "harp.graph.gates:ChannelGate",
        "shuffled": "harp.graph.gates:ShuffledGate",
        "semantic": "harp.graph.semantic:SemanticGate",
        "off": "harp.graph.gates:NoGate",
    },
    "understand.facets": {
        "mind": _STAGES + "understand.facets:MindFacets",
        "counted": _STAGES + "understand.facets:CountedFacets",
        "off": _STAGES + "understand.facets:NoFacets",
    },
    "understand.rank": {
        "mind": _STAGES + "understand.rank:MindRanker",
        "interview": _STAGES + "understand.interview:Interviewer",
        "profile-match": _STAGES + "understand.rank:HomophilyRanker",
        "evidence": _STAGES + "understand.rank_by_evidence:EvidenceRanker",
        "scores": _OWN + "ScoresRanker",
        "evidence-and-scores": _OWN + "EvidenceAndScores",
        "popularity": _BASELINES + "classics:PopularityRanker",
        "fitted": _BASELINES + "model:FittedRanker",
        "vanilla": _BASELINES + "papers.vanilla:Vanilla",
        "iagent": _BASELINES + "papers.iagent:IAgent",
        "i2agent": _BASELINES + "papers.iagent:I2Agent",
        "agentcf": _BASELINES + "papers.agentcf:AgentCfRanker",
        "recbot": _BASELINES + "papers.recbot:RecBot",
        "off": _STAGES + "understand.rank:NoRanker",
    },
    "sync.remember": {
        "notes": _STAGES + "sync.remember:NoteMemory",
        "rewrite": _STAGES + "sync.remember:RewrittenMemory",
        "off": _STAGES + "sync.remember:NoMemory",
    },
    "sync.reflect": {
        "reflection": _STAGES + "sync.reflect:Reflection",
        "on-miss": _STAGES + "sync.reflect:ReflectionOnMiss",
        "off": _STAGES + "sync.reflect:NoReflection",
    },
    "sync.critic": {
        "coverage": _STAGES + "sync.reflect:CoverageCritic",
        "drift": _STAGES + "sync.reflect:DriftCritic",
        "off": _STAGES + "sync.reflect:NoCritic",
    },
    "sync.fit": {
        "weights": _STAGES + "sync.fit:SignalWeights",
        "itemknn": _BASELINES + "classics:ItemKnn",
        "ease": _BASELINES + "classics:Ease",
        "bm25": _BASELINES + "bm25:Bm25",
        "lightgcn": _BASELINES + "trained.fitters:LightGcn",
        "sasrec": _BASELINES + "trained.fitters:SasRec",
        "p5": _BASELINES + "trained.fitters:P5",
        "off": _STAGES + "sync.fit:NoFit",
    },
    "activities": {
        "i2agent": _BASELINES + "papers.iagent:I2Rehearsal",
        "agentcf": _BASELINES + "papers.agentcf:AgentCfTraining",
    },
    "agents": {
        "user": "harp.agents.user:UserAgent",
        "item": "harp.agents.item:ItemAgent",
        "word-of-mouth": "harp.agents.friends:WordOfMouth",
        "sellers": "harp.agents.sellers:Sellers",
    },
    "loop.user": {
        "fitted": _USERS + "fitted:FittedUser",
        "mind": _USERS + "mind:MindUser",
        "fixed": _USERS + "fixed:FixedUser",
        "truth": _USERS + "truth:TrueUser",
    },
    "mind": {},
    "metrics": {},
}

_in_memory: dict[str, Callable[..., object]] = {}
"""Classes handed over from Python. One from a notebook can be found in no other way."""
_helpers_read: dict[Path, bytes] = {}
"""For each of the user's files, the source of what it imports, as it was last loaded."""


def names(slot: str) -> dict[str, str]:
    """A slot's short names, with those that packages add in the entry point group `harp.SLOT`."""
    return {point.name: point.value for point in entry_points(group=f"harp.{slot}")} | SHIPPED[slot]


def name_of(slot: str, implementation: Callable[..., object]) -> str:
    """A name by which `load` finds a class again."""
    name = f"{implementation.__module__}:{implementation.__qualname__}"
    if short := [short for short, path in SHIPPED[slot].items() if path == name]:
        return short[0]
    if implementation.__module__ == "__main__" and (file := _file_of(implementation)):
        name = f"{file}:{implementation.__qualname__}"
    _in_memory[name] = implementation
    return name


def hold(given: Any) -> str:
    """A name for any function or object. Two of one name, such as lambdas, are kept apart."""
    if (inspect.isfunction(given) or inspect.isclass(given)) and "<" not in given.__qualname__:
        return name_of("metrics", given)
    inner = getattr(given, "func", given)
    name = f"<{id(given):x}>:{getattr(inner, '__name__', type(inner).__name__).strip('<>')}"
    _in_memory[name] = given
    return name


def is_held(name: str) -> bool:
    """Whether it lives in this process alone, where it can change and leave no sign."""
    return name.startswith("<")


def adopt(code: Mapping[str, Callable[..., object]]) -> None:
    """Makes classes that another process sent findable by the names that they have there."""
    _in_memory.update(code)


def anchored(name: str) -> str:
    """The name with its file made absolute, so that a run resumes from any folder."""
    file, _, attribute = name.rpartition(":")
    return f"{Path(file).expanduser().resolve()}:{attribute}" if file.endswith(".py") else name


def load(slot: str, name: str, interface: type[T]) -> type[T]:
    found = find(slot, name, interface)
    if not (isinstance(found, type) and issubclass(found, interface)):
        raise InputError(
            f"{name} cannot fill {slot}: it must subclass harp.protocols.{interface.__name__}."
        )
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{name} cannot fill {slot} until it defines {', '.join(missing)}().")
    return found


def files_behind(implementation: Callable[..., object]) -> list[Path]:
    """Those that define an outside class or function; none for HARP's own."""
    kinds = getattr(implementation, "__mro__", [implementation])
    return [file for each in kinds if not is_shipped(each) and (file := _file_of(each))]


def is_shipped(each: Callable[..., object]) -> bool:
    return each.__module__.partition(".")[0] in {"harp", "pydantic", *sys.stdlib_module_names}


def _file_of(implementation: Callable[..., object]) -> Path | None:
    try:
        file = Path(inspect.getfile(implementation))
    except (OSError, TypeError):
        return None
    return file.resolve() if file.is_file() else None


def find(slot: str, name: str, interface: type = object) -> object:
    if name in _in_memory:
        return _in_memory[name]
    if is_held(name):
        raise InputError(
            f"{name.partition(':')[2]} was an object in the Python session that began this run. "
            "Carry on there, or put it in a file and name it as FILE.py:NAME."
        )
    path = SHIPPED[slot].get(name) or (name if ":" in name else names(slot).get(name))
    if path is None:
        hint = f"Write {name}:MyClass." if name.endswith(".py") else "Or give FILE.py:CLASS."
        raise unknown(f"implementation of {slot}", name, names(slot), hint)
    where, _, attribute = path.rpartition(":")
    if where.startswith("harp."):
        # A stored run may name a shipped class by a module that has since moved.
        homes = dict(each.split(":")[::-1] for paths in SHIPPED.values() for each in paths.values())
        where = homes.get(attribute, where)
    try:
        module = _run_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    except HarpError:
        raise
    except (Exception, SystemExit) as error:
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
    source, helpers = file.read_bytes(), imported_by(file)
    read = b"".join(map(Path.read_bytes, helpers))
    # Named by its content, so that an edited file is loaded afresh within one process.
    name = f"{file.stem}_{hashlib.sha256(bytes(file) + source + read).hexdigest()[:8]}"
    if name not in sys.modules:
        if _helpers_read.get(file, read) != read:
            _forget(helpers)
        _helpers_read[file] = read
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


def _forget(files: Collection[Path]) -> None:
    """So that the next import reads them again."""
    for name, module in list(sys.modules.items()):
        if Path(getattr(module, "__dict__", {}).get("__file__") or "").resolve() in files:
            sys.modules.pop(name, None)
            package, _, attribute = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(attribute, None)
    for file in files:  # Python takes a compiled file for fresh if its source changed that second
        Path(cache_from_source(str(file))).unlink(missing_ok=True)
