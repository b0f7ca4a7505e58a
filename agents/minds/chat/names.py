"""What a model's name means. Nothing heavy is imported here."""

import re
from importlib.util import find_spec
from typing import NamedTuple

from harp.protocols.errors import unknown

OBJECT = "python"
"""Stands for the provider in the name of a LangChain model that was given as an object."""

# Those of `init_chat_model`, which has no public list.
PROVIDERS = (
    *("anthropic", "anthropic_bedrock", "azure_ai", "azure_openai", "baseten", "bedrock"),
    *("bedrock_converse", "bedrock_mantle_anthropic", "bedrock_mantle_openai", "cohere"),
    *("deepseek", "fireworks", "google_anthropic_vertex", "google_genai", "google_vertexai"),
    *("groq", "huggingface", "ibm", "langsmith", "litellm", "meta", "mistralai", "nvidia"),
    *("ollama", "openai", "openrouter", "perplexity", "together", "upstage", "xai"),
)
_OLLAMA_TAG = re.compile(r"latest$|[\d.x]+[bm]\b", re.IGNORECASE)


class ModelName(NamedTuple):
    provider: str
    """As LangChain calls it. Empty for a server that speaks OpenAI's protocol."""
    name: str


def parse_model(model: str, has_url: bool) -> ModelName:
    """A colon is the name's own, as in `qwen3:8b`, unless a provider comes before it."""
    provider, _, name = model.partition(":")
    if not name or provider == "ft" or (has_url and _OLLAMA_TAG.match(name)):
        return ModelName("", model)
    if provider == "openai":
        return ModelName("", name)
    if provider in (OBJECT, *PROVIDERS):
        return ModelName(provider, name)
    if provider.isidentifier() and find_spec(f"langchain_{provider}"):  # newer than the list
        return ModelName(provider, name)
    if has_url:
        return ModelName("", model)
    remedy = "For a name with a colon of its own, give --base-url."
    raise unknown("provider", provider, PROVIDERS, remedy)
