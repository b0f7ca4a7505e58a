"""Recommendations from the whole catalogue, by the population that a run left."""

import difflib
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from harp.agents import tasks
from harp.agents.blocking import wait_for
from harp.agents.delivery.conversation import Conversation
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.delivery.turn import turn_of
from harp.agents.stages.transmit.retrieve import GraphAndText
from harp.agents.turn_graph import play
from harp.experiments.api.conditions import Conditions
from harp.experiments.api.settings import change
from harp.experiments.datasets.split import interactions_in, ordered
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import check_mind, make_mind
from harp.experiments.results.groups import Runs, one_run
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.runner.driver import replay
from harp.experiments.runner.populate import populate
from harp.experiments.runner.population import Population
from harp.graph.matrix import Matrix
from harp.graph.text.phrases import wishes
from harp.graph.text.tfidf import Texts
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Case,
    Failure,
    Frozen,
    InputError,
    Interaction,
    Mind,
    MindFailure,
    Placing,
)
from harp.protocols.effects import effects_of
from harp.store import Store

MOST_ITEMS = 1000
LONGEST_REQUEST = 4000
_CHANGEABLE = ("model", "base_url", "mind", "chat", "budget", "transmit", "understand")


class Recommendation(Frozen):
    item: str
    title: str
    score: float
    reason: str


def recommend(
    run: Runs,
    user: str | None = None,
    *,
    request: str = "",
    likes: Sequence[str] = (),
    top: int = 10,
    settings: Mapping[str, Any] | None = None,
    store: str | Path = DEFAULT_STORE,
) -> list[Recommendation]:
    """The best items that a user does not have, best first. The run is left as it was.

    Without `user`, it is for someone new, known by `likes` (ids or titles) and `request` alone.
    """
    run, likes = one_run(run, store), [likes] if isinstance(likes, str) else likes
    _check(run, user, request, likes, top, settings or {})
    resolved = change(run.settings, {"budget": "none", **(settings or {})})
    check_mind(resolved)
    population = populate(run.dataset(), resolved)
    with population.code.in_use(), Store(run.store, read_only=not resolved.uses_chat) as opened:
        record = opened.runs.get(run.name)
        address = _address(population, user, bool(likes))
        replay(population, opened.log(record.id))
        _reveal_everything(population)
        _add_likes(population.world, address, likes)
        population.roster.prepare(population.pipeline, refit=True)
        mind = make_mind(resolved, Ledger(opened.calls, None, resolved))
        placings = wait_for(_Consultation(population, address, request, mind).placings(top))
    listing = population.world.listing
    return [
        Recommendation(item=p.item.id, title=listing(p.item).title, score=p.score, reason=p.reason)
        for p in placings
    ]


def _check(
    run: Run,
    user: str | None,
    request: str,
    likes: Sequence[str],
    top: int,
    settings: Mapping[str, Any],
) -> None:
    if user is None and not (request.strip() or likes):
        raise InputError("Name a user, or describe a new one with --like ITEM or --request TEXT.")
    if not 1 <= top <= MOST_ITEMS:
        raise InputError(f"--top must be from 1 to {MOST_ITEMS:,}, not {top}.")
    if len(request) > LONGEST_REQUEST:
        raise InputError(f"A request is limited to {LONGEST_REQUEST:,} characters. Shorten it.")
    if fixed := [key for key in settings if key.partition(".")[0] not in _CHANGEABLE]:
        raise InputError(
            f"{fixed[0]} was settled by the run. These can change: {', '.join(_CHANGEABLE)}."
        )
    if run.record.status != "done":
        raise InputError(f"Run {run.name!r} is not finished. First: {run.command('resume')}")


def _address(population: Population, user: str | None, is_described: bool) -> Address:
    # No reader lets an empty id through, so it is free for someone new.
    address, known = Address.user("" if user is None else str(user)), population.data.split
    if user is None or address in known.touched:
        return address
    if not is_described:
        remedy = "For someone new, leave the user out and give --like or --request."
        others = (each.id for each in known.touched)
        raise population.data.dataset.unknown_user(address.id, others, remedy)
    warnings.warn(f"User {user!r} is not in the data, so is taken to be new.", stacklevel=1)
    return address


def _reveal_everything(population: Population) -> None:
    """Nothing is being tested any more, so the held-out interactions join the graph."""
    world = population.world
    held = ordered(population.data.split.unknown_rows(), world.seed)
    edges = [e for e in interactions_in(held) if e.item not in world.used_up(e.user)]
    world.join(edges, population.phases[-1].round)


