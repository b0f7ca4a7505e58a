"""`chat.thinking`, in each provider's words."""

import re
from typing import Any

from harp.agents.minds.chat.hosts import values_named
from harp.agents.minds.chat.limits import ROOM_TO_THINK
from harp.agents.minds.chat.settings import Thinking
from harp.agents.minds.chat.transport import NotSent

_BUDGETS = ("budget_tokens", "budgetTokens", "thinking_budget", "thinkingBudget")
_BEDROCKS_FIELDS = "additional_model_request_fields"


def thinking_budget(*settings: Any) -> int:
    """The tokens that a model's own settings reserve for thinking, which its limit must hold."""
    found = [count for each in settings for _, count in values_named(_BUDGETS, each)]
    for each in settings:  # OpenRouter's
        for _, reasoning in values_named(("reasoning",), each):
            found += [count for _, count in values_named(("max_tokens",), reasoning)]
    return max([0, *(count for count in found if isinstance(count, int))])


def thinking_fields(host: str, effort: str) -> dict[str, Any]:
    """For a request in OpenAI's protocol."""
    is_on, level = effort != "off", "none" if effort == "off" else effort
    if host.endswith("openrouter.ai"):
        return {"reasoning": {"effort": level}}
    if host.endswith("deepseek.com"):
        return {"reasoning_effort": level} if is_on else {"thinking": {"type": "disabled"}}
    if host.endswith(("openai.com", "azure.com", "googleapis.com")):
        return {"reasoning_effort": level}
    # On vLLM and llama.cpp, it is the model's chat template that decides.
    return {"reasoning_effort": level, "chat_template_kwargs": {"enable_thinking": is_on}}


def thinking_changes(model: Any, effort: Thinking) -> dict[str, Any]:
    """For the fields of a LangChain model. Raises `NotSent` if it has no way to be asked."""
    fields, level = type(model).model_fields, "none" if effort == "off" else effort
    levels = (model.profile or {}).get("reasoning_effort_levels") or []
    if "num_predict" in fields:  # Ollama
        return {"reasoning": effort != "off" and effort}
    if _BEDROCKS_FIELDS in fields:
        return _on_bedrock(model, effort, levels)
    if "thinking_budget" in fields and effort == "off":  # Gemini
        # The models that have levels cannot stop thinking.
        return {"reasoning_effort": levels[0]} if levels else {"thinking_budget": 0}
    if "thinking" in fields:
        return _of_claude(effort, levels, model.thinking, getattr(model, "output_config", None))
    if isinstance(reasoning := getattr(model, "reasoning", None), dict):  # the Responses API
        return {"reasoning": reasoning | {"effort": level}}
    if "reasoning_effort" not in fields:
        raise NotSent("it has no setting for thinking")
    return {"reasoning_effort": level}


def was_not_asked_for(model: str, effort: Thinking | None) -> bool:
    """Whether release 0.1.0 cached replies under this effort, and asked for no thinking."""
    on_bedrock = re.match(r"bedrock|python:[\w-]+\.[\w.-]*[a-z]{4}", model)
    older_claude = re.match(r"(anthropic|python):claude-(3|[a-z]+-4(?!-[7-9]\b))", model)
    return effort not in (None, "off") and bool(on_bedrock or older_claude)


def _of_claude(effort: Thinking, levels: list[str], own: Any, output: Any) -> dict[str, Any]:
    if effort == "off":
        return {"thinking": {"type": "disabled"}}
    if "max" not in levels:  # before 4.6, Claude takes a budget
        budget = {"type": "enabled", "budget_tokens": ROOM_TO_THINK[effort]}
        return {"thinking": own or budget, "temperature": None}
    # An effort alone turns no thinking on.
    output = {**(output or {}), "effort": "low" if effort == "minimal" else effort}
    return {"thinking": own or {"type": "adaptive"}, "output_config": output, "temperature": None}


def _on_bedrock(model: Any, effort: Thinking, levels: list[str]) -> dict[str, Any]:
    """ChatBedrockConverse reads its `reasoning_effort` only when it is made."""
    own, level = getattr(model, _BEDROCKS_FIELDS) or {}, "none" if effort == "off" else effort
    if "claude" in (getattr(model, "base_model_id", None) or model.model_id):
        asked = _of_claude(effort, levels, own.get("thinking"), own.get("output_config"))
        changes = {"temperature": asked.pop("temperature")} if "temperature" in asked else {}
        return changes | {_BEDROCKS_FIELDS: own | asked}
    if level not in levels:
        raise NotSent("it has no such level of thinking")
    from langchain_aws.utils import reasoning_effort_additional_fields

    base = re.sub(r"^(us|eu|apac|global|au|jp|us-gov)\.", "", model.base_model_id or model.model_id)
    if not (asked := reasoning_effort_additional_fields(base, level)):
        raise NotSent("it has no setting for thinking")
    return {_BEDROCKS_FIELDS: own | asked}
