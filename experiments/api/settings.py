"""Settings as users give them: `users` may name a file of ids, and `model` be a LangChain model."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harp.agents.minds.chat.names import is_chat_model, name_object
from harp.experiments.config import resolve as layers
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.user_lists import read_user_ids
from harp.protocols import InputError

_NAME_OF_A_KEY = re.compile(
    r"(api|access|secret|private|subscription).?key|secret|password|authorization|credentials"
    r"|^(key|token)$|(auth|access|api|session|bearer|ad|hf).?token$",
    re.IGNORECASE,
)
_KEY = re.compile(r"sk-[\w-]{6,}|Bearer \S|AIza[\w-]{20,}")


def resolve(overrides: Mapping[str, Any] = {}, config: str | Path | None = None) -> Settings:
    settings = layers.resolve(with_named_models(overrides), config, read_user_ids)
    _refuse_keys(settings)
    return settings


def change(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    changed = layers.change(settings, with_named_models(overrides), read_user_ids)
    if changed.chat.extra_body != settings.chat.extra_body:
        _refuse_keys(changed)
    return changed


def with_named_models(given: Any) -> Any:
    """Settings, with a name in place of each LangChain model."""
    if isinstance(given, Mapping):
        return {key: with_named_models(each) for key, each in given.items()}
    return name_object(given) if is_chat_model(given) else given


def _refuse_keys(settings: Settings) -> None:
    for name, text in _texts("", settings.chat.extra_body):
        if _NAME_OF_A_KEY.search(name) or _KEY.match(text):
            raise InputError(
                f"chat.extra_body is stored and shown, so it cannot hold a key ({name}). Put the "
                "key in OPENAI_API_KEY, or in another variable that chat.key_variable names."
            )


def _texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _texts(inner, each)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(name, each)
    elif isinstance(value, str):
        yield name, value
