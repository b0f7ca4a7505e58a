"""Who serves a model, and on what terms. Prices and quotas depend on it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harp.agents.minds.chat.routes import url_in_environment

_URL_FIELDS = ("azure_endpoint", "base_url", "endpoint_url", "anthropic_api_url", "api_base")
_CLIENT_FIELDS = ("root_async_client", "async_client", "client")
_USUAL_HOSTS = ("api.openai.com", "api.anthropic.com")
_PROVIDERS_OF_PACKAGES = {"langchain_openai": "", "langchain_aws": "bedrock"}


class Host(NamedTuple):
    provider: str
    """As LangChain calls it. Empty for a server that speaks OpenAI's protocol."""
    url: str
    """Empty for the provider's own."""

    @property
    def name(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_chosen(self) -> bool:
        """Whether the address is other than the one that the provider's library falls back on."""
        is_usual = self.name in _USUAL_HOSTS or self.name.startswith("bedrock-runtime.")
        return bool(self.url) and not is_usual

    @property
    def is_azure(self) -> bool:
        return self.provider.startswith("azure") or self.name.endswith(".azure.com")


def host_of_object(model: Any) -> Host:
    """A class of the user's own has the provider of the LangChain class that it extends."""
    kinds = [kind for kind in type(model).__mro__ if kind.__module__.startswith("langchain_")]
    package = kinds[0].__module__.partition(".")[0]
    provider = _PROVIDERS_OF_PACKAGES.get(package, package.removeprefix("langchain_"))
    if kinds[0].__name__ == "AzureChatOpenAI":
        provider = "azure_openai"
    fields = vars(model)
    urls = [fields.get(name) for name in _URL_FIELDS[:1]]
    urls += [client_url(fields.get(name)) for name in _CLIENT_FIELDS]
    urls += [fields.get(name) for name in _URL_FIELDS[1:]]
    return Host(provider, str(next(filter(None, urls), url_in_environment(provider))))


def client_url(client: Any) -> str:
    """The address of an SDK's client, as OpenAI's, Anthropic's and botocore's hold it."""
    botocore = getattr(getattr(client, "meta", None), "endpoint_url", None)
    return str(getattr(client, "base_url", None) or botocore or "")


def values_named(names: tuple[str, ...], fields: Any) -> Iterator[tuple[str, Any]]:
    """At any depth, since each provider nests its settings in its own way."""
    for name, each in fields.items() if isinstance(fields, Mapping) else ():
        if name in names and each is not None:
            yield name, each
        elif name not in ("profile", "metadata"):
            yield from values_named(names, each)
