"""What tokens cost: by `chat.prices`, or else by the list that genai-prices ships with."""

from contextlib import suppress

from harp.agents.minds.chat.settings import ChatSettings


def cost_of(settings: ChatSettings, model: str, prompt: int, completion: int) -> float | None:
    """In US dollars; `None` for a model with no known price."""
    if price := settings.prices.get(model) or settings.prices.get("all"):
        return (prompt * price.input + completion * price.output) / 1e6
    from genai_prices import Usage, calc_price

    with suppress(LookupError):
        usage = Usage(input_tokens=prompt, output_tokens=completion)
        return float(calc_price(usage, model.removeprefix("openai/")).total_price)
    return None
