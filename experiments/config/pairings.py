"""Which keys this user has paired with which hosts.

A store may come from anyone, so what it says of keys counts for nothing. What the user has
allowed is kept with the user's own files, as names and addresses: never a key.
"""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from platformdirs import user_state_path

from harp.agents.minds.chat.names import OBJECT
from harp.agents.minds.chat.routes import Route, origin, routes, url_in_environment
from harp.experiments.config.settings import Settings
from harp.protocols import InputError

_AZURE_KEY = "AZURE_OPENAI_API_KEY"
_PLAIN_WORD = re.compile(r"[A-Za-z][\w -]*")

_TO_LANGSMITH = "turns and calls to LangSmith"
_allowed_here: set[Path] = set()
"""So that a pairing holds for this process even where it cannot be written."""


def for_new(settings: Settings) -> Settings:
    """All of these come from the user: from a command, or a file that was given to one."""
    if settings.chat.langsmith:
        _allow(_TO_LANGSMITH)
    if not settings.uses_chat:
        return settings
    _allow(_addresses(settings))
    if settings.chat.azure_version and not settings.chat.key_variable:
        return _paired(settings, _AZURE_KEY)
    return _paired(settings, settings.chat.key_variable or _variable_by_environment(settings))


def for_change(before: Settings, settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """`before` is from a store, so a key that this user has not paired is not carried over."""
    named = {*overrides, *(f"chat.{key}" for key in overrides.get("chat", ()))}
    settings = _uploading_if_allowed(settings, "chat.langsmith" in named)
    if not settings.uses_chat:
        return settings
    confirms = "chat.key_variable" in named and "base_url" not in named
    if confirms or _is_allowed(_texts_of(before)):
        _allow(_addresses(settings))
    variable = settings.chat.key_variable
    if "chat.key_variable" in named or (variable and _is_allowed(_pairing(settings))):
        return _paired(settings, variable)
    if {"base_url", "chat.azure_version"} <= named and settings.chat.azure_version:
        return _paired(settings, _AZURE_KEY)
    settings = _paired(settings, _variable_by_environment(settings))
    if variable and settings.base_url and not settings.chat.key_variable:
        warnings.warn(
            f"The run names a key in {variable}, which you have not paired with "
            f"{_host(settings)}, so it is not sent. To send it: --set chat.key_variable={variable}",
            stacklevel=1,
        )
    return settings


def check_paired(settings: Settings) -> None:
    for needed in (_pairing(settings), _addresses(settings)):
        if not _is_allowed(needed):
            raise InputError(
                f"The run's settings could send a key where you have not paired it: {needed}. If "
                "you trust them, name the key's variable: --set chat.key_variable=NAME."
            )


def _uploading_if_allowed(settings: Settings, is_asked: bool) -> Settings:
    if settings.chat.langsmith and is_asked:
        _allow(_TO_LANGSMITH)
    if not settings.chat.langsmith or _is_allowed(_TO_LANGSMITH):
        return settings
    warnings.warn(
        "The run sends its turns to LangSmith, which you have not asked for, so that is turned "
        "off. To send them: --set chat.langsmith=true",
        stacklevel=1,
    )
    chat = settings.chat.model_copy(update={"langsmith": False})
    return settings.model_copy(update={"chat": chat})


def _variable_by_environment(settings: Settings) -> str:
    """OPENAI_BASE_URL is paired with OPENAI_API_KEY, as OpenAI's own library has it."""
    provider, variable = "", "OPENAI_API_KEY"
    if settings.chat.azure_version:
        provider, variable = "azure_openai", _AZURE_KEY
    if not settings.base_url or _routes(settings)[0].provider or not os.environ.get(variable):
        return ""
    return variable if origin(url_in_environment(provider)) == origin(settings.base_url) else ""


def _paired(settings: Settings, variable: str) -> Settings:
    chat = settings.chat.model_copy(update={"key_variable": variable})
    settings = settings.model_copy(update={"chat": chat})
    url = urlsplit(settings.url)
    is_new = not _is_allowed(_pairing(settings))
    if is_new and url.scheme == "http" and not _is_local(url.hostname or ""):
        warnings.warn(
            f"The key in {variable} goes to {_host(settings)} unencrypted. Use https if you can.",
            stacklevel=1,
        )
    _allow(_pairing(settings))
    return settings


def _pairing(settings: Settings) -> str:
    variable = settings.chat.key_variable
    return f"{variable} to {_host(settings)}" if variable else ""


def _addresses(settings: Settings) -> str:
    """A LangChain class is made with `chat.extra_body`, whose text could name a host or a proxy."""
    return _texts_of(settings) if any(route.provider for route in _routes(settings)) else ""


def _texts_of(settings: Settings) -> str:
    texts = [text for text in _texts(settings.chat.extra_body) if not _PLAIN_WORD.fullmatch(text)]
    return f"chat.extra_body has {json.dumps(sorted(texts))}" if texts else ""


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _routes(settings: Settings) -> list[Route]:
    return list(routes(settings.model, settings.url, settings.chat).values())


def _host(settings: Settings) -> str:
    named = [route for route in _routes(settings) if route.provider != OBJECT]
    if not named:
        return "the model's own host"
    return origin(named[0].url) if named[0].url else named[0].provider


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _is_allowed(what: str) -> bool:
    if not what or _file(what) in _allowed_here:
        return True
    with suppress(OSError):
        return _file(what).is_file()
    return False


def _allow(what: str) -> None:
    if not _is_allowed(what):
        _allowed_here.add(file := _file(what))
        with suppress(OSError):  # then the next command is told to name the key again
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{what}\n", "utf-8")


def _file(what: str) -> Path:
    name = hashlib.sha256(what.encode()).hexdigest()[:32]
    return user_state_path("harp", appauthor=False) / "pairings" / name
