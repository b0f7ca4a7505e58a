"""An agent's own request, whose reply is free text or tool calls. It is stored as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, cast

from pydantic_core import to_jsonable_python

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.repairs import CUT_OFF, sent_back
from harp.agents.minds.chat.transport import Incoming, Outgoing
from harp.protocols import ChatMessage, ChatRequest, ReplyT
from harp.protocols.gateway import Call, Completion


@dataclass
class ChatQuestion(Generic[ReplyT]):
    request: ChatRequest
    options: Mapping[str, Any]
    """The temperature, the seed and the effort of thinking."""
    call: Call

    @property
    def reply_tokens(self) -> int:
        return self.request.reply_tokens

    @property
    def unseen_size(self) -> int:
        """The bytes that are billed as prompt, and are in no message's text."""
        originals = [message.original for message in self.request.messages]
        return len(json.dumps([self.request.tools, originals]))

    def outgoing(
        self, capabilities: Capabilities, text_limit: int | None, repairing: Completion | None
    ) -> Outgoing:
        """The request, but for its limit."""
        request, options = self.request, dict(self.options)
        messages = list(request.messages)
        if repairing and repairing.fault != CUT_OFF:
            messages += sent_back(repairing, "Try again.")
        if request.tools and request.tool_choice:
            options["tool_choice"] = request.tool_choice
        if request.stop:
            options["stop"] = request.stop
        return Outgoing(messages, capabilities, 0, options, chat=request)

    def read(self, text: str) -> ReplyT:
        """Raises `ValueError`, worded for the model to act on."""
        if not text:
            raise ValueError("it holds no message")
        said = json.loads(text)
        for call in said["tool_calls"]:
            if not isinstance(call["arguments"], dict):
                raise ValueError(f"the arguments of {call['name']} are not a JSON object")
        return cast(ReplyT, ChatMessage(role="assistant", **said))


def transcript(request: ChatRequest) -> str:
    """The conversation as the trace shows it."""
    parts = [f"{message.role.capitalize()}: {message}" for message in request.messages]
    tools = [json.dumps(tool["function"], ensure_ascii=False) for tool in request.tools]
    if tools:
        parts.append("\n".join(["Tools:", *tools]))
    return "\n\n".join(parts)


def stored_reply(reply: Incoming, request: ChatRequest) -> str:
    if not (reply.text or reply.tool_calls or reply.finish):
        return ""
    calls = []
    original = json.dumps(to_jsonable_python(reply.original, bytes_mode="base64", fallback=str))
    for number, call in enumerate(reply.tool_calls):
        # Servers draw these at random, and later prompts hold them. Mistral wants nine characters.
        id = f"call{len(request.messages):03}{number:02}"
        if call["id"]:
            original = original.replace(json.dumps(call["id"]), json.dumps(id))
        calls.append({"id": id, "name": str(call["name"]), "arguments": call["arguments"]})
    said = {"text": reply.text, "tool_calls": calls}
    if reply.original:
        said["original"] = json.loads(original)
    return json.dumps(said, ensure_ascii=False)
