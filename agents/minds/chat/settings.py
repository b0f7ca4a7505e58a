"""The `chat.*` settings. Nothing heavy is imported here."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from harp.protocols import Frozen

OPENAI_URL = "https://api.openai.com/v1"

Output = Literal["schema", "json", "prompt"]
Thinking = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]

LIMIT_FIELDS = (
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "n_predict",
    "num_predict",
)
"""What providers call the limit on a reply."""


class Price(Frozen):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    """For the part of a prompt that the provider had cached. By default, as `input`."""


class ChatSettings(Frozen):
    models: dict[str, str] = Field(default_factory=dict)
    """By operation, a model to use instead of the run's."""
    temperature: dict[str, Annotated[float, Field(ge=0, le=2)]] = Field(default_factory=dict)
    """By operation."""
    max_tokens: dict[str, PositiveInt] = Field(default_factory=dict)
    """By operation, a fixed limit on the reply and its thinking."""
    thinking: Thinking | None = None
    """How hard the model thinks. By default, as its provider chooses."""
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
    """Seconds for which one call puts up with a busy server before the run stops."""
    stop_early: bool = True
    """Whether the run stops when one cause fails most calls of an operation."""
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model."""
    langsmith: bool = False
    """Whether turns and calls are sent to LangSmith. The environment alone never turns it on."""

    @field_validator("thinking", mode="before")
    @classmethod
    def _other_words_for_off(cls, effort: object) -> object:
        return "off" if effort is False or effort == "none" else effort

    @property
    def extra_without_limit(self) -> dict[str, Any]:
        return {name: each for name, each in self.extra_body.items() if name not in LIMIT_FIELDS}

    @property
    def replies(self) -> int:
        """How many each request asks for, and is billed."""
        return max(1, asked) if isinstance(asked := self.extra_body.get("n"), int) else 1

    def limit_for(self, operation: str) -> int | None:
        """The limit on a reply, where the user has fixed one."""
        given = (*map(self.extra_body.get, LIMIT_FIELDS), self.max_tokens.get(operation))
        return next((int(n) for n in given if isinstance(n, int | float) and n >= 1), None)
