"""Settings as users give them: `users` may name a file of ids, and `model` be a LangChain model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harp.agents.minds.chat.names import OBJECT
from harp.agents.minds.chat.objects import is_runnable, name_object
from harp.experiments.config import pairings
from harp.experiments.config import resolve as layers
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.user_lists import read_user_ids
from harp.protocols import InputError
from harp.protocols.keys import names_of_keys


def resolve(overrides: Mapping[str, Any] = {}, config: str | Path | None = None) -> Settings:
    settings = layers.resolve(with_named_models(overrides), config, read_user_ids)
    _refuse_keys(settings)
    if "model" in settings.chat.extra_body:  # the run would be named and priced as another
        raise InputError("chat.extra_body cannot name the model. Give it as --model NAME.")
    _refuse_second_address(settings, overrides)
    return pairings.for_new(settings)


def change(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    changed = layers.change(settings, with_named_models(overrides), read_user_ids)
    if changed.chat.extra_body != settings.chat.extra_body:
        _refuse_keys(changed)
    _refuse_second_address(changed, overrides)
    return pairings.for_change(settings, changed, overrides)


def _refuse_second_address(settings: Settings, overrides: Mapping[str, Any]) -> None:
    models = (settings.model, *settings.chat.models.values())
    if overrides.get("base_url") and all(each.startswith(f"{OBJECT}:") for each in models):
        raise InputError("A LangChain object has its own address. Give base_url to the object.")


def with_named_models(given: Any) -> Any:
    """Settings, with a name in place of each LangChain model."""
    if isinstance(given, Mapping):
        return {key: with_named_models(each) for key, each in given.items()}
    return name_object(given) if is_runnable(given) else given


def _refuse_keys(settings: Settings) -> None:
    if names := names_of_keys(settings.chat.extra_body):
        raise InputError(
            f"chat.extra_body is stored and shown, so it cannot hold a key ({names[0]}). Put the "
            "key in a variable, and name that with chat.key_variable."
        )
