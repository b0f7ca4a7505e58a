"""The shipped implementations of each slot, to use as they are or to subclass."""

from harp.agents.stages.build_item import RuleProfile
from harp.agents.stages.build_user import BandedProfile, FlatProfile
from harp.agents.stages.describe import MemoryDescription, RawHistory, StructuredDescription
from harp.agents.stages.facets import CountedFacets, MindFacets
from harp.agents.stages.portray import ModelProfile
from harp.agents.stages.rank import HomophilyRanker, MindRanker
from harp.agents.stages.reflect import CoverageCritic, DriftCritic, Reflection, ReflectionOnMiss
from harp.agents.stages.remember import NoteMemory, RewrittenMemory

__all__ = [
    "BandedProfile",
    "CountedFacets",
    "CoverageCritic",
    "DriftCritic",
    "FlatProfile",
    "HomophilyRanker",
    "MemoryDescription",
    "MindFacets",
    "MindRanker",
    "ModelProfile",
    "NoteMemory",
    "RawHistory",
    "Reflection",
    "ReflectionOnMiss",
    "RewrittenMemory",
    "RuleProfile",
    "StructuredDescription",
]
