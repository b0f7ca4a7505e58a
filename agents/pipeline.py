"""The stages that fill a method's slots, and the guard that names the one at fault."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

from harp.agents.masking import masked
from harp.agents.stages.transmit.speak import PlainSpeaker
from harp.protocols import (
    Agent,
    Critic,
    Describer,
    FacetFinder,
    Fitter,
    Gate,
    HarpError,
    ItemBuilder,
    Learner,
    MindFailure,
    NeighbourFinder,
    Ranker,
    Reflector,
    Rememberer,
    Retriever,
    Speaker,
    Stage,
    StageError,
    UserBuilder,
    Witness,
)
from harp.protocols.base import shorten
from harp.protocols.errors import out_of_memory
from harp.protocols.stages import SLOTS

T = TypeVar("T")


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
    def speaks_plainly(self) -> bool:
        """Whether every item says the same to everyone, and for itself."""
        speaker, agents = type(self.speak), self.agents.values()
        is_plain = speaker.pitch is PlainSpeaker.pitch and speaker.offer is Speaker.offer
        return is_plain and not any(agent.speaks_for for agent in agents)

    @cached_property
    def is_all_shipped(self) -> bool:
        return all(map(is_shipped, self.stages().values()))

    @cached_property
    def learners(self) -> dict[str, Learner]:
        return {slot: each for slot, each in self.stages().items() if isinstance(each, Learner)}


class Nonsense(Exception):
    """A stage returned, or did, what its slot does not allow."""

    def __init__(self, what: str, verb: str = "returned") -> None:
        super().__init__(f"{verb} {what}")


class blame:  # noqa: N801
    """Turns whatever a stage raises into an error that names the stage, the case and the line."""

    __slots__ = ("_case", "_slot", "_stage")

    def __init__(self, slot: str, stage: object, case: object) -> None:
        self._slot, self._stage, self._case = slot, stage, case

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not isinstance(error, Exception | SystemExit) or isinstance(error, HarpError):
            return
        if isinstance(error := _first_of(error), HarpError):
            raise error
        if no_fault := out_of_memory(error) or as_failure(error):
            raise no_fault from error
        who = f"{self._slot} ({getattr(self._stage, '__name__', type(self._stage).__name__)})"
        if isinstance(error, Nonsense):
            raise StageError(f"{who} {error}, for {self._case}.") from error
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise StageError(
            f"{who} raised {type(error).__name__}: {masked(str(error))}, for {self._case} "
            f"({frame.filename}, line {frame.lineno})."
        ) from error


def as_failure(error: BaseException) -> MindFailure | None:
    """If an error fails one case, and is no reason to end the run."""
    from langgraph.errors import GraphRecursionError

    error = _first_of(error)
    if _is_from_a_parser(error):
        cause = shorten(masked(" ".join(str(error).split())), 200)
        return MindFailure(f"The model's reply did not fit the form that the agent wants: {cause}")
    if isinstance(error, GraphRecursionError):
        return MindFailure("The agent did not stop within the recursion_limit of its graph.")
    return error if isinstance(error, MindFailure) else None


def _first_of(error: BaseException) -> BaseException:
    """An `asyncio.TaskGroup` wraps what its tasks raise."""
    return _first_of(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def _is_from_a_parser(error: BaseException) -> bool:
    """LangChain's raise their own error, or pass on pydantic's. Both are `ValueError`s."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    is_within = any(each.startswith("langchain_core.output_parsers") for each in modules)
    return is_within and isinstance(error, ValueError)


def expect(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise Nonsense(f"{value!r:.60} instead of a {kind.__name__}")
    return value


def expect_or_none(value: object, kind: type[T]) -> T | None:
    return None if value is None else expect(value, kind)


def is_shipped(stage: object) -> bool:
    """HARP's own stages change nothing that they are handed, and return what their slot asks."""
    return type(stage).__module__.startswith("harp.")
