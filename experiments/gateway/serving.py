"""Who serves each of a run's models, and how that host counts a request against its quota."""

from typing import Any, NamedTuple

from harp.agents.minds.chat.hosts import Host, host_of_object
from harp.agents.minds.chat.names import OBJECT, parse_model
from harp.agents.minds.chat.objects import is_at_hand, object_named
from harp.agents.minds.chat.routes import url_in_environment
from harp.experiments.config.settings import Settings


class Served(NamedTuple):
    host: Host
    name: str
    """The host's, for the model."""
    fields: dict[str, Any]
    """What goes with every request."""


def served(settings: Settings, model: str) -> Served:
    provider, name = parse_model(model, bool(settings.base_url))
    extra = settings.chat.extra_body
    if provider == OBJECT and not is_at_hand(name):  # as in an estimate from a stored run
        return Served(Host("", ""), name, extra)
    if provider == OBJECT:
        given = object_named(name)
        fields = vars(given.model) | given.arguments | extra
        return Served(host_of_object(given.model), name.rpartition("#")[0], fields)
    if provider:
        url = settings.base_url or url_in_environment(provider)
        return Served(Host(provider, url), name, extra)
    provider = "azure_openai" if settings.chat.azure_version else ""
    return Served(Host(provider, settings.url), name, extra)


def counted_on_arrival(host: Host, prompt: int, limit: int) -> int | None:
    """What a request takes of a quota of tokens a minute, where the reply's length has no say."""
    if host.is_azure:
        return prompt + limit
    if host.name == "api.openai.com":
        return max(prompt, limit)
    return None
