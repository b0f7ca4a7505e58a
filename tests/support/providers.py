"""How each provider's server reads a request, refuses it, and writes a reply or an error.

Each follows the source that its docstring names. None was recorded from a hosted model.
"""

import json
from dataclasses import dataclass
from typing import NamedTuple


class Reply(NamedTuple):
    text: str
    finish: str
    """`stop`, `length` or `content_filter`."""
    prompt: int
    answer: int
    thinking: int
    calls: tuple = ()
    """Of tools: each an id, a name and arguments."""

    @property
    def output(self):
        return self.answer + self.thinking

    @property
    def cached(self):
        return self.prompt // 4


@dataclass
class Plain:
    """OpenAI's protocol, with nothing refused."""

    thinks: int = 0
    """Tokens before each reply, inside its limit."""
    context: int | None = None

    model = "stand-in"
    path = "/v1"

    @property
    def settings(self):
        return {}

    def read(self, sent):
        """The request, in OpenAI's form."""
        return sent

    def thinking(self, sent):
        return 0 if sent.get("reasoning_effort") == "none" else self.thinks

    def refusal(self, sent, prompt, limit):
        """The body of a 400, if the request gets one."""

    def error(self, status, message, /, **more):
        return status, {"error": {"message": message, **more}}

    def usage(self, reply):
        counts = {"prompt_tokens": reply.prompt, "completion_tokens": reply.output}
        return counts | {"total_tokens": reply.prompt + reply.output}

    def choice(self, reply):
        message = {"role": "assistant", "content": reply.text}
        for id, name, arguments in reply.calls:
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call = {"id": id, "type": "function", "function": {"name": name, "arguments": written}}
            message.setdefault("tool_calls", []).append(call)
        finish = "tool_calls" if reply.calls else reply.finish
        return {"index": 0, "message": message, "finish_reason": finish}

    def write(self, reply):
        about = {"id": "1", "object": "chat.completion", "created": 0, "model": self.model}
        return about | {"choices": [self.choice(reply)], "usage": self.usage(reply)}

    def _invalid(self, message, **more):
        return self.error(400, message, **more)[1]


@dataclass
class OpenAI(Plain):
    """A reasoning model: the openai package's types, and OpenAI's guide to reasoning."""

    thinks: int = 700

    def refusal(self, sent, prompt, limit):
        if "chat_template_kwargs" in sent:
            return self._invalid("Unknown parameter: 'chat_template_kwargs'.")
        if "max_tokens" in sent:
            return self._invalid(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead.",
                code="unsupported_parameter",
            )
        if sent.get("temperature", 1) != 1:
            return self._invalid(
                f"Unsupported value: 'temperature' does not support {sent['temperature']} with "
                "this model. Only the default (1) value is supported.",
                code="unsupported_value",
            )
        if limit > 16384:
            return self._invalid(
                f"max_tokens is too large: {limit}. This model supports at most 16384 completion "
                f"tokens, whereas you provided {limit}."
            )
        return None

    def usage(self, reply):
        return super().usage(reply) | {
            "prompt_tokens_details": {"cached_tokens": reply.cached},
            "completion_tokens_details": {"reasoning_tokens": reply.thinking},
        }


class Azure(OpenAI):
    """Microsoft's pages on structured outputs and on content filtering."""

    path = ""

    @property
    def settings(self):
        return {"chat.azure_version": "2024-10-21"}

    def refusal(self, sent, prompt, limit):
        schema = json.dumps(sent.get("response_format", {}))
        for word in ("minimum", "maximum", "minItems", "maxItems"):
            if f'"{word}"' in schema:
                return self._invalid(f"Invalid schema: '{word}' is not permitted.")
        if _properties(sent.get("response_format")) > 100:
            return self._invalid("Invalid schema: a schema may have up to 100 properties.")
        return super().refusal(sent, prompt, limit)

    def choice(self, reply):
        if reply.finish == "content_filter":
            return {"index": 0, "finish_reason": reply.finish, "message": {"role": "assistant"}}
        return super().choice(reply)


@dataclass
class VLLM(Plain):
    """vLLM's checks of a request's length, which count the limit on the reply."""

    context: int = 4096

    def thinking(self, sent):
        return self.thinks * sent.get("chat_template_kwargs", {}).get("enable_thinking", True)

    def refusal(self, sent, prompt, limit):
        if prompt + limit <= self.context:
            return None
        return self._invalid(
            f"This model's maximum context length is {self.context} tokens. However, you requested "
            f"{limit} output tokens and your prompt contains at least {self.context - limit + 1} "
            f"input tokens, for a total of at least {self.context + 1} tokens.",
            type="BadRequestError",
            code=400,
        )


