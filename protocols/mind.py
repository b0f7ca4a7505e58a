"""The narrow interface through which agents think."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from harp.protocols.base import Frozen

ReplyT = TypeVar("ReplyT", bound=BaseModel)


class Request(Frozen, Generic[ReplyT]):
    """A question for a mind: `class Why(Request[Answer])`, with the facts as its fields."""

    operation: ClassVar[str]
    """Names the request in settings and traces, and its template file."""
    template: ClassVar[str | None] = None
    """A Jinja prompt over the request's fields, for a request that has no template file."""
    temperature: ClassVar[float] = 0.0
    max_tokens: ClassVar[int] = 4000
    """Set it for a reply that needs more tokens than its schema suggests, thinking aside."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "operation" not in vars(cls) and cls.__pydantic_generic_metadata__["origin"] is None:
            cls.operation = cls.__name__.removesuffix("Request").lower()

    @classmethod
    @cache
    def reply_type(cls) -> type[ReplyT]:
        for base in cls.__mro__:
            if arguments := getattr(base, "__pydantic_generic_metadata__", {}).get("args"):
                reply: type[ReplyT] = arguments[0]
                return reply
        raise TypeError(f"{cls.__name__} must name its reply, as in Request[MyReply]")

    def unasked(self) -> tuple[str, ...]:
        """Fields of the reply that a model need not write this time. Each has a default."""
        return ()

    def check(self, reply: ReplyT) -> None:
        """Raises `ValueError` if a well-typed reply does not answer this request."""


class Mind(ABC):
    """Answers typed requests, from their content alone.

    HARP cannot see what a mind of your own sends, so it is not cached, counted or held to a
    budget. For that, give a LangChain chat model as `model`.
    """

    @abstractmethod
    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        """The reply. Raises `MindFailure` if there is none, and `Stopped` to halt the run."""

    async def aclose(self) -> None:  # noqa: B027
        """Releases connections, when the run ends."""
