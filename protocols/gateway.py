"""What stands between a chat mind and its provider: the cache, the budget and the limits."""

from abc import ABC, abstractmethod
from contextvars import ContextVar
from typing import Literal, NamedTuple, Protocol

from harp.protocols.base import Frozen
from harp.protocols.messages import CallRef

CALL_LOG: ContextVar[list[CallRef]] = ContextVar("CALL_LOG")
"""Set by a turn while it asks. A gateway adds each call that served the request."""


class Call(Frozen):
    """A question to a model."""

    key: str
    """A hash of all that decides the reply: model, prompt, schema, sampling and replicate."""
    operation: str
    model: str
    prompt: str
    max_tokens: int


class Cached(NamedTuple):
    """A usable reply that was paid for before."""

    id: int
    text: str
    prompt_tokens: int
    completion_tokens: int


class Completion(Frozen):
    """A reply that was paid for, whether or not it was any use."""

    text: str
    fault: str = ""
    """Why it cannot be used; empty if it can."""
    prompt: str = ""
    """What was sent, where that was more than the call's prompt."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    retries: int = 0


class NoReply(Exception):
    """A request that failed. `busy` calls for patience, and `refused` would only fail again."""

    def __init__(
        self,
        cause: str,
        kind: Literal["broken", "timeout", "busy", "refused"] = "broken",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.retry_after = retry_after


class Line(Protocol):
    """The way to one call's provider. Both methods raise `NoReply`, or `Stopped`."""

    async def send(self, repairing: Completion | None) -> Completion:
        """Makes one request, given the faulty reply that the last one got, if any."""

    async def probe(self) -> None:
        """Makes the smallest possible request, to tell a bad call from a bad server."""


class Gateway(ABC):
    @abstractmethod
    async def complete(self, call: Call, line: Line) -> str:
        """The text of a usable reply: from the cache, or paid for and committed as it arrives."""
