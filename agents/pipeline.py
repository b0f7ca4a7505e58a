"""The stages that fill a method's slots."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from harp.protocols import (
    Agent,
    Critic,
    Describer,
    FacetFinder,
    Fitter,
    Gate,
    ItemBuilder,
    Learner,
    NeighbourFinder,
    Questioner,
    Ranker,
    Reflector,
    Rememberer,
    Retriever,
    Speaker,
    Stage,
    UserBuilder,
    Witness,
)
from harp.protocols.stages import SLOTS


@dataclass(frozen=True)
class Pipeline:
    """One stage for each slot, named as the slot is after its dot."""

    item: ItemBuilder
    user: UserBuilder
    retrieve: Retriever
    neighbours: NeighbourFinder
    describe: Describer
    speak: Speaker
    evidence: Witness
    ask: Questioner
    gate: Gate
    facets: FacetFinder
    rank: Ranker
    remember: Rememberer
    reflect: Reflector
    critic: Critic
    fit: Fitter
    agents: Mapping[str, Agent]
    """By kind."""

    def stages(self) -> dict[str, Stage]:
        """By the name of the setting, such as `understand.gate` or `agents.item`."""
        filled = {slot: getattr(self, slot.partition(".")[2]) for slot in SLOTS}
        return filled | {f"agents.{kind}": agent for kind, agent in self.agents.items()}

    def with_stage(self, slot: str, stage: Any) -> Self:
        group, _, name = slot.partition(".")
        changed: Any = (
            {"agents": {**self.agents, name: stage}} if group == "agents" else {name: stage}
        )
        return replace(self, **changed)

    @cached_property
    def representatives(self) -> list[tuple[str, str]]:
        """The kinds of agent that speak for items, each with its kind of link."""
        return [(kind, agent.speaks_for) for kind, agent in self.agents.items() if agent.speaks_for]

    @cached_property
    def learners(self) -> dict[str, Learner]:
        return {slot: each for slot, each in self.stages().items() if isinstance(each, Learner)}
