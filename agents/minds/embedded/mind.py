"""Sends each request to the function that answers it."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

from harp.agents.minds.embedded import dialogue
from harp.agents.minds.embedded.facets import find_facets
from harp.agents.minds.embedded.memory import remember, summarise
from harp.agents.minds.embedded.rank import rank
from harp.agents.minds.embedded.reflect import reflect
from harp.protocols import (
    AnswerRequest,
    FacetsRequest,
    Mind,
    QueryRequest,
    QuestionRequest,
    RankRequest,
    ReflectRequest,
    RememberRequest,
    ReplyT,
    Request,
    SummariseRequest,
)
from harp.protocols.errors import Unavailable

Answerer = TypeVar("Answerer", bound=Callable[[Any], Any])


class EmbeddedMind(Mind):
    """Matches words and counts. It needs no key, and knows nothing that a request does not say."""

    answering: ClassVar[dict[type, Callable[[Any], Any]]] = {
        FacetsRequest: find_facets,
        RankRequest: rank,
        RememberRequest: remember,
        ReflectRequest: reflect,
        SummariseRequest: summarise,
        QueryRequest: dialogue.query,
        AnswerRequest: dialogue.answer,
        QuestionRequest: dialogue.question,
    }

    @classmethod
    def answers(cls, request_type: type[Request[Any]]) -> Callable[[Answerer], Answerer]:
        """Decorates a function that answers a request of your own when there is no chat model."""

        def register(answer: Answerer) -> Answerer:
            cls.answering[request_type] = answer
            return answer

        return register

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        for kind in type(request).__mro__:
            if kind in self.answering:
                return cast(ReplyT, self.answering[kind](request))
        raise Unavailable(
            f"This method asks a question ({request.operation!r}) that needs a chat model. "
            "Give one with --model NAME."
        )