class LlamaCpp(VLLM):
    """llama.cpp's server, which refuses a long prompt, and cuts a reply where the context ends."""

    def refusal(self, sent, prompt, limit):
        if prompt < self.context:
            return None
        return self._invalid(
            f"request ({prompt} tokens) exceeds the available context size ({self.context} "
            "tokens), try increasing it",
            code=400,
            type="exceed_context_size_error",
            n_prompt_tokens=prompt,
            n_ctx=self.context,
        )


@dataclass
class Ollama(Plain):
    """Ollama's page on OpenAI compatibility."""

    thinks: int = 700
    model = "qwen3:8b"

    def choice(self, reply):
        choice = super().choice(reply)
        choice["message"]["reasoning"] = "Hmm. " * reply.thinking
        return choice


@dataclass
class DeepSeek(Plain):
    """DeepSeek's guides to JSON output and to context caching."""

    thinks: int = 700

    def refusal(self, sent, prompt, limit):
        if sent.get("response_format", {}).get("type") == "json_schema":
            return self._invalid("This response_format type is unavailable now")
        return None

    def usage(self, reply):
        return super().usage(reply) | {
            "prompt_cache_hit_tokens": reply.cached,
            "prompt_cache_miss_tokens": reply.prompt - reply.cached,
        }


@dataclass
class Gemini(Plain):
    """Gemini behind OpenAI's protocol, as its users report it."""

    thinks: int = 700

    def refusal(self, sent, prompt, limit):
        for name in sent.keys() & {"seed", "chat_template_kwargs"}:
            said = f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
            return self._invalid(said, status="INVALID_ARGUMENT")
        return None

    def error(self, status, message, /, **more):
        return status, [{"error": {"code": status, "message": message, **more}}]

    def usage(self, reply):
        return super().usage(reply) | {"completion_tokens": reply.answer}

    def choice(self, reply):
        if reply.finish == "content_filter":
            return {"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}
        return super().choice(reply)


@dataclass
class OpenRouter(Plain):
    """OpenRouter's page on errors: once a host has the request, the status is 200."""

    thinks: int = 700

    def error(self, status, message, **more):
        is_the_hosts = status == 429 or status >= 500
        return 200 if is_the_hosts else status, {"error": {"code": status, "message": message}}


@dataclass
class Anthropic(Plain):
    """The Messages API, by the anthropic package's types."""

    thinks: int = 700
    model = "anthropic:claude-sonnet-4-6"
    path = ""

    def read(self, sent):
        schema = sent.get("output_config", {}).get("format", {}).get("schema")
        turns = [(each["role"], each["content"]) for each in sent["messages"]]
        tools = [{"function": {"name": each["name"]}} for each in sent.get("tools", ())]
        return _asked(sent.get("system", ""), turns, schema, sent["max_tokens"], tools)

    def thinking(self, sent):
        return 0 if sent.get("thinking") == {"type": "disabled"} else self.thinks

    def error(self, status, message, **more):
        kind = {400: "invalid_request_error", 429: "rate_limit_error"}.get(status, "api_error")
        return status, {"type": "error", "error": {"type": kind, "message": message}}

    def write(self, reply):
        thought = [{"type": "thinking", "thinking": "Hmm.", "signature": "x"}][: reply.thinking]
        ends = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
        uses = [{"type": "tool_use", "id": id, "name": n, "input": a} for id, n, a in reply.calls]
        return {
            **{"id": "msg_1", "type": "message", "role": "assistant", "model": "claude"},
            "content": [*thought, *(uses or [{"type": "text", "text": reply.text}])],
            "stop_reason": ends[reply.finish],
            "usage": {
                "input_tokens": reply.prompt - 2 * reply.cached,
                "cache_read_input_tokens": reply.cached,
                "cache_creation_input_tokens": reply.cached,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": reply.cached,
                    "ephemeral_1h_input_tokens": 0,
                },
                "output_tokens": reply.output,
            },
        }


@dataclass
class NativeOllama(Plain):
    """/api/chat, by the ollama package's types. The reply is a stream of one line."""

    thinks: int = 700
    model = "ollama:qwen3:8b"
    path = ""

    def read(self, sent):
        turns = [(each["role"], each.get("content", "")) for each in sent["messages"]]
        system = turns.pop(0)[1] if turns[0][0] == "system" else ""
        schema = sent["format"] if isinstance(sent.get("format"), dict) else None
        return _asked(system, turns, schema, sent["options"]["num_predict"], sent.get("tools"))

    def thinking(self, sent):
        return 0 if sent.get("think") is False else self.thinks

    def error(self, status, message, **more):
        return status, {"error": message}

    def write(self, reply):
        calls = [{"function": {"name": name, "arguments": given}} for _, name, given in reply.calls]
        return {
            **{"model": "qwen3:8b", "done": True, "done_reason": reply.finish},
            "message": {"role": "assistant", "content": reply.text, "tool_calls": calls},
            **{"prompt_eval_count": reply.prompt, "eval_count": reply.output},
        }


