"""A rehearsal in which the first call of each operation is real."""

import asyncio
from contextlib import closing
from typing import Any

from harp.agents.minds.chat.limits import ROOM_TO_THINK
from harp.agents.minds.chat.mind import ChatMind
from harp.agents.minds.chat.question import Question
from harp.experiments.config.settings import Settings
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import make_mind
from harp.experiments.gateway.serving import counted_on_arrival, served
from harp.experiments.runner.estimate import CountingMind, Estimate, play_aside
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Watcher
from harp.protocols import CallRef, Frozen, MindFailure
from harp.protocols.base import tokens
from harp.protocols.gateway import CALL_LOG, Cached
from harp.store import Store


class TrialCall(Frozen):
    """One real call. Its counts include any repairs."""

    operation: str
    model: str
    cached: bool
    """Whether the store already had it. Its figures are then from when it was made."""
    failure: str
    prompt_tokens: int
    completion_tokens: int
    """With the thinking."""
    thinking_tokens: int
    seconds: float
    cost: float | None


class Accepted(Frozen):
    """What a server took."""

    output: str
    """The way of asking for JSON: `schema`, `json` or `prompt`."""
    refused: tuple[str, ...]
    limit_field: str
    context: int | None
    """In tokens, where a refusal has told it."""


class Trial(Frozen):
    calls: tuple[TrialCall, ...]
    accepted: dict[str, Accepted]
    """By model, for those that answered a request."""
    projected: Estimate
    """The rest of the run, if each call is like its operation's real one."""
    seconds: float
    """The time that the rest would spend waiting for the model."""


class _TrialMind(CountingMind):
    def __init__(self, settings: Settings, store: Store, ledger: Ledger) -> None:
        super().__init__(settings, store)
        real = make_mind(settings, ledger)
        assert isinstance(real, ChatMind)
        self.real, self._calls = real, store.calls
        self.tried: dict[str, TrialCall] = {}
        self.sizes: dict[str, int] = {}
        self._limits: dict[str, int] = {}
        self._one_at_a_time = asyncio.Lock()

    async def look_up(self, question: Question[Any]) -> Cached | None:
        # Turns keep their order, so the first agent's prompts hold only real replies, and are
        # the same in the run.
        async with self._one_at_a_time:
            if question.call.operation not in self.tried:
                self.tried[question.call.operation] = await self._try(question)
                self.sizes[question.call.operation] = tokens(question.call.prompt)
                self._limits[question.call.operation] = self._limit(question)
            return await super().look_up(question)

    async def aclose(self) -> None:
        await self.real.aclose()

    def quota(self, operation: str) -> int:
        """What an operation's calls will take of the host's tokens a minute."""
        count, prompts = self.calls[operation], self.prompts[operation]
        host = served(self._settings, self.tried[operation].model).host
        whole = counted_on_arrival(host, prompts, count * self._limits[operation])
        return whole or prompts + self.completions[operation]

    def _limit(self, question: Question[Any]) -> int:
        chat = self._settings.chat
        usual = question.reply_tokens + ROOM_TO_THINK[chat.thinking]
        return chat.limit_for(question.call.operation) or usual

    async def _try(self, question: Question[Any]) -> TrialCall:
        made, failure = list[CallRef](), ""
        token = CALL_LOG.set(made)
        try:
            await self.real.ask(question.request)
        except MindFailure as error:
            failure = str(error)
        finally:
            CALL_LOG.reset(token)
        records = [record for each in made if (record := self._calls.get(each.id))]
        counts = ("prompt_tokens", "completion_tokens", "thinking_tokens", "seconds")
        costs = [each.cost for each in made if each.cost is not None]
        return TrialCall(
            operation=question.call.operation,
            model=question.call.model,
            cached=any(each.cached for each in made),
            failure=failure,
            cost=sum(costs) if costs else None,
            **{name: sum(getattr(record, name) for record in records) for name in counts},
        )


def try_out(population: Population, store: Store, watch: Watcher | None) -> Trial:
    settings = population.settings
    with closing(Ledger(store.calls, None, settings)) as ledger:
        mind = _TrialMind(settings, store, ledger)
        play_aside(population, mind, watch)
    for name, count in mind.calls.items():
        if (call := mind.tried[name]).prompt_tokens:
            mind.prompts[name] = round(mind.prompts[name] * call.prompt_tokens / mind.sizes[name])
            mind.completions[name] = count * call.completion_tokens
    projected, chat = mind.estimate(population), settings.chat
    waiting = sum(count * mind.tried[name].seconds for name, count in mind.calls.items())
    seconds = max(
        waiting / max(1, min(settings.concurrency, projected.users)),
        60 * projected.calls / (chat.requests_per_minute or float("inf")),
        60 * sum(map(mind.quota, mind.calls)) / (chat.tokens_per_minute or float("inf")),
    )
    accepted = {
        provider.model: Accepted(
            output=provider.capabilities.output,
            refused=tuple(sorted(provider.capabilities.refused)),
            limit_field=next(iter(provider.capabilities.limit_fields), ""),
            context=provider.limits.context,
        )
        for provider in mind.real.providers.values()
        if provider.has_answered
    }
    return Trial(
        calls=tuple(mind.tried.values()), accepted=accepted, projected=projected, seconds=seconds
    )
