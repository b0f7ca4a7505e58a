"""The shipped implementations of each slot, to use as they are or to subclass."""

from harp.agents.stages.build_item import RuleProfile
from harp.agents.stages.build_user import BandedProfile
from harp.agents.stages.describe import StructuredDescription
from harp.agents.stages.facets import MindFacets
from harp.agents.stages.rank import MindRanker
from harp.agents.stages.reflect import CoverageCritic, Reflection
from harp.agents.stages.remember import NoteMemory

__all__ = [
    "BandedProfile",
    "CoverageCritic",
    "MindFacets",
    "MindRanker",
    "NoteMemory",
    "Reflection",
    "RuleProfile",
    "StructuredDescription",
]
