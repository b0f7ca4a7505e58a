"""The run's model as a LangChain chat model."""

from collections.abc import Sequence
from itertools import takewhile
from math import ceil
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from harp.agents.masking import masked
from harp.agents.minds.chat.messages import from_langchain, to_langchain
from harp.agents.tool_use.session import log, session_of
from harp.protocols import Asker, ChatRequest, InputError, MindFailure, Thought, ToolUsed

_CHARACTERS_IN_A_TOKEN = 4
_ARGUMENTS = ("tools", "tool_choice", "parallel_tool_calls", "temperature", "max_tokens")


def chat_model(turn: Asker, *, most_calls: int | None = None) -> BaseChatModel:
    """The run's model, for this turn. Its calls are cached, budgeted, retried and traced.

    After `most_calls`, 25 by default, the turn fails. A question to an item counts as one.
    """
    session = session_of(turn)
    if most_calls is not None:
        session.most_calls = most_calls
    return TurnModel(turn=turn, cache=False)


class TurnModel(BaseChatModel):
    turn: Any = Field(exclude=True, repr=False)

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        strict = kwargs.pop("strict", None)
        described = [convert_to_openai_tool(tool, strict=strict) for tool in tools]
        return self.bind(tools=described, tool_choice=tool_choice, **kwargs)

    def get_num_tokens(self, text: str) -> int:
        """Roughly. LangChain's own count would download GPT-2's tokenizer."""
        return ceil(len(text) / _CHARACTERS_IN_A_TOKEN)

    # These three are what LangChain's guide to custom chat models has a subclass define.

    @property
    def _llm_type(self) -> str:
        return "harp"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return session_of(self.turn).wait_for(self._answer(messages, stop, kwargs))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return await self._answer(messages, stop, kwargs)

    async def _answer(
        self, messages: list[BaseMessage], stop: list[str] | None, arguments: dict[str, Any]
    ) -> ChatResult:
        request, session = _request(messages, stop, arguments), session_of(self.turn)
        session.check_turn()
        async with session.in_order:
            for used in _own_tools_used(messages):
                log(self.turn, used)
            session.count_call()
            reply = await self.turn.ask(session.numbered(request))
            if arguments.get("parallel_tool_calls") is False and reply.tool_calls[1:]:
                reply = reply.model_copy(
                    update={"tool_calls": reply.tool_calls[:1], "original": {}}
                )
            log(self.turn, Thought(text=reply.text, tool_calls=reply.tool_calls))
        offered = [tool["function"]["name"] for tool in arguments.get("tools", ())]
        for call in reply.tool_calls:
            if call.name not in offered:
                raise MindFailure(f"The agent called the tool {call.name!r}, which does not exist.")
        return ChatResult(generations=[ChatGeneration(message=to_langchain(reply))])


def _request(
    messages: list[BaseMessage], stop: list[str] | None, arguments: dict[str, Any]
) -> ChatRequest:
    strange = [name for name in arguments if name not in _ARGUMENTS]
    strange += [tool["type"] for tool in arguments.get("tools", ()) if "function" not in tool]
    if strange:
        raise InputError(
            f"The run's model does not take `{strange[0]}`. It takes stop, "
            f"{', '.join(_ARGUMENTS)}. For a reply of a given form, use with_structured_output, "
            "or give create_agent the class itself. "
            "A provider's own fields go in chat.extra_body."
        )
    stated = {"reply_tokens": arguments["max_tokens"]} if arguments.get("max_tokens") else {}
    return ChatRequest(
        messages=tuple(map(from_langchain, messages)),
        tools=arguments.get("tools", ()),
        tool_choice=_choice(arguments.get("tool_choice")),
        stop=tuple(stop or ()),
        own_temperature=arguments.get("temperature"),
        **stated,
    )


def _choice(given: Any) -> str | None:
    """LangChain has several spellings of each."""
    if isinstance(given, dict):
        return str(given.get("function", given)["name"])
    if given is True or given == "any":
        return "required"
    return given or None


def _own_tools_used(messages: list[BaseMessage]) -> list[ToolUsed]:
    """Those that have just been run. The snapshot's tools have logged themselves."""
    latest = list(takewhile(lambda each: isinstance(each, ToolMessage), reversed(messages)))
    asking = messages[: len(messages) - len(latest)][-1:]
    calls = {call.id: call for each in asking for call in from_langchain(each).tool_calls}
    used = []
    for result in reversed(latest):
        assert isinstance(result, ToolMessage)
        if result.tool_call_id in calls and not isinstance(result.artifact, ToolUsed):
            used.append(ToolUsed(call=calls[result.tool_call_id], result=masked(result.text)))
    return used
