"""The `chat.*` settings. Nothing heavy is imported here."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harp.protocols import Frozen

OPENAI_URL = "https://api.openai.com/v1"

Output = Literal["schema", "json", "prompt"]


class Price(Frozen):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class ChatSettings(Frozen):
    models: dict[str, str] = Field(default_factory=dict)
    """By operation, a model to use instead of the run's."""
    temperature: dict[str, Annotated[float, Field(ge=0, le=2)]] = Field(default_factory=dict)
    """By operation."""
    max_tokens: dict[str, PositiveInt] = Field(default_factory=dict)
    """By operation."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """A provider's own fields, added to every request."""
    prompts: str = ""
    """A folder of OPERATION.jinja files that take the place of the shipped ones."""
    output: Output = "schema"
    """The strictest way of asking for JSON that is tried."""
    text_limit: PositiveInt | None = None
    """Characters allowed in each string of a reply, for small models that ramble."""

    key_variable: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]{0,47}$|^$")] = ""
    """The name of the environment variable that holds the key."""
    azure_version: str = ""
    """An Azure OpenAI API version. With it, `base_url` is the resource and `model` a deployment."""
    identity: str = ""
    """What stands for the server in the cache's keys. By default, its URL."""

    timeout: PositiveFloat = 180
    """Seconds to wait for a reply."""
    retries: NonNegativeInt = 5
    repairs: NonNegativeInt = 3
    """How often an unusable reply is sent back."""
    backoff: NonNegativeFloat = 0.25
    """Seconds before the first retry. Each later wait is twice as long."""
    patience: NonNegativeFloat = 90
    """Seconds for which one call puts up with rate limiting before the run stops."""
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model."""
