"""What tokens cost: by `chat.prices`, or else by the host's list in genai-prices."""

from functools import cache
from typing import Any, NamedTuple

from harp.agents.minds.chat.hosts import Host, values_named
from harp.experiments.config.settings import Settings
from harp.experiments.gateway.serving import served
from harp.protocols.gateway import Tokens

# The fields of a request by which hosts charge another price, and what they are at the usual one.
_TERMS = ("service_tier", "speed", "latency", "inference_geo")
_USUAL = ("auto", "default", "standard", "standard_only", "global", "on_demand")


class _Listing(NamedTuple):
    provider: str
    model: str
    terms: tuple[tuple[str, str], ...] = ()

    def cost(self, tokens: Tokens) -> float:
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=tokens.prompt,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_written,
            output_tokens=tokens.completion,
        )
        terms = dict(self.terms)
        found = calc_price(usage, self.model, provider_id=self.provider, price_context=terms)
        return float(found.total_price)


def cost_of(settings: Settings, model: str, tokens: Tokens) -> float | None:
    """In US dollars; `None` for a model with no known price. Thinking is priced as the reply."""
    prices = settings.chat.prices
    if price := prices.get(model) or prices.get("all"):
        cached = price.input if price.cached_input is None else price.cached_input
        prompt = (tokens.prompt - tokens.cached) * price.input + tokens.cached * cached
        return (prompt + tokens.completion * price.output) / 1e6
    host, name, fields = served(settings, model)
    asked = [(term, str(each)) for term, each in values_named(_TERMS, fields)]
    terms = tuple((term, each) for term, each in asked if each not in _USUAL)
    listing = _listing(host, name, terms)
    return listing.cost(tokens) if listing else None


def most_cost_of(settings: Settings, model: str, tokens: Tokens) -> float | None:
    """Some providers charge more for a prompt that they write to their own cache."""
    return cost_of(settings, model, tokens._replace(cache_written=tokens.prompt))


@cache
def _listing(host: Host, model: str, terms: tuple[tuple[str, str], ...]) -> _Listing | None:
    """Only the host's own price will do: another host's may be many times as much, or as little."""
    if not (host.url or host.provider):
        return None
    from genai_prices import Usage, calc_price

    where: Any = {"provider_api_url": host.url} if host.url else {"provider_id": host.provider}
    try:
        usual = _Listing(calc_price(Usage(), model, **where).provider.id, model)
    except LookupError:
        return None
    some = Tokens(1000, 1000)
    # The list has models with no price, and gives the usual one for terms that it does not know.
    if not usual.cost(some) and not model.endswith(":free"):
        return None
    if any(usual._replace(terms=(each,)).cost(some) == usual.cost(some) for each in terms):
        return None
    return usual._replace(terms=terms)