def _add_likes(world: GraphWorld, user: Address, likes: Sequence[str]) -> None:
    world.introduce([user])
    if items := [_find(world, str(name)) for name in likes]:
        now = int(world.derived(Matrix).times.max())
        new = [item for item in items if item not in world.interactions(user)]
        world.join((Interaction(user, item, now) for item in new), round=0)


def _find(world: GraphWorld, name: str) -> Address:
    """By id, by title, or by part of one. Of several, the one that most users have."""
    if world.knows(Address.item(name)):
        return Address.item(name)
    wanted = name.strip().casefold()
    titles = {Address.item(id): item.title for id, item in world.listings.items()}
    found = [item for item, title in titles.items() if wanted and wanted in title.casefold()]
    if found:
        return max(found, key=lambda item: (titles[item].casefold() == wanted, world.count(item)))
    nearest = difflib.get_close_matches(name[:200], list(titles.values()), n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else "Give an id, or part of a title."
    raise InputError(f"No item has the id or title {name!r}. {hint}")


class _Consultation:
    """One more turn, after the run's last barrier."""

    def __init__(self, population: Population, user: Address, request: str, mind: Mind) -> None:
        self._population, self._world = population, population.world
        self._user, self._mind = user, mind
        self._phase = len(population.phases) - 1
        named = ", ".join(self._world.domain.named_in(request))
        self._request = f"{request} ({named})" if named else request.strip()
        if bystanders := self._world.bystanders:
            # It takes a turn now, and builds its profile as any other does.
            taking_turns = {user, *population.data.users}
            self._world.profile_bystanders(bystanders._replace(taking_turns=taking_turns))

    async def placings(self, top: int) -> Sequence[Placing]:
        population, retriever = self._population, self._population.pipeline.retrieve
        wanted = wishes(self._request)[0]
        if wanted and not Texts.of(self._world.view).meeting(wanted).any():
            warnings.warn("No item has any word of the request. Try others.", stacklevel=1)
        if self._request and not retriever.reads_requests:
            # The method's ranker will not read the request either, so it is left no choice.
            retriever = GraphAndText(count=top)
        room, world = max(top, retriever.count), self._world
        cards = {item: world.card(item) for item in world.agents("item")} if self._request else {}
        conditions = Conditions(self._request, cards)
        enough = retriever.model_copy(update={"count": len(cards) if conditions else room})
        population.use(replace(population.pipeline, retrieve=enough))
        try:
            if not (candidates := await self._retrieve()):
                return ()
            candidates = conditions.best(candidates, top)[:room]
            await self._build_profiles([*world.interactions(self._user), *candidates])
            await play(
                [conversation := self._conversation(self._user, Case(candidates=candidates))]
            )
        finally:
            await self._mind.aclose()
        if conversation.step.ranking is None:
            cause = conversation.step.failure.partition(": ")[2]
            raise InputError(f"The model gave no ranking. {cause} Try again, or another --model.")
        for failure in [m.payload for m in conversation.messages if isinstance(m.payload, Failure)][
            :1
        ]:
            warnings.warn(f"This is ranked without the model. {failure.cause}", stacklevel=1)
        return conditions.in_order(conversation.step.ranking.placings)[:top]

    async def _retrieve(self) -> tuple[Address, ...]:
        """In a turn of its own, since a retriever may ask the mind or other agents."""

        async def find(mailbox: Mailbox) -> None:
            with suppress(MindFailure):
                await turn_of(mailbox).stages.retrieve()

        conversation = self._conversation(self._user, Case(candidates=()))
        await play([conversation], find)
        if conversation.step.failure:
            cause = conversation.step.failure.partition(": ")[2]
            raise InputError(f"No item was found. {cause} Try again.")
        return conversation.step.candidates

    def _conversation(self, agent: Address, case: Case | None = None) -> Conversation:
        conversation = self._population.conversation(self._phase, agent, self._mind, case)
        conversation.instruction = self._request if case else ""
        return conversation

    async def _build_profiles(self, items: Sequence[Address]) -> None:
        """For those who took no part in the run."""
        world = self._world
        missing = [self._conversation(item) for item in items if world.profile(item) is None]
        await play(missing, tasks.build_item)
        own = [self._conversation(self._user)] if world.interactions(self._user) else []
        await play(own, tasks.build_profile)
        built = (
            each
            for conversation in missing + own
            for each in effects_of(conversation.messages, 0).profiles
        )
        world.publish({each.agent: each.profile for each in built}, {})
