"""Turns a stage's fault into an error that names the stage, the case and the line."""

import traceback
from typing import TypeVar

from harp.agents.masking import masked
from harp.protocols import HarpError, MindFailure, StageError
from harp.protocols.base import shorten
from harp.protocols.errors import out_of_memory

T = TypeVar("T")


class InvalidOutput(Exception):
    """A stage returned, or did, what its slot does not allow."""

    def __init__(self, what: str, verb: str = "returned") -> None:
        super().__init__(f"{verb} {what}")


class stage_errors:  # noqa: N801
    """Names the stage in whatever its block raises. A class, since a generator is slower."""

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
        if isinstance(error, InvalidOutput):
            raise StageError(f"{who} {error}, for {self._case}.") from error
        if isinstance(error, TypeError) and _is_awaited_by_harp(error):
            raise StageError(f"{who} has a `def` that must be written as `async def`.") from error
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


def _is_awaited_by_harp(error: TypeError) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return "await" in str(error) and frame.f_globals.get("__name__", "").startswith("harp.")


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
        raise InvalidOutput(f"{value!r:.60} instead of a {kind.__name__}")
    return value


def expect_or_none(value: object, kind: type[T]) -> T | None:
    return None if value is None else expect(value, kind)
