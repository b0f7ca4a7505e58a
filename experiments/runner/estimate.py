"""What a run would cost: the whole run is rehearsed, with each prompt counted instead of sent."""

import tempfile
from collections import Counter
from pathlib import Path

from harp.agents.blocking import wait_for
from harp.agents.minds.chat.question import Questions
from harp.agents.minds.chat.stand_in import FILLER, stand_in
from harp.experiments.gateway.prices import cost_of
from harp.experiments.runner.launch import play_through, register
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Watcher
from harp.protocols import Frozen, Mind, MindFailure, ReplyT, Request
from harp.protocols.base import tokens
from harp.store import Store


class Estimate(Frozen):
    users: int
    model: str
    calls: int
    """At most, where no reply needs repair."""
    cached: int
    """Calls that the store has answers to, or that an earlier part of the estimate covers."""
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """In US dollars; `None` where no price is known."""
    operations: dict[str, int]
    """The calls, by operation."""


class _CountingMind(Mind):
    """Answers from the cache where it can. Otherwise the embedded mind's reply stands in."""

    def __init__(self, questions: Questions, store: Store | None, covered: frozenset[str]) -> None:
        self._questions, self._store, self._covered = questions, store, covered
        self.keys: set[str] = set()
        self.cached = 0
        self.calls: Counter[str] = Counter()
        self.prompts: Counter[str] = Counter()
        self.completions: Counter[str] = Counter()

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        question = self._questions.prepare(request)
        call = question.call
        if self._store and (cached := self._store.calls.cached(call.key)):
            self.cached += 1
            return question.read(cached.text)
        reply = await stand_in(question)
        if call.key in self._covered:
            self.cached += 1
        else:
            # Prompts that are equal here may differ once real replies are in them, so each counts.
            self.keys.add(call.key)
            self.calls[call.operation] += 1
            self.prompts[call.model] += tokens(call.prompt)
            self.completions[call.model] += tokens(reply.model_dump_json() if reply else FILLER)
        if reply is None:
            raise MindFailure("No reply can stand in for the model's.")
        return reply


def rehearse(
    population: Population,
    store: Store | None,
    watch: Watcher | None = None,
    covered: set[str] | None = None,
) -> Estimate:
    """`covered` holds the keys of the calls that a study's earlier runs make, and is added to."""
    settings = population.settings
    questions = Questions(settings.model, settings.url, settings.chat, settings.replicate)
    mind = _CountingMind(questions, store, frozenset(covered or ()))
    if settings.uses_chat:
        with (
            tempfile.TemporaryDirectory() as folder,
            Store(Path(folder, "dry.db"), create=True) as scratch,
        ):
            record = register(scratch, population, "dry run")
            wait_for(play_through(scratch, record, population, watch, lambda *_: mind))
    if covered is not None:
        covered |= mind.keys
    costs = [cost_of(settings.chat, m, mind.prompts[m], mind.completions[m]) for m in mind.prompts]
    return Estimate(
        users=len(population.environment.users),
        model=settings.model,
        calls=mind.calls.total(),
        cached=mind.cached,
        prompt_tokens=mind.prompts.total(),
        completion_tokens=mind.completions.total(),
        cost=None if None in costs else sum(filter(None, costs)),
        operations=dict(mind.calls),
    )
