"""Stops a LangChain model of the user's own making, where HARP has promised what is spent."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from harp.protocols import InputError
from harp.protocols.gateway import CALL_LOG


class _Guard(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, promise: str) -> None:
        self.refusal = InputError(
            f"Your code calls a model of its own, which {promise} cannot hold. Build the agent on "
            "chat_model(turn), and give your model to the run as `model`."
        )
        self.has_refused = False

    def on_chat_model_start(self, serialized: Any, messages: Any, **kwargs: Any) -> None:
        is_the_runs = kwargs.get("invocation_params", {}).get("_type") == "harp"
        is_asked_by_a_mind = CALL_LOG.get(None) is not None
        if not (is_the_runs or is_asked_by_a_mind):
            self.has_refused = True
            raise self.refusal

    def on_llm_start(self, serialized: Any, prompts: Any, **kwargs: Any) -> None:
        self.on_chat_model_start(serialized, prompts, **kwargs)


_guard: ContextVar[_Guard | None] = ContextVar("guard against other models", default=None)
register_configure_hook(_guard, inheritable=True)


@contextmanager
def no_other_models(promise: str) -> Iterator[None]:
    """`promise` is "a budget" or "a dry run". A call is refused before it is sent."""
    guard = _Guard(promise)
    token = _guard.set(guard)
    try:
        yield
    finally:
        _guard.reset(token)
    if guard.has_refused:  # and the user's code caught that
        raise guard.refusal
