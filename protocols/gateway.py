"""What stands between a chat mind and its provider: the cache, the budget and the limits."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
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
    former_keys: tuple[str, ...] = ()
    """Those that the call may have had in store format 1."""
    operation: str
    model: str
    prompt: str


class Tokens(NamedTuple):
    prompt: int = 0
    completion: int = 0
    """With the thinking."""
    cached: int = 0
    """Of the prompt, those that were read from the provider's own cache."""
    cache_written: int = 0
    thinking: int = 0

    @property
    def total(self) -> int:
        return self.prompt + self.completion


class Cached(NamedTuple):
    """A usable reply that was paid for before."""

    id: int
    text: str
    prompt_tokens: int
    completion_tokens: int
    cost: float | None


class Completion(Frozen):
    """A reply that was paid for, whether or not it was any use."""

    text: str
    fault: str = ""
    """Why it cannot be used; empty if it can."""
    is_last: bool = False
    """Whether asking again would only meet the same fault."""
    remedy: str = ""
    prompt: str = ""
    """What was sent, where that was more than the call's prompt."""
    tokens: Tokens = Tokens()
    presumed: bool = False
    """Whether `tokens` is the most that could be billed, for lack of the server's count."""
    seconds: float = 0.0
    retries: int = 0


Trouble = Literal[
    "broken", "timeout", "limited", "busy", "adapted", "refused", "filtered", "too long"
]
"""`limited` and `busy` call for patience. After `adapted`, the request is changed and sent at once.
The last three would only happen again."""


class NoReply(Exception):
    """A request that failed."""

    def __init__(
        self,
        cause: str,
        kind: Trouble = "broken",
        retry_after: float | None = None,
        *,
        billed: bool = False,
        words: str = "",
        remedy: str = "",
    ) -> None:
        """`billed` is whether it may have been. `words` are a refusal's, in full."""
        super().__init__(cause)
        self.kind, self.retry_after = kind, retry_after
        self.billed, self.words, self.remedy = billed, words, remedy


class Attempt(NamedTuple):
    """One request, not yet sent."""

    most: Tokens
    """What it could be billed."""
    send: Callable[[], Awaitable[Completion]]
    """Raises `NoReply`, or `Stopped`."""


class Line(Protocol):
    """The way to one call's provider."""

    async def prepare(self, repairing: Completion | None) -> Attempt:
        """The next request, given the faulty reply that the last one got, if any."""

    async def probe(self) -> Attempt:
        """The smallest possible request, to tell a bad call from a bad server."""

    def let_others_go(self) -> None:
        """Ends the wait of other calls, if this one was the first to its server."""


class Gateway(ABC):
    @abstractmethod
    async def complete(self, call: Call, line: Line) -> str:
        """The text of a usable reply: from the cache, or paid for and committed as it arrives."""

    @abstractmethod
    async def keyed_limits(self) -> list[int]:
        """The limits on a reply that are part of keys from store format 1."""
