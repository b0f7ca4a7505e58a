"""A hash of all that can change a LangChain model's replies."""

import hashlib
import inspect
import json
import re
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import cloudpickle
from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel, SecretStr

from harp.agents.minds.chat.hosts import client_url, host_of_object

CHANGES_NO_REPLY = re.compile(
    # Who pays, and how a request gets there. The host's address is in the hash.
    r"(.*_)?(api_key|secret_access_key|access_key_id|password|token|token_provider)|credentials.*"
    r"|(.*_)?(client|proxy|timeout)|http_socket_options|max_retries|rate_limiter"
    # What HARP sets itself.
    r"|max_(output_|completion_|new_)?tokens|num_predict|cache|(disable_)?stream(ing|_usage)"
    # What is said of the model, and who listens.
    r"|profile|supports_tool_choice_values|metadata|tags|callbacks|verbose"
)
"""The fields that are left out. Any other is in the hash."""

_SECRET_HEADER = re.compile(r"authorization|api.?key|subscription.?key|-token$", re.IGNORECASE)
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DEEPEST = 12

# Release 0.1.0 hashed only some fields. A model that they describe in full keeps its name.
_ONCE_LEFT_OUT = re.compile(
    r"key|secret|password|token$|credential|header|timeout|retries|stream|proxy|verbose|version$"
    r"|^max_\w*tokens$|num_predict"
)
_ONCE_ADDED = ("top_k", "seed", "num_ctx", "reasoning", "thinking", "thinking_budget", "extra_body")


def fingerprint(model: BaseChatModel, arguments: Mapping[str, Any]) -> str:
    """`arguments` are those that are bound to the model."""
    outline = _outline(model)
    rest = {
        name: each
        for name, each in _parts(model, 0).items()
        if not _is_in(outline, name, each, model)
    }
    if arguments:
        rest["bound"] = _described(arguments, 0)
    text = json.dumps([type(model).__name__, outline], sort_keys=True, default=_type_name)
    if not rest:
        return hashlib.sha256(text.encode()).hexdigest()[:8]
    return hashlib.sha256((text + json.dumps(rest, sort_keys=True)).encode()).hexdigest()[:12]


def _outline(model: BaseChatModel) -> dict[str, Any]:
    """The model's simple fields, and what it says identifies it."""
    simple = {
        name: each
        for name, each in model
        if isinstance(each, str | float | bool) or name in _ONCE_ADDED
    }
    return {
        name: each
        for name, each in (simple | model.asdict()).items()
        if each is not None and name != "_type" and not _ONCE_LEFT_OUT.search(name)
    }


def _is_in(outline: dict[str, Any], name: str, described: Any, model: BaseChatModel) -> bool:
    if name == "model_kwargs":  # these are spread among the rest
        return all(outline.get(key) == each for key, each in described.items())
    if name == "host":
        return described.rstrip("/") in (str(each).rstrip("/") for each in outline.values())
    field = type(model).model_fields.get(name)
    return described in (outline.get(name), outline.get(field.alias or "") if field else None)


def _parts(model: BaseModel, depth: int) -> dict[str, Any]:
    """What is not as it is by default, so that a library's new field changes no hash."""
    fields, kind = type(model).model_fields, type(model)
    parts: dict[str, Any] = {}
    for name, each in model:
        # In a class of the user's own, a `client` may be the model itself.
        is_own_client = name.endswith("client") and not _is_library(kind)
        if CHANGES_NO_REPLY.fullmatch(name) and not is_own_client:
            continue
        is_default = name in fields and _is_default(each, fields[name].default)
        # HARP chooses a temperature and a seed, unless the model was made with them.
        is_chosen = name in ("temperature", "seed") and name in model.model_fields_set
        if each is not None and (is_chosen or not is_default):
            parts[name] = _described(each, depth + 1)
    if isinstance(model, BaseChatModel) and (host := host_of_object(model)).is_chosen:
        parts["host"] = host.url
    if not _is_library(kind):
        private = {name: getattr(model, name, None) for name in kind.__private_attributes__}
        parts |= {"private": _described(private, depth + 1), "code": list(_code_of(kind))}
    return {name: each for name, each in parts.items() if each is not None}


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(value, dict | list | tuple) and not value:
        return not default or not isinstance(default, dict | list | tuple)
    return isinstance(value, str | int | float) and value == default


def _described(value: Any, depth: int) -> Any:
    """As JSON, with no secret."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, SecretStr) or depth > _DEEPEST:
        return None
    if isinstance(value, Mapping):
        shown = {str(k): each for k, each in value.items() if not _SECRET_HEADER.search(str(k))}
        return {name: _described(each, depth + 1) for name, each in shown.items()}
    if isinstance(value, list | tuple):
        return [_described(each, depth + 1) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(_described(each, depth + 1)) for each in value)
    if isinstance(value, BaseModel):
        return [_type_name(value), _parts(value, depth)]
    if url := client_url(value):
        return [_type_name(value), url]
    with suppress(Exception):  # what holds a lock or a connection cannot be pickled
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    return [_type_name(value), _described(getattr(value, "__dict__", None), depth + 3)]


def _code_of(kind: type) -> Iterator[Any]:
    """The methods of a class of the user's own, with the plain values that they close over."""
    for each in kind.__mro__:
        for method in () if _is_library(each) else vars(each).values():
            if inspect.isfunction(method) and not _is_library(method):
                with suppress(OSError):  # typed at a prompt
                    yield inspect.getsource(method)
                closed = inspect.getclosurevars(method).nonlocals.values()
                yield [value for value in closed if isinstance(value, str | int | float)]


def _is_library(code: Any) -> bool:
    file = getattr(inspect.getmodule(code), "__file__", None) or ""
    return file.startswith(_INSTALLED) or code.__module__.startswith(("langchain_", "builtins"))


def _type_name(value: object) -> str:
    return type(value).__name__
