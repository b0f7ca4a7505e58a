"""HARP's chat messages as LangChain's, and back."""

from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from harp.agents.masking import masked
from harp.protocols import ChatMessage, InputError, ToolCall

_ORIGINAL = "original"


def to_langchain(message: ChatMessage) -> BaseMessage:
    name = message.name or None
    if message.role == "system":
        return SystemMessage(message.text, name=name)
    if message.role == "user":
        return HumanMessage(message.text, name=name)
    if message.role == "tool":
        return ToolMessage(message.text, tool_call_id=message.tool_call_id)
    calls = [
        {"id": call.id, "name": call.name, "args": call.arguments} for call in message.tool_calls
    ]
    about = {_ORIGINAL: message.original} if message.original else {}
    return AIMessage(message.text, name=name, tool_calls=calls, response_metadata=about)


def from_langchain(message: BaseMessage) -> ChatMessage:
    text, name = str(message.text), message.name or ""
    if isinstance(message, AIMessage):
        calls = tuple(
            ToolCall(id=call["id"] or "", name=call["name"], arguments=call["args"])
            for call in message.tool_calls
        )
        original: dict[str, Any] = message.response_metadata.get(_ORIGINAL, {})
        return ChatMessage(
            role="assistant", name=name, text=text, tool_calls=calls, original=original
        )
    if others := [block["type"] for block in message.content_blocks if block["type"] != "text"]:
        raise InputError(f"The run's model takes text alone, and was given: {others[0]}.")
    if isinstance(message, ToolMessage):
        return ChatMessage(role="tool", text=masked(text), tool_call_id=message.tool_call_id)
    is_system = isinstance(message, SystemMessage) or getattr(message, "role", "") == "system"
    return ChatMessage(role="system" if is_system else "user", name=name, text=text)
