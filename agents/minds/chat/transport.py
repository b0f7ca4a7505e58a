"""What passes between the chat mind and whichever library reaches a model."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple, Protocol

from harp.agents.minds.chat.capabilities import Capabilities
from harp.protocols import ChatMessage, ChatRequest
from harp.protocols.gateway import Tokens

UNSTREAMED = "nostream"
"""LangGraph's tag for a call whose reply is not for the user of the app that made it."""


class Outgoing(NamedTuple):
    messages: Sequence[ChatMessage]
    capabilities: Capabilities
    limit: int
    options: dict[str, Any]
    """Of `temperature`, `seed`, `thinking` and `tool_choice`, those that are wanted."""
    name: str = ""
    schema: dict[str, Any] | None = None
    chat: ChatRequest | None = None
    """An agent's own request, which has tools in place of a schema."""


class Incoming(NamedTuple):
    text: str
    finish: str
    """Why the reply ended, in the provider's words."""
    tokens: Tokens | None
    """`None` where the server gave no count."""
    tool_calls: Sequence[dict[str, Any]] = ()
    """Each with `id`, `name` and `arguments`, as the model wrote them."""
    original: dict[str, Any] | None = None
    """As `ChatMessage.original`."""


class NotSent(ValueError):
    """A library refused a request before it sent anything."""


class Transport(Protocol):
    where: str
    """The server, as messages name it."""
    secrets: tuple[str, ...]
    key_place: str
    """Where its key is from. Empty if it is sent none."""
    thinking_budget: int
    """Tokens that the model's own settings reserve for thinking."""
    capabilities: Capabilities
    """What is tried first."""

    async def wait_for_turn(self) -> None:
        """Obeys a rate limiter of the model's own, before any budget is set aside."""

    async def send(self, request: Outgoing) -> Incoming:
        """Makes one request, and never a second. Errors are the library's own."""

    async def aclose(self) -> None: ...


def counted(*given: object) -> Tokens | None:
    """A server's counts, as whole numbers. Gemini shows its thinking in the total alone."""
    prompt, reply, total, cached, written, thinking = (
        ceil(each) if isinstance(each, int | float) and 0 < each < 1e9 else 0 for each in given
    )
    unlisted = max(0, total - prompt - reply)
    if not (prompt and reply + unlisted):
        return None
    cached = min(cached, prompt)
    written = min(written, prompt - cached)
    return Tokens(prompt, reply + unlisted, cached, written, max(thinking, unlisted))
