"""Every setting of a run. A name is spelled the same in a preset, in `--set` and in Python."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
    field_validator,
)

from harp.agents.minds.chat.settings import OPENAI_URL, ChatSettings
from harp.experiments.config.data import DataSettings
from harp.experiments.config.loop import LoopSettings
from harp.experiments.config.metrics import spelled
from harp.protocols import Frozen, Questioner, Unit

EMBEDDED = "embedded"
USUAL_QUESTIONER = "entropy"

Choice = dict[str, JsonValue]
"""An implementation, under `use`, and its settings."""

_BUDGET = re.compile(r"(\$?)(\d+\.?\d*|\.\d+)\s*([km]?)\s*(usd|dollars?|tokens?|)")


class Budget(Frozen):
    """The most that a run may spend, over all its resumptions."""

    dollars: float | None = Field(default=None, ge=0)
    tokens: NonNegativeInt | None = None

    def less(self, tokens: int, dollars: float) -> "Budget":
        return Budget(
            dollars=None if self.dollars is None else max(0.0, self.dollars - dollars),
            tokens=None if self.tokens is None else max(0, self.tokens - tokens),
        )

    @classmethod
    def parse(cls, given: object) -> object | Self:
        """`5usd` and `$5` are dollars; `2M`, `300k` and `5000 tokens` are tokens."""
        if not isinstance(given, str | int | float):
            return given
        text = str(given).strip().lower().replace("_", "")
        if text == "none":
            return cls()
        if not (match := _BUDGET.fullmatch(text)):
            raise ValueError("give dollars, as in 5usd, or tokens, as in 2M or 5000tokens")
        sign, number, scale, unit = match.groups()
        amount = float(number) * {"": 1, "k": 1e3, "m": 1e6}[scale]
        if amount and not (sign or scale or unit):
            raise ValueError(f"it needs a unit: write {number}usd, or {number}tokens")
        in_tokens = unit.startswith("token") or (scale and not unit and not sign)
        return cls(tokens=int(amount)) if in_tokens else cls(dollars=amount)


class Settings(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    preset: str = "harp"

    # The protocol
    seed: int = 42
    users: PositiveInt | tuple[str, ...] | None = None
    """How many users to draw, or their ids. By default, all who can be evaluated."""
    split: Literal["test", "dev"] = "test"
    warmup_rounds: int = Field(default=1, ge=0, le=100)
    candidates: int = Field(default=10, ge=2, le=1000)
    negatives: Literal["uniform", "popularity", "listed", "shipped", "all"] = "uniform"
    """`all` is the whole catalogue, from which a method retrieves its own candidates."""
    shuffle: NonNegativeInt = 0
    """Another number shows each test case's candidates in another order."""
    instruction: Literal["everywhere", "test", "none"] = "everywhere"
    """Where a user's request is shown, in data that has requests."""
    persona: bool = False
    metrics: Annotated[tuple[str, ...], BeforeValidator(spelled)] = ()
    """Reported beside the usual ones: names such as `map@10`, or functions."""

    # The method
    phases: tuple[str, ...] = ("build", "warm-up", "fit", "reflect", "test")
    profile_first: bool = False
    """Builds users' profiles before warm-up, so that the gate acts there too."""
    bystanders: Literal["rule", "none"] = "rule"
    """The profile of a user who takes no turn: by rule, with no call; or none, as in the paper."""
    reflection_passes: int = Field(default=1, ge=1, le=100)
    memory_notes: PositiveInt = 8
    """How many notes a memory holds."""
    domain: str = ""
    """A shipped domain or a TOML file. By default, the one that suits the data."""
    build: dict[str, Choice]
    transmit: dict[str, Choice]
    understand: dict[str, Choice]
    sync: dict[str, Choice]
    activities: dict[str, Choice] = Field(default_factory=dict)
    """Turns with no case, by the names that `phases` calls them."""
    agents: dict[str, Choice] = Field(default_factory=dict)
    """By kind, the class of any new agents, and of users or items where it is not HARP's own."""
    most_hops: int = Field(default=200, ge=8, le=100_000)
    """How often one turn's messages may pass from one kind of agent to the next."""

    without: tuple[str, ...] = ()
    """Agents that stay silent, as `KIND:ID`, and messages that are not delivered, by id."""

    # The mind
    model: str = Field(default=EMBEDDED, min_length=1)
    base_url: str = ""
    mind: str = ""
    """A `Mind` class of your own, which then answers in place of `model`."""
    replicate: NonNegativeInt = 0
    """Runs that differ in this share cases but no model calls."""
    budget: Annotated[Budget, BeforeValidator(Budget.parse)] = Budget()
    chat: ChatSettings = ChatSettings()

    # What changes no result
    concurrency: int = Field(default=16, ge=1, le=1000)
    """Model calls in flight at once, over all workers. One client has at most 1,000 connections."""
    workers: int = Field(default=1, ge=1, le=256)
    """Processes on this machine that play turns."""
    cluster: str = ""
    """The address of a Dask scheduler, whose workers then play them."""
    cohort: int | None = Field(default=None, ge=1, le=100_000)
    """Turns in one pass through the graph. By default 1,024, or all who wait for a model."""
    trace_share: Unit = 1.0
    """The share of agents whose messages are kept."""

    data: DataSettings = DataSettings()
    loop: LoopSettings = LoopSettings()
    environment: Choice = Field(default_factory=lambda: Choice(use="slates"))
    """The rules of a closed loop's world."""

    @field_validator("transmit")
    @classmethod
    def _with_a_speaker(cls, slots: dict[str, Choice]) -> dict[str, Choice]:
        return slots if "speak" in slots else {**slots, "speak": {"use": "plain"}}

    @field_validator("understand")
    @classmethod
    def _with_a_questioner(cls, slots: dict[str, Choice]) -> dict[str, Choice]:
        usual = Choice(use=USUAL_QUESTIONER, remembers=Questioner.model_fields["remembers"].default)
        return slots if "ask" in slots else {**slots, "ask": usual}

    @field_validator("agents")
    @classmethod
    def _kinds(cls, agents: dict[str, Choice]) -> dict[str, Choice]:
        if not all(re.fullmatch(r"(?!environment$|store$)[a-z][a-z0-9_-]*", k) for k in agents):
            raise ValueError("a kind of agent is one word in lower case, such as seller")
        return agents

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise ValueError("give a URL such as http://localhost:8000/v1")
        if parts.username or parts.password or parts.query:
            raise ValueError("a URL is stored, so keep keys out of it: use chat.key_variable")
        return url.rstrip("/").removesuffix("/chat/completions")

    @property
    def uses_chat(self) -> bool:
        return not self.mind and self.model != EMBEDDED

    @property
    def instruction_shown(self) -> str:
        """An instruction describes the test item, so a method that fits sees it at test alone."""
        fits = self.sync["fit"]["use"] != "off"
        return "test" if fits and self.instruction == "everywhere" else self.instruction

    @property
    def url(self) -> str:
        return self.base_url or OPENAI_URL

    def choice(self, slot: str) -> Choice:
        """What fills a slot, such as `understand.gate` or `activities.NAME`."""
        if slot == "environment":
            return self.environment
        stage, _, name = slot.partition(".")
        chosen: Choice = self.loop.user if slot == "loop.user" else getattr(self, stage)[name]
        return chosen
