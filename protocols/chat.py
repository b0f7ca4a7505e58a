"""A conversation with the run's model, in free text and tool calls."""

import json
from typing import Any, ClassVar, Literal

from pydantic import Field, JsonValue

from harp.protocols.base import Frozen
from harp.protocols.messages import Payload
from harp.protocols.mind import Request


class ToolCall(Frozen):
    """A model's wish to have a tool run."""

    id: str = ""
    name: str
    arguments: dict[str, JsonValue]

    def __str__(self) -> str:
        written = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.arguments.items())
        return f"{self.name}({', '.join(written)})"


class ChatMessage(Frozen):
    role: Literal["system", "user", "assistant", "tool"]
    name: str = ""
    """Of the speaker, where several have one role."""
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    """Of the call that a tool's message answers."""
    original: dict[str, Any] = Field(default_factory=dict, exclude=True)
    """What a provider wants back with its tool calls, such as signed thinking."""

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.text, *map(str, self.tool_calls)]))


class ChatRequest(Request[ChatMessage]):
    """The next message of a conversation. `harp.agents.chat_model` asks these."""

    operation: ClassVar[str] = "chat"

    messages: tuple[ChatMessage, ...]
    tools: tuple[dict[str, JsonValue], ...] = ()
    """In OpenAI's form."""
    tool_choice: str | None = None
    """`auto`, `none`, `required`, or a tool's name."""
    stop: tuple[str, ...] = ()
    own_temperature: float | None = None
    """In place of `chat.temperature.chat`."""
    sample: int = 0
    """How often the turn has asked this before. Above temperature 0, each gets its own reply."""
    reply_tokens: int = 1000
    """What the reply is likely to need, thinking aside. One that is cut off gets more."""


class Thought(Payload):
    """What an agent's model replied: words, tools to call, or both."""

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()


class ToolUsed(Payload):
    """A tool that an agent ran, and what it was told."""

    call: ToolCall
    result: str
