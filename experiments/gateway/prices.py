"""What tokens cost."""

import re

from harp.agents.minds.chat.settings import ChatSettings, Price

# OpenAI's list prices, with no discount for cached prefixes. `chat.prices` overrides them.
LIST_PRICES = {
    "gpt-4o-mini": Price(input=0.15, output=0.60),
    "gpt-4o": Price(input=2.50, output=10.00),
    "gpt-4.1": Price(input=2.00, output=8.00),
    "gpt-4.1-mini": Price(input=0.40, output=1.60),
    "gpt-4.1-nano": Price(input=0.10, output=0.40),
}


def cost_of(settings: ChatSettings, model: str, prompt: float, completion: float) -> float | None:
    """In US dollars; `None` for a model with no known price."""
    family = re.sub(r"^openai/|-\d{4}-\d\d-\d\d$", "", model)
    price = settings.prices.get(model) or settings.prices.get("all") or LIST_PRICES.get(family)
    return (prompt * price.input + completion * price.output) / 1e6 if price else None
