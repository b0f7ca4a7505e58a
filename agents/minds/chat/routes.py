"""Where a model's calls go, and which key goes with them. Nothing heavy is imported here."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from harp.agents.minds.chat.names import OBJECT, parse_model
from harp.agents.minds.chat.settings import OPENAI_URL, ChatSettings
from harp.protocols import InputError

NO_KEY = "none"
"""Sent in a key's place, so that no library looks for one in the environment."""

_OWN_URLS = {
    "": OPENAI_URL,
    "anthropic": "https://api.anthropic.com",
    "google_genai": "https://generativelanguage.googleapis.com",
    "ollama": "https://ollama.com",
}
# Other providers' libraries read PROVIDER_API_BASE or PROVIDER_BASE_URL.
_URL_VARIABLES = {
    "": ("OPENAI_BASE_URL",),
    "anthropic": ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    "azure_openai": ("AZURE_OPENAI_ENDPOINT",),
    "bedrock": ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
    "google_genai": ("GOOGLE_GEMINI_BASE_URL",),
    "mistralai": ("MISTRAL_BASE_URL",),
    "ollama": ("OLLAMA_HOST",),
}


@dataclass(frozen=True)
class Route:
    provider: str
    """As LangChain calls it. Empty for a server that speaks OpenAI's protocol."""
    name: str
    url: str
    """Empty where the provider's own library chooses."""
    key_variable: str
    """One that the user has paired with the host."""

    @property
    def is_trusted(self) -> bool:
        """Whether the host is the one that the provider's usual key is for."""
        usual = _OWN_URLS.get(self.provider, ""), url_in_environment(self.provider)
        return not self.url or origin(self.url) in map(origin, usual)

    def custom_headers(self, key: str) -> dict[str, str]:
        """Replaces those that a library adds from the environment, which are for its usual host."""
        if self.is_trusted:
            return {}
        lines = os.environ.get(f"{self.provider or 'openai'}_CUSTOM_HEADERS".upper(), "")
        names = [line.partition(":")[0].strip() for line in lines.split("\n") if ":" in line]
        with_the_key = {"authorization": f"Bearer {key}", "api-key": key, "x-api-key": key}
        return {name: with_the_key.get(name.lower(), NO_KEY) for name in names}


def routes(model: str, url: str, settings: ChatSettings) -> dict[str, Route]:
    """For the run's model and those of `chat.models`, by their names in the settings."""
    has_url = url != OPENAI_URL
    named = {each: parse_model(each, has_url) for each in (model, *settings.models.values())}
    # Without a URL each provider has its own host, and `key_variable` is for the first one's.
    keyed = next((provider for provider, _ in named.values() if provider != OBJECT), None)
    found = {}
    for each, (provider, name) in named.items():
        variable = settings.key_variable if has_url or provider == keyed else ""
        found[each] = Route(provider, name, url if has_url or not provider else "", variable)
    return found


def read_key(variable: str, needed_by: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"{needed_by} needs a key. Put it in {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key


def url_in_environment(provider: str) -> str:
    """The address that the environment gives a provider's library, if it gives one."""
    usual = f"{provider.upper()}_API_BASE", f"{provider.upper()}_BASE_URL"
    variables = _URL_VARIABLES.get("bedrock" if "bedrock" in provider else provider, usual)
    return next(filter(None, map(os.environ.get, variables)), "")


def origin(url: str) -> str:
    """The scheme, host and port. So a key that is for `https` never goes over `http`."""
    parts = urlsplit(url)
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual_port)}"
