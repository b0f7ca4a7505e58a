"""Plays a run on altered data, and records all that its agents say and ask."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from pydantic_core import to_json

from harp.agents.blocking import wait_for
from harp.agents.delivery.conversation import Conversation
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.split import Split
from harp.experiments.environments.replay import Replay
from harp.experiments.gateway.minds import MindMaker, make_mind
from harp.experiments.runner import launch
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.population import Population
from harp.protocols import (
    Address,
    Mind,
    ReplyT,
    Request,
    Result,
)
from harp.store import Store
from harp.store.packing import Packer

FALSE_ALARM = 0.001
_A_YEAR = 365 * 86_400 * 10**9

Replaced = dict[tuple[Address, Address], Address]
"""By a user and one of its items, the item to put in its place."""
Baskets = Mapping[Address, list[Address]]


def label_of(environment: Replay, round: int) -> str:
    return "test" if round >= environment.test_round else "warm-up"


def retargeted(
    original: Replay, replaced: Replaced, settings: Settings, round: int = 1
) -> tuple[Dataset, Split]:
    """The changed rows keep their places in the split, whatever their new times."""
    before = original.dataset.interactions
    rows = before.reset_index(drop=True)
    new = {(user.id, item.id): other.id for (user, item), other in replaced.items()}
    pairs = list(zip(rows["user"], rows["item"], strict=True))
    held = [pair in new for pair in pairs]
    if original.split.repeats:  # purchases of a target before its `round` stay as they are
        due = {user.id: each[round - 1 :] for user, each in original.split.held_out.items()}
        since = {user: targets[0].time for user, targets in due.items() if targets}
        lines = zip(pairs, rows["time"].tolist(), strict=True)
        held = [pair in new and time >= since[pair[0]] for pair, time in lines]
    rows.loc[held, "time"] += _A_YEAR
    rows.loc[held, "item"] = [new[pair] for pair in compress(pairs, held)]
    rows.loc[held, "rating"] = rows.loc[held, "rating"] % 4 + 1
    rows.loc[held, "review"] = "A funny, cheap and romantic surprise for children."
    dataset = replace(original.dataset, interactions=rows)
    return dataset, Split(dataset, settings, arranged_as=before)


@dataclass
class PhaseSeen:
    requests: list[str] = field(default_factory=list)
    said: dict[Address, list[tuple[Address, tuple[Address, ...], bytes]]] = field(
        default_factory=dict
    )
    fitted: object = None


class _Enough(Exception):
    pass


class _Watched(Population):
    """Records each phase, and stops when the outcomes of round `until` are due to be published."""

    # A copy of what the code held earlier could hide what it has got hold of since.
    sees_later_changes = True

    def __init__(
        self, environment: Replay, settings: Settings, baskets: Baskets, until: int
    ) -> None:
        super().__init__(environment, settings)
        self._baskets, self._until = baskets, until
        self.seen, self.results = [PhaseSeen()], list[Result]()

    def note(self, request: Request[Any]) -> None:
        self.seen[-1].requests.append(f"{request.operation} {request.model_dump_json()}")

    def pass_barrier(self, index: int, changes: Changes) -> None:
        phase, self.seen[-1].fitted = self.phases[index], changes.artifact
        if phase.kind in ("case", "observe"):
            if phase.round <= self.data.test_round:
                self._audit(phase.round)
            if phase.round == self._until:
                raise _Enough
        self.seen.append(PhaseSeen())
        super().pass_barrier(index, changes)

    def _audit(self, round: int) -> None:
        environment = self.data
        for user, held in environment.split.held_out.items():
            for due, each in enumerate(held[round - 1 :], round):
                if self._holds(user, each.item, each.time):
                    raise AssertionError(
                        f"The {label_of(environment, due)} target of {user} is in the graph before "
                        "its case is ranked."
                    )
        for user, items in self._baskets.items():
            time = environment.split.held_out[user][-1].time
            if known := [item for item in items if self._holds(user, item, time)]:
                raise AssertionError(
                    f"The history of {user} has {known[0]}, which is of its test item's basket."
                )

    def _holds(self, user: Address, item: Address, time: int) -> bool:
        """With repeats, an earlier purchase of the item is no leak."""
        edge = self.world.interactions(user).get(item)
        return edge is not None and (edge["time"] >= time or not self.world.edges.repeats)

    def _pack(self, packer: Packer, conversation: Conversation) -> None:
        # Each run loads a user's classes anew, so payloads are compared by what they hold.
        self.seen[-1].said[conversation.owner] = [
            (m.sender, m.recipients, to_json(m.payload)) for m in conversation.messages
        ]
        self.results += [self._result(conversation)] if conversation.case else []
        super()._pack(packer, conversation)


class Recorder(Mind):
    """Shows each request to `note` before the real mind has it."""

    def __init__(self, mind: Mind, note: Callable[[Request[Any]], None]) -> None:
        self._mind, self._note = mind, note

    @classmethod
    def maker(cls, note: Callable[[Request[Any]], None]) -> MindMaker:
        return lambda settings, account: cls(make_mind(settings, account), note)

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        self._note(request)
        return await self._mind.ask(request)

    async def aclose(self) -> None:
        await self._mind.aclose()


def within_budget(settings: Settings, store: Store) -> Settings:
    """The runs of one check share a store, and with it a cache and a budget."""
    spent = [store.calls.spending(run.id) for run in store.runs.all()]
    left = settings.budget.less(sum(e.tokens for e in spent), sum(e.cost or 0 for e in spent))
    return settings.model_copy(update={"budget": left})


def observe(
    store: Store, environment: Replay, settings: Settings, baskets: Baskets, until: int = 0
) -> _Watched:
    population = _Watched(environment, within_budget(settings, store), baskets, until)
    record = launch.register(store, population, None)
    with suppress(_Enough):
        wait_for(play_through(store, record, population, None, Recorder.maker(population.note)))
    failures = [result.failure for result in population.results if result.failure]
    if len(failures) * 2 > len(population.results):
        raise AssertionError(
            f"{len(failures)} of {len(population.results)} cases failed, so the check shows "
            f"nothing. The first: {failures[0]}"
        )
    return population
