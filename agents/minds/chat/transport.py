"""What passes between the chat mind and whichever library reaches a model."""

from math import ceil
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import BaseMessage

from harp.agents.minds.chat.capabilities import Capabilities
from harp.protocols.gateway import Tokens


class Outgoing(NamedTuple):
    messages: list[BaseMessage]
    capabilities: Capabilities
    limit: int
    options: dict[str, Any]
    """Of `temperature`, `seed` and `thinking`, those that are wanted."""
    name: str = ""
    schema: dict[str, Any] | None = None


class Incoming(NamedTuple):
    text: str
    finish: str
    """Why the reply ended, in the provider's words."""
    tokens: Tokens | None
    """`None` where the server gave no count."""


class Transport(Protocol):
    where: str
    """The server, as messages name it."""
    secrets: tuple[str, ...]
    key_place: str
    thinking_budget: int
    """Tokens that the model's own settings reserve for thinking."""
    capabilities: Capabilities
    """What is tried first."""

    async def send(self, request: Outgoing) -> Incoming:
        """Makes one request, and never a second. Errors are the library's own."""

    async def aclose(self) -> None: ...


def texts(messages: list[BaseMessage]) -> list[str]:
    """HARP's messages hold plain text, which `.text` would copy."""
    return [str(message.content) for message in messages]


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
