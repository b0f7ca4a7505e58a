"""The shipped implementations of each slot, to use as they are or to subclass."""

from harp.agents.stages.build.item import RuleProfile
from harp.agents.stages.build.item_by_mind import ModelProfile
from harp.agents.stages.build.user import BandedProfile, FlatProfile
from harp.agents.stages.sync.reflect import (
    CoverageCritic,
    DriftCritic,
    Reflection,
    ReflectionOnMiss,
)
from harp.agents.stages.sync.remember import NoteMemory, RewrittenMemory
from harp.agents.stages.transmit.describe import (
    MemoryDescription,
    RawHistory,
    StructuredDescription,
)
from harp.agents.stages.transmit.speak import BoastfulSpeaker, PlainSpeaker, TailoredSpeaker
from harp.agents.stages.understand.ask import EntropyQuestioner, MindQuestioner
from harp.agents.stages.understand.facets import CountedFacets, MindFacets
from harp.agents.stages.understand.interview import Interviewer
from harp.agents.stages.understand.peers import PeerRanker
from harp.agents.stages.understand.rank import HomophilyRanker, MindRanker
from harp.agents.stages.understand.scored import by_score

__all__ = [
    "BandedProfile",
    "BoastfulSpeaker",
    "CountedFacets",
    "CoverageCritic",
    "DriftCritic",
    "EntropyQuestioner",
    "FlatProfile",
    "HomophilyRanker",
    "Interviewer",
    "MemoryDescription",
    "MindFacets",
    "MindQuestioner",
    "MindRanker",
    "ModelProfile",
    "NoteMemory",
    "PeerRanker",
    "PlainSpeaker",
    "RawHistory",
    "Reflection",
    "ReflectionOnMiss",
    "RewrittenMemory",
    "RuleProfile",
    "StructuredDescription",
    "TailoredSpeaker",
    "by_score",
]
