"""LangChain models that are given as objects. Settings hold a name that stands for one."""

import sys
from typing import Any, NamedTuple

from harp.agents.minds.chat.names import OBJECT
from harp.agents.minds.chat.settings import LIMIT_FIELDS
from harp.protocols import InputError


class Given(NamedTuple):
    model: Any
    """A `BaseChatModel`."""
    arguments: dict[str, Any]
    """What `.bind(...)` adds to each call."""
    config: Any
    """What `.with_config(...)` adds."""


_given: dict[str, Given] = {}
_first_names: dict[tuple[int, str], str] = {}
"""For an object that changed itself as it answered, by its id and the name that it has now."""


def is_runnable(value: object) -> bool:
    module = sys.modules.get("langchain_core.runnables.base")
    return module is not None and isinstance(value, module.Runnable)


def name_object(runnable: Any) -> str:
    """A name for settings and the cache, which is the same for an equal model in any process."""
    given = _unwrapped(runnable)
    name = _name_of(given)
    name = _first_names.get((id(given.model), name), name)
    _given[name] = given
    return f"{OBJECT}:{name}"


def is_at_hand(name: str) -> bool:
    return name in _given


def object_named(name: str) -> Given:
    if name not in _given:
        raise InputError(
            f"The model {name} was given as a Python object, which is not stored. "
            "Give it again, from Python: resume(RUN, model=...)."
        )
    return _given[name]


def keep_name(name: str) -> None:
    """Once a model has answered. A count of its calls, say, does not make it another model."""
    given = _given[name]
    _first_names[id(given.model), _name_of(given)] = name


def _name_of(given: Given) -> str:
    from harp.agents.minds.chat.fingerprint import fingerprint

    fields = vars(given.model)
    names = (fields.get(each) for each in ("model", "model_name", "model_id"))
    called = next((each for each in names if each and isinstance(each, str)), "")
    return f"{called or type(given.model).__name__}#{fingerprint(given.model, given.arguments)}"


def _unwrapped(runnable: Any) -> Given:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableBinding

    arguments: dict[str, Any] = {}
    config: dict[str, Any] = {}
    while isinstance(runnable, RunnableBinding):
        arguments = {**runnable.kwargs, **arguments}
        config = {**runnable.config, **config}
        runnable = runnable.bound
    if not isinstance(runnable, BaseChatModel):
        raise InputError(
            f"model must be a LangChain chat model, and is a {type(runnable).__name__}. Give the "
            "model that it wraps: HARP retries each call itself, so as to count what is billed."
        )
    if shaping := sorted(arguments.keys() & {"tools", "tool_choice", "response_format"}):
        raise InputError(
            f"model has `{shaping[0]}` bound to it, and HARP shapes each reply itself. Give the "
            "plain model. An agent of your own binds its tools to harp.agents.chat_model(turn)."
        )
    # HARP sets the limit on a reply, since it sets budget aside for it.
    arguments = {name: each for name, each in arguments.items() if name not in LIMIT_FIELDS}
    return Given(runnable, arguments, config)
