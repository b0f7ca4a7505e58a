"""A tiny population, awkward on purpose, that the real runner plays."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from harp.agents import tasks
from harp.agents.delivery.conversation import Conversation
from harp.agents.pipeline import Pipeline
from harp.experiments.api.settings import resolve
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import COLUMNS, About, Dataset, User
from harp.experiments.environments.replay import Replay
from harp.experiments.runner.changes import Changes
from harp.experiments.runner.launch import register
from harp.experiments.runner.phases import OFFER, Phase, own_turns
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.population import Population
from harp.experiments.runner.temporary import scratch_store
from harp.protocols import (
    Activity,
    Address,
    Agent,
    Case,
    Event,
    Item,
    Message,
    Mind,
    ReplyT,
    Request,
    Stage,
)
from harp.protocols.stages import SLOTS
from harp.store.packing import Packer

_METHOD = {
    "preset": "harp",
    "phases": ["build", "warm-up", "fit", "reflect", "test"],
    "reflection_passes": 2,
    "sync.critic": "coverage",
    "instruction": "everywhere",
}
_GENRES = ("Comedy", "Horror", "Western")
_WORDS = ("Harbour", "Lantern", "Meadow", "Signal", "Orchard", "Comet", "Anchor")
_ITEMS = [
    Item(
        id="",
        title=f"{_WORDS[n % 7]} {n} ({1980 + n})",
        categories=(_GENRES[n % 3],),
        attributes={"brand": (_WORDS[n % 4],)},
        seller=_WORDS[n % 4],
    )
    for n in range(18)
]
_ITEMS += [
    Item(id=""),
    Item(id="", title='<b>=1+1</b> {{ "千と千尋" }}', description="50% & _more_"),
]

# Each user's known items, then a warm-up case and a test case, with the target first.
_USERS = {
    "regular": ((0, 3, 6, 9, 1, 19), (12, 4, 5, 18), (15, 7, 8, 17)),
    "kindred": ((0, 3, 9, 12, 2), (1, 6, 14, 19), (15, 18, 10, 11)),
    "contrary": ((1, 4, 7, 10, 5), (13, 0, 2, 16), (16, 3, 19, 8)),
    "newcomer": ((18,), (11, 2, 14, 3), (17, 0, 19, 4)),
}
_RETRIEVING = "user:kindred"
"""Its test case has no candidates."""


class _LeftOpen(Mind):
    """A run closes its mind, and this one serves several."""

    def __init__(self, mind: Mind) -> None:
        self._mind = mind

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        return await self._mind.ask(request)


class SampleCases(Replay):
    """`name` gives item number N its id."""

    def __init__(self, name: Callable[[int], str] = "{:02}".format) -> None:
        self.items = [Address.item(name(number)) for number in range(len(_ITEMS))]
        self.settings: Settings = resolve(_METHOD | {"candidates": 4})
        super().__init__(_dataset([item.id for item in self.items]), self.settings)

    def case(self, user: Address, round: int) -> Case:
        is_test = round == self.test_round
        numbers = () if is_test and user == _RETRIEVING else _USERS[user.id][round]
        return Case(candidates=tuple(self.items[n] for n in numbers[::-1]), final=is_test)

    def items_met(self) -> list[Address]:
        return self.items


class SamplePopulation(Population):
    """The paper's method with the critic on, and `stage` in its slot. An agent serves `kind`."""

    def __init__(self, data: SampleCases, stage: Stage | None = None, kind: str = "") -> None:
        self._stage, self._kind = stage, kind
        self.log: dict[str, Message] = {}
        self.tampered = False
        """Whether a turn changed the graph."""
        super().__init__(data, data.settings)

    async def live(self, mind: Mind) -> dict[str, Message]:
        with scratch_store() as store:
            record = register(store, self, "check")
            await play_through(store, record, self, None, lambda *_: _LeftOpen(mind))
        return self.log

    def prepare(self, index: int) -> None:
        super().prepare(index)
        self._edges_before = self._edges()

    def _settle(self, index: int, changes: Changes) -> list[Event]:
        """Before any act, which may change the graph."""
        self.tampered |= self._edges() != self._edges_before
        return super()._settle(index, changes)

    def _first_pipeline(self) -> Pipeline:
        pipeline, stage = super()._first_pipeline(), self._stage
        if isinstance(stage, Agent):
            return pipeline.with_stage(f"agents.{self._kind}", stage)
        for slot in (slot for slot, interface in SLOTS.items() if isinstance(stage, interface)):
            pipeline = pipeline.with_stage(slot, stage)
        return pipeline

    def _plan(self) -> list[Phase]:
        """With the turns that only a preset's own phases, or a loop, would give the stage."""
        *phases, test = super()._plan()
        phases += own_turns(OFFER, 1, self.pipeline)
        if isinstance(activity := self._stage, Activity):
            perform = partial(tasks.perform, name="tested", activity=activity)
            for repeat in range(activity.repeats()):
                phases.append(Phase("tested", "task", 1, partial(perform, repeat=repeat)))
        return [*phases, test]

    def _pack(self, packer: Packer, conversation: Conversation) -> None:
        self.log |= {message.id: message for message in conversation.messages}
        super()._pack(packer, conversation)

    def _edges(self) -> str:
        return repr(self.world.graph.edges(data=True))


class Backwards(SamplePopulation):
    """Takes the turns of each phase in the other order."""

    def agents(self, index: int) -> list[Address]:
        return list(super().agents(index))[::-1]


def _dataset(ids: list[str]) -> Dataset:
    rows = [
        (user, ids[number], time, *_opinion(number))
        for user, (known, warmup, test) in _USERS.items()
        for time, number in enumerate([*known, warmup[0], test[0]])
    ]
    return Dataset(
        About(name="sample", domain="movies"),
        pd.DataFrame(rows, columns=list(COLUMNS)),
        {id: item.model_copy(update={"id": id}) for id, item in zip(ids, _ITEMS, strict=True)},
        {"regular": User(instruction="Something funny, please.")},
        links=pd.DataFrame({"source": ["regular"], "target": ["contrary"], "weight": [1.0]}),
    )


def _opinion(number: int) -> tuple[float | None, str]:
    return (None, "") if number > 17 else (2.0 + number % 4, "Funny, with a twist." * (number % 2))
