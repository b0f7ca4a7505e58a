"""A reply to any question, for when no model may be asked: in an estimate, or a contract test."""

import json
from contextlib import suppress
from typing import Any

from harp.agents.minds.chat.conversation import ChatQuestion
from harp.agents.minds.chat.question import Question
from harp.agents.minds.embedded import EmbeddedMind
from harp.protocols import ChatRequest, InputError, ReplyT

FILLER = "a sentence of about the length that a model writes"


async def stand_in(question: Question[ReplyT]) -> ReplyT | None:
    """The embedded mind's reply, or else one made up from the schema, if that fits."""
    if isinstance(question, ChatQuestion):
        return question.read(json.dumps(_next_step(question.request)))
    with suppress(InputError):
        return await EmbeddedMind().ask(question.request)
    with suppress(ValueError):
        return question.read(json.dumps(_example(question.form.schema)))
    return None


def _next_step(request: ChatRequest) -> dict[str, Any]:
    """Calls each tool once, and then answers."""
    tools: list[Any] = [tool["function"] for tool in request.tools]
    tools = [tool for tool in tools if tool["name"] == request.tool_choice] or tools
    called = {call.name for message in request.messages for call in message.tool_calls}
    left = [tool for tool in tools if tool["name"] not in called]
    if not left or request.tool_choice == "none":
        return {"text": FILLER, "tool_calls": []}
    id, arguments = f"call{len(request.messages)}", _example(left[0]["parameters"])
    return {"tool_calls": [{"id": id, "name": left[0]["name"], "arguments": arguments}]}


def _example(schema: dict[str, Any]) -> Any:
    if options := schema.get("enum"):
        return options[0]
    if options := schema.get("anyOf"):
        return _example(options[0])
    if "properties" in schema:
        return {name: _example(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        return [_example(schema["items"])] * max(
            schema.get("minItems", 0), min(3, schema.get("maxItems", 3))
        )
    return {"string": FILLER, "boolean": True}.get(schema.get("type", ""), schema.get("minimum", 1))
