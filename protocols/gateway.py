"""What stands between a chat mind and its provider: the cache, the budget and the limits."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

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


class Completion(Frozen):
    """A reply that was paid for, whether or not it was any use."""

    text: str
    fault: str = ""
    """Why it cannot be used; empty if it can."""
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Transient(Exception):
    """A request failed in a way that another try may not."""

    def __init__(self, cause: str, *, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


Send = Callable[[Completion | None], Awaitable[Completion]]
"""Makes one request. It is given the faulty reply to repair, if the last try gave one."""


class Gateway(ABC):
    @abstractmethod
    async def complete(self, call: Call, send: Send) -> str:
        """The text of a good reply: from the cache, or by `send`, committed as it arrives."""
