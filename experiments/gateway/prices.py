"""What tokens cost: by `chat.prices`, or else by the list that genai-prices ships with."""

from contextlib import suppress
from functools import cache

from harp.agents.minds.chat.names import OBJECT, parse_model
from harp.experiments.config.settings import Settings
from harp.protocols.gateway import Tokens


def cost_of(settings: Settings, model: str, tokens: Tokens) -> float | None:
    """In US dollars; `None` for a model with no known price. Thinking is priced as the reply."""
    prices = settings.chat.prices
    if price := prices.get(model) or prices.get("all"):
        cached = price.input if price.cached_input is None else price.cached_input
        prompt = (tokens.prompt - tokens.cached) * price.input + tokens.cached * cached
        return (prompt + tokens.completion * price.output) / 1e6
    if not (listed := _listing(model, settings.base_url)):
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.prompt,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.cache_written,
        output_tokens=tokens.completion,
    )
    return float(calc_price(usage, listed[1], provider_id=listed[0]).total_price)


def most_cost_of(settings: Settings, model: str, tokens: Tokens) -> float | None:
    """Some providers charge more for a prompt that they write to their own cache."""
    return cost_of(settings, model, tokens._replace(cache_written=tokens.prompt))


@cache
def _listing(model: str, url: str) -> tuple[str, str] | None:
    """The list's names for the provider and the model."""
    provider, name = parse_model(model, bool(url))
    if provider == "ollama":
        return None
    from genai_prices import Usage, calc_price

    name = name.rpartition("#")[0] if provider == OBJECT else name
    maker, _, bare = name.rpartition("/")
    for called, where in (
        (name, {"provider_api_url": url}),
        (name, {"provider_id": provider}),
        (bare, {"provider_id": maker} if maker in ("openai", "anthropic", "google") else {}),
    ):
        with suppress(LookupError):
            found = calc_price(Usage(), called, **where)  # type: ignore[call-overload]
            return found.provider.id, called
    return None