@dataclass
class NativeGemini(Plain):
    """generateContent, by the google-genai package's types."""

    thinks: int = 700
    model = "google_genai:gemini-3.5-flash-lite"
    path = ""

    def read(self, sent):
        config, system = sent["generationConfig"], sent.get("systemInstruction", {"parts": []})
        turns = [(each["role"], each["parts"]) for each in sent["contents"]]
        schema = config.get("responseJsonSchema")
        declared = [each for tool in sent.get("tools", ()) for each in tool["functionDeclarations"]]
        tools = [{"function": each} for each in declared]
        return _asked(system["parts"], turns, schema, config["maxOutputTokens"], tools)

    def thinking(self, sent):
        config = sent["generationConfig"].get("thinkingConfig", {})
        return 0 if "MINIMAL" in config.values() else self.thinks

    def error(self, status, message, **more):
        return status, {"error": {"code": status, "message": message}}

    def write(self, reply):
        ends = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "PROHIBITED_CONTENT"}
        calls = [
            {"functionCall": {"name": name, "args": given}, "thoughtSignature": "c2lnbmVk"}
            for _, name, given in reply.calls
        ]
        content = {"role": "model", "parts": calls or [{"text": reply.text}]}
        return {
            "candidates": [{"content": content, "finishReason": ends[reply.finish]}],
            "usageMetadata": {
                "promptTokenCount": reply.prompt,
                "candidatesTokenCount": reply.answer,
                "thoughtsTokenCount": reply.thinking,
                "totalTokenCount": reply.prompt + reply.output,
            },
        }


class Bedrock(Plain):
    """The Converse API, by botocore's model of bedrock-runtime."""

    model = "bedrock_converse:us.anthropic.claude-sonnet-4-6"
    path = ""

    def read(self, sent):
        form = sent.get("outputConfig", {}).get("textFormat")
        schema = form and json.loads(form["structure"]["jsonSchema"]["schema"])
        turns = [(each["role"], each["content"]) for each in sent["messages"]]
        tools = [{"function": t["toolSpec"]} for t in sent.get("toolConfig", {}).get("tools", ())]
        limit = sent["inferenceConfig"]["maxTokens"]
        return _asked(sent.get("system", ""), turns, schema, limit, tools)

    def refusal(self, sent, prompt, limit):
        thinking = sent.get("additionalModelRequestFields", {}).get("thinking", {})
        if limit <= thinking.get("budget_tokens", 0):
            return {"message": "`max_tokens` must be greater than `thinking.budget_tokens`."}
        return None

    def error(self, status, message, **more):
        return status, {"message": message}

    def write(self, reply):
        ends = {"stop": "end_turn", "length": "max_tokens", "content_filter": "content_filtered"}
        counts = {"inputTokens": reply.prompt, "outputTokens": reply.output}
        uses = [{"toolUse": {"toolUseId": id, "name": n, "input": a}} for id, n, a in reply.calls]
        return {
            "output": {"message": {"role": "assistant", "content": uses or [{"text": reply.text}]}},
            "stopReason": ends[reply.finish],
            "usage": counts | {"totalTokens": reply.prompt + reply.output},
            "metrics": {"latencyMs": 1},
        }


class Responses(OpenAI):
    """OpenAI's Responses API, by the openai package's types."""

    def read(self, sent):
        turns = [(each.get("role", "tool"), each.get("content", [each])) for each in sent["input"]]
        system = turns.pop(0)[1] if turns[0][0] in ("system", "developer") else ""
        schema = sent.get("text", {}).get("format", {}).get("schema")
        tools = [{"function": each} for each in sent.get("tools", ())]
        return _asked(system, turns, schema, sent["max_output_tokens"], tools)

    def write(self, reply):
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        said = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
        calls = [
            {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
            for id, name, given in reply.calls
        ]
        is_cut = reply.finish == "length"
        return {
            **{"id": "resp_1", "object": "response", "created_at": 0, "model": self.model},
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "output": calls or [said],
            "usage": {"input_tokens": reply.prompt, "output_tokens": reply.output},
        }


COMPATIBLE = (OpenAI, Azure, VLLM, LlamaCpp, Ollama, DeepSeek, Gemini, OpenRouter)
NATIVE = (Anthropic, NativeOllama, NativeGemini, Bedrock)


def _asked(system, turns, schema, limit, tools):
    def text(content):
        if isinstance(content, str):
            return content
        return "".join(each.get("text") or json.dumps(each) for each in content)

    messages = [
        {"role": role, "content": text(said)} for role, said in [("system", system), *turns]
    ]
    form = {"json_schema": {"name": schema.get("title"), "schema": schema}} if schema else {}
    return {"messages": messages, "max_tokens": limit, "response_format": form, "tools": tools}


def _properties(node):
    if isinstance(node, dict):
        return len(node.get("properties", ())) + sum(map(_properties, node.values()))
    return sum(map(_properties, node)) if isinstance(node, list) else 0
