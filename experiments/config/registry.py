"""Finds an implementation by its short name, its file, its import path or an entry point."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from harp.experiments.config.code import is_installed
from harp.experiments.config.own_code import session
from harp.experiments.config.own_code.held import HELD, Held, file_of, hold, is_held
from harp.protocols import HarpError, InputError
from harp.protocols.base import is_shipped
from harp.protocols.errors import unknown

T = TypeVar("T")

_STAGES = "harp.agents.stages."
_BASELINES = "harp.agents.recommenders."
_USERS = "harp.experiments.environments.users."
_OWN = "harp.experiments.runner.own_recommender.stages:"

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
        "bought-before": _BASELINES + "classics:BoughtBefore",
        "fitted": _BASELINES + "model:FittedRetriever",
        "userknn": _BASELINES + "userknn:UserKnnRetriever",
        "function": _OWN + "OwnFunction",
        "scores": _OWN + "ScoresRetriever",
        "off": _STAGES + "transmit.retrieve:RandomItems",
    },
    "transmit.neighbours": {
        "shared-items": "harp.graph.neighbours:SharedItems",
        "friends": "harp.graph.neighbours:Friends",
        "similar-users": "harp.graph.similar_users:SimilarUsers",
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
        "altered": _STAGES + "transmit.altered:AlteredSpeaker",
        "off": _STAGES + "transmit.speak:NoSpeaker",
    },
    "transmit.evidence": {
        "collaborative": _STAGES + "transmit.evidence:CollaborativeEvidence",
        "overlap": _STAGES + "transmit.evidence:AudienceOverlap",
        "off": _STAGES + "transmit.evidence:NoEvidence",
    },
    "understand.ask": {
        "entropy": _STAGES + "understand.ask:EntropyQuestioner",
        "mind": _STAGES + "understand.ask:MindQuestioner",
        "never": _STAGES + "understand.ask:NeverAsks",
        "off": _STAGES + "understand.ask:NeverAsks",
    },
    "understand.gate": {
        "homophily": "harp.graph.gates:HomophilyGate",
        "channel": "harp.graph.gates:ChannelGate",
        "shuffled": "harp.graph.gates:ShuffledGate",
        "semantic": "harp.graph.semantic:SemanticGate",
        "trust": "harp.graph.trust:TrustGate",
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
        "peers": _STAGES + "understand.peers:PeerRanker",
        "scores": _OWN + "ScoresRanker",
        "evidence-and-scores": _OWN + "EvidenceAndScores",
        "popularity": _BASELINES + "classics:PopularityRanker",
        "bought-before": _BASELINES + "classics:BoughtBeforeRanker",
        "fitted": _BASELINES + "model:FittedRanker",
        "userknn": _BASELINES + "userknn:UserKnnRanker",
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
        "shills": "harp.agents.attacks:Shills",
        "poison": "harp.agents.attacks:Poisoner",
        "word-of-mouth": "harp.agents.friends:WordOfMouth",
        "sellers": "harp.agents.sellers:Sellers",
        "pricing": "harp.agents.pricing:PricingSeller",
        "pricing-by-mind": "harp.agents.pricing:ThinkingSeller",
    },
    "loop.user": {
        "fitted": _USERS + "fitted:FittedUser",
        "mind": _USERS + "mind:MindUser",
        "fixed": _USERS + "fixed:FixedUser",
        "recorded": _USERS + "recorded:RecordedUser",
        "truth": _USERS + "truth:TrueUser",
    },
    "environment": {
        "slates": "harp.agents.environments.slates:Slates",
        "browsing": "harp.agents.environments.browsing:Browsing",
        "shop": "harp.agents.environments.shop.rules:Shop",
        "conversation": "harp.agents.environments.conversation:Conversation",
    },
    "mind": {},
    "metrics": {},
}


def names(slot: str) -> dict[str, str]:
    """A slot's short names, with those that packages add in the entry point group `harp.SLOT`."""
    return {point.name: point.value for point in entry_points(group=f"harp.{slot}")} | SHIPPED[slot]


def path_of(slot: str, name: str) -> str:
    """Where a short name leads. Any other name is its own path."""
    return SHIPPED[slot].get(name) or (name if ":" in name else names(slot).get(name, name))


def is_harps(path: str) -> bool:
    where = path.rpartition(":")[0]
    return where.startswith("harp.") and not where.endswith(".py")


def name_of(slot: str, implementation: Callable[..., object]) -> str:
    """A name by which `load` finds a class again."""
    name = f"{implementation.__module__}:{implementation.__qualname__}"
    if short := [short for short, path in SHIPPED[slot].items() if path == name]:
        return short[0]
    return name if name.startswith("harp.") else hold(implementation)


def adopt(code: Mapping[str, Any]) -> None:
    """Makes what another process sent findable by the names that it has there."""
    HELD.update({name: Held(given) for name, given in code.items()})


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


def files_behind(name: str) -> list[Path]:
    """Those that define an outside class or function; none for HARP's own."""
    found = find("metrics", name)
    with session.beside("" if name in HELD else name.rpartition(":")[0]):
        bases = getattr(found, "__mro__", [found])
        kinds = [each for each in bases if not (is_shipped(each) or _is_from_a_library(each))]
        return list(filter(None, map(file_of, kinds)))


def _is_from_a_library(each: Callable[..., object]) -> bool:
    return each.__module__.partition(".")[0] in {"pydantic", *sys.stdlib_module_names}


def find(slot: str, name: str, interface: type = object) -> object:
    if is_held(name) and name not in HELD:
        raise InputError(
            f"{name.partition(':')[2]} was an object in the Python session that began this run. "
            "Carry on there, or put it in a file and name it as FILE.py:NAME."
        )
    path = path_of(slot, name)
    if path in HELD:
        return session.restored(HELD[path])
    if ":" not in path:
        hint = f"Write {name}:MyClass." if name.endswith(".py") else "Or give FILE.py:CLASS."
        raise unknown(f"implementation of {slot}", name, names(slot), hint)
    where, _, attribute = path.rpartition(":")
    try:
        module = _module(where)
    except HarpError:
        raise
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == where]
        place = f"{where}, line {lines[-1]}" if lines else where
        said = f"Cannot load {place}: {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and error.name == where.partition(".")[0]:
            said += ". Install it, or name its folder in PYTHONPATH, as in PYTHONPATH=. harp ..."
        raise InputError(said) from error
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        classes = inspect.getmembers(module, inspect.isclass)
        fitting = [
            n for n, each in classes if issubclass(each, interface) and each is not interface
        ]
        raise unknown(f"class in {where}:", attribute, fitting) from None
    if not where.startswith("harp.") and is_installed(Path(module.__file__ or "")):
        # An installed package is imported once, so it is kept as an object from Python is.
        return session.restored(HELD.setdefault(path, Held(found)))
    return found


def _module(where: str) -> ModuleType:
    if where.startswith("harp."):
        return importlib.import_module(where)
    if where.endswith(".py") and not Path(where).is_file():
        raise unknown("file", where, map(str, Path(where).parent.glob("*.py")))
    return session.load_module(where)
