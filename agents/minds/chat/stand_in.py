"""A reply to any question, for when no model may be asked: in an estimate, or a contract test."""

import json
from contextlib import suppress
from typing import Any

from harp.agents.minds.chat.question import Question
from harp.agents.minds.embedded import EmbeddedMind
from harp.protocols import InputError, ReplyT

FILLER = "a sentence of about the length that a model writes"


async def stand_in(question: Question[ReplyT]) -> ReplyT | None:
    """The embedded mind's reply, or else one made up from the schema, if that fits."""
    with suppress(InputError):
        return await EmbeddedMind().ask(question.request)
    with suppress(ValueError):
        return question.read(json.dumps(_example(question.form.schema)))
    return None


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
