"""What a run would cost: the whole run is rehearsed, with each prompt counted instead of sent."""

from collections import Counter
from math import ceil
from typing import Any

from harp.agents.blocking import wait_for
from harp.agents.minds.chat.question import Question, Questions
from harp.agents.minds.chat.stand_in import FILLER, stand_in
from harp.experiments.config.settings import Settings
from harp.experiments.gateway.other_models import no_other_models
from harp.experiments.gateway.prices import cost_of
from harp.experiments.runner.launch import register
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Watcher
from harp.experiments.runner.temporary import temporary_folder
from harp.protocols import ChatRequest, Frozen, Mind, MindFailure, ReplyT, Request
from harp.protocols.base import tokens
from harp.protocols.gateway import Cached, Tokens
from harp.store import Store

_AGENTS_DECIDE = (
    "An agent's replies decide how many calls it makes. This takes it to use each tool once, "
    "and it may make more, up to its most_calls. Give a --budget."
)


class Estimate(Frozen):
    users: int
    model: str
    calls: int
    """At most, where no reply needs repair."""
    cached: int
    """Calls that the store has answers to, or that an earlier part of the estimate covers."""
    prompt_tokens: int
    completion_tokens: int
    """Thinking aside, which only a real call can show."""
    cost: float | None
    """In US dollars; `None` where no price is known."""
    operations: dict[str, int]
    """The calls, by operation."""
    warnings: tuple[str, ...] = ()
    """Of the data and its cases, as the run would give them."""

    def describe_calls(self) -> str:
        is_bounded = ChatRequest.operation not in self.operations
        return f"{'at most' if is_bounded else 'about'} {self.calls:,}"


class CountingMind(Mind):
    """Answers from the cache where it can. Otherwise the embedded mind's reply stands in."""

    def __init__(
        self, settings: Settings, store: Store | None, covered: frozenset[str] = frozenset()
    ) -> None:
        self._settings, self._store, self._covered = settings, store, covered
        self._questions = Questions(settings.model, settings.url, settings.chat, settings.replicate)
        self._keyed_limits = store.calls.keyed_limits() if store else []
        self.keys: set[str] = set()
        self.found: set[int] = set()
        """The stored calls that were asked for."""
        self.cached = 0
        self.calls: Counter[str] = Counter()
        self.prompts: Counter[str] = Counter()
        self.completions: Counter[str] = Counter()

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        question = self._questions.prepare(request, self._keyed_limits)
        call = question.call
        if cached := await self.look_up(question):
            self.cached += 1
            self.found.add(cached.id)
            return question.read(cached.text)
        reply = await stand_in(question)
        if call.key in self._covered:
            self.cached += 1
        else:
            # Prompts that are equal here may differ once real replies are in them, so each counts.
            self.keys.add(call.key)
            self.calls[call.operation] += 1
            self.prompts[call.operation] += tokens(call.prompt)
            self.completions[call.operation] += tokens(reply.model_dump_json() if reply else FILLER)
        if reply is None:
            raise MindFailure("No reply can stand in for the model's.")
        return reply

    async def look_up(self, question: Question[Any]) -> Cached | None:
        call = question.call
        return self._store.calls.cached(call.key, *call.former_keys) if self._store else None

    def estimate(self, population: Population) -> Estimate:
        settings, costs = self._settings, list(map(self.cost, self.calls))
        environment = population.data
        warnings = [*environment.dataset.about.warnings, *environment.warnings]
        if self.calls[ChatRequest.operation]:
            warnings.append(_AGENTS_DECIDE)
        return Estimate(
            users=len(environment.users),
            model=settings.model,
            calls=self.calls.total(),
            cached=self.cached,
            prompt_tokens=self.prompts.total(),
            completion_tokens=self.completions.total(),
            cost=None if None in costs else sum(filter(None, costs)),
            operations=dict(self.calls),
            warnings=tuple(warnings),
        )

    def cost(self, operation: str) -> float | None:
        """By the mean call, since a very long prompt may have a higher price."""
        count, settings = self.calls[operation], self._settings
        mean = Tokens(*(ceil(each[operation] / count) for each in (self.prompts, self.completions)))
        cost = cost_of(settings, settings.chat.models.get(operation, settings.model), mean)
        return None if cost is None else count * cost


def rehearse(
    population: Population,
    store: Store | None,
    watch: Watcher | None = None,
    covered: set[str] | None = None,
) -> Estimate:
    """`covered` holds the keys of the calls that a study's earlier runs make, and is added to."""
    mind = CountingMind(population.settings, store, frozenset(covered or ()))
    if population.settings.uses_chat:
        play_aside(population, mind, watch)
    if covered is not None:
        covered |= mind.keys
    return mind.estimate(population)


def play_aside(population: Population, mind: Mind, watch: Watcher | None) -> None:
    """Plays a whole run, and keeps nothing of it."""
    with (
        temporary_folder() as folder,
        Store(folder / "dry.db", create=True) as scratch,
        no_other_models("a dry run"),
    ):
        record = register(scratch, population, "dry run")
        wait_for(play_through(scratch, record, population, watch, lambda *_: mind))
