"""What a model's name means. Nothing heavy is imported for a name with no colon."""

import hashlib
import json
import re
import sys
from typing import Any, NamedTuple

from harp.protocols import InputError
from harp.protocols.errors import unknown

OBJECT = "python"
"""Stands for the provider in the name of a LangChain model that was given as an object."""

_OLLAMA_TAG = re.compile(r"latest$|[\d.x]+[bm]\b", re.IGNORECASE)
_CHANGES_NO_REPLY = re.compile(
    r"key|secret|password|token$|credential|header|timeout|retries|stream|proxy|verbose|version$"
    r"|^max_\w*tokens$|num_predict"
)
_SAMPLING = ("top_k", "seed", "num_ctx", "reasoning", "thinking", "thinking_budget", "extra_body")
_objects: dict[str, Any] = {}


class ModelName(NamedTuple):
    provider: str
    """As LangChain calls it. Empty for a server that speaks OpenAI's protocol."""
    name: str


def parse_model(model: str, has_url: bool) -> ModelName:
    """A colon is the name's own, as in `qwen3:8b`, unless a provider comes before it."""
    provider, _, name = model.partition(":")
    if not name or provider == "ft" or (has_url and _OLLAMA_TAG.match(name)):
        return ModelName("", model)
    if provider in (OBJECT, "openai"):
        return ModelName(provider.removeprefix("openai"), name)
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    if provider in _BUILTIN_PROVIDERS:
        return ModelName(provider, name)
    if has_url:
        return ModelName("", model)
    remedy = "For a name with a colon of its own, give --base-url."
    raise unknown("provider", provider, _BUILTIN_PROVIDERS, remedy)


def is_chat_model(value: object) -> bool:
    module = sys.modules.get("langchain_core.language_models.chat_models")
    return module is not None and isinstance(value, module.BaseChatModel)


def name_object(model: Any) -> str:
    """A name for settings and the cache, which is the same for an equal model in any process."""
    # A model's other numbers and lists may be state, such as a count of its calls.
    fields = {
        name: value
        for name, value in model
        if isinstance(value, str | float | bool) or name in _SAMPLING
    }
    deciding = {
        name: value
        for name, value in {**fields, **model._identifying_params}.items()
        if value is not None and not _CHANGES_NO_REPLY.search(name)
    }
    text = json.dumps([type(model).__name__, deciding], sort_keys=True, default=_type_name)
    called = next(filter(None, map(fields.get, ("model", "model_name", "model_id"))), None)
    name = f"{called or type(model).__name__}#{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    _objects[name] = model
    return f"{OBJECT}:{name}"


def object_named(name: str) -> Any:
    if name not in _objects:
        raise InputError(
            f"The model {name} was given as a Python object, which is not stored. "
            "Give it again, from Python: resume(RUN, model=...)."
        )
    return _objects[name]


def _type_name(value: object) -> str:
    return type(value).__name__
