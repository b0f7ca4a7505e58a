"""A tiny population, awkward on purpose, that is played through the real turn graph."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from harp.agents import stages, tasks
from harp.agents.domains import load_domain
from harp.agents.mailbox import Mailbox
from harp.agents.pipeline import Pipeline, blame, expect
from harp.agents.speakers import Speakers
from harp.agents.stages.sync.fit import NoFit
from harp.agents.stages.transmit.evidence import NoEvidence
from harp.agents.stages.transmit.retrieve import GraphAndText
from harp.agents.turn import TurnContext, play
from harp.agents.user import UserAgent
from harp.graph import HomophilyGate
from harp.graph.neighbours import SharedItems
from harp.graph.world import GraphWorld
from harp.protocols import (
    Activity,
    Address,
    Artifact,
    Case,
    Interaction,
    Item,
    ItemBuilt,
    Message,
    Mind,
    Note,
    Outcome,
    Profile,
    Ranking,
    Stage,
    UserBuilt,
    WarmupRecord,
    Write,
)
from harp.protocols.stages import SLOTS

SEED = 42
_GENRES = ("Comedy", "Horror", "Western")
_WORDS = ("Harbour", "Lantern", "Meadow", "Signal", "Orchard", "Comet", "Anchor")
_ITEMS = [
    Item(id="", title=f"{_WORDS[n % 7]} {n} ({1980 + n})", categories=(_GENRES[n % 3],))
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


def pipeline_with(stage: Stage | None = None) -> Pipeline:
    """The paper's method with the critic on, and `stage` in its slot."""
    pipeline = Pipeline(
        item=stages.RuleProfile(),
        user=stages.BandedProfile(),
        retrieve=GraphAndText(),
        neighbours=SharedItems(),
        describe=stages.StructuredDescription(),
        evidence=NoEvidence(),
        gate=HomophilyGate(),
        facets=stages.MindFacets(),
        rank=stages.MindRanker(),
        remember=stages.NoteMemory(),
        reflect=stages.Reflection(),
        critic=stages.CoverageCritic(),
        fit=NoFit(),
    )
    slots = [slot.partition(".")[2] for slot, kind in SLOTS.items() if isinstance(stage, kind)]
    return replace(pipeline, **dict.fromkeys(slots, stage))


class SamplePopulation:
    """`order` arranges the turns of each phase, and `name` gives item number N its id."""

    def __init__(
        self,
        pipeline: Pipeline,
        mind: Mind,
        order: Callable[[list[str]], list[str]] = list,
        name: Callable[[int], str] = "{:02}".format,
    ) -> None:
        self._pipeline, self._mind, self._users = pipeline, mind, order(list(_USERS))
        self.items = [Address.item(name(number)) for number in range(len(_ITEMS))]
        listings = {
            address.id: item.model_copy(update={"id": address.id})
            for address, item in zip(self.items, _ITEMS, strict=True)
        }
        self.world = GraphWorld(listings, load_domain("movies", listings.values()), SEED)
        known = (
            Interaction(Address.user(user), self.items[n], at, *_opinion(n))
            for user, (history, *_) in _USERS.items()
            for at, n in enumerate(history)
        )
        self.world.join(known, round=0)
        self.log: dict[str, Message] = {}
        self.tampered = False
        """Whether a turn changed the graph."""
        self._phase = 0

    async def live(self, activity: Activity | None = None) -> dict[str, Message]:
        """Every phase of a run, with a warm-up before users have profiles and a test after."""
        boxes = [Mailbox(item, self._phase, 0, self._mind) for item in self.items]
        self._publish(
            await play(TurnContext(self.world, Speakers(self.world, self._pipeline), items=boxes))
        )
        await self._case(round=1)
        records = [record for each in sorted(_USERS) for record in self._records(each)]
        with blame("sync.fit", self._pipeline.fit, "the population"):
            self.world.artifact = expect(self._pipeline.fit.fit(self.world, records), Artifact)
        if activity:
            perform = partial(tasks.perform, name="tested", activity=activity)
            for repeat in range(activity.repeats()):
                await self._task(partial(perform, repeat=repeat))
        for steps_back in range(2):
            await self._task(partial(tasks.reflect, steps_back=steps_back))
        await self._case(round=2)
        await self._turns(2, lambda base, _: replace(base, case=Case(candidates=())))
        return self.log

    def _records(self, user: str) -> list[WarmupRecord]:
        return self.world.records[Address.user(user)]

    async def _case(self, round: int) -> None:
        def context(base: TurnContext, user: str) -> TurnContext:
            numbers = _USERS[user][round]
            case = Case(candidates=tuple(self.items[n] for n in numbers[::-1]), final=round == 2)
            reveal = None if case.final else partial(self._reveal, user, case)
            return replace(base, case=case, reveal=reveal)

        await self._turns(round, context)
        if round == 1:
            targets = ((user, self._records(user)[0].target) for user in _USERS)
            self.world.join((Interaction(Address.user(u), item, 99) for u, item in targets), round)

    def _reveal(self, user: str, case: Case, ranking: Ranking | None) -> Outcome:
        order, target = [p.item for p in ranking.placings] if ranking else [], case.candidates[-1]
        record = WarmupRecord(
            user=Address.user(user),
            round=1,
            candidates=case.candidates,
            pick=order[0] if order else None,
            target=target,
        )
        self.world.publish({}, {}, [record])
        return Outcome(target=target, rank=order.index(target) + 1 if order else None)

    async def _task(self, task: tasks.Task) -> None:
        await self._turns(1, lambda base, _: replace(base, task=task))

    async def _turns(self, round: int, context: Callable[[TurnContext, str], TurnContext]) -> None:
        speakers, said, edges = Speakers(self.world, self._pipeline), [], self._edges()
        for user in self._users:
            address = Address.user(user)
            agent = UserAgent(
                me=self.world.user(address),
                seed=SEED,
                round=round,
                final=round == 2,
                instruction="Something funny, please." if user == "regular" else "",
                persona="",
                artifact=self.world.artifact,
                mailbox=Mailbox(address, self._phase, round, self._mind),
                pipeline=self._pipeline,
                _speakers=speakers,
            )
            said += await play(context(TurnContext(self.world, speakers, agent), user))
            self.tampered |= self._edges() != edges
        self._publish(said)

    def _edges(self) -> str:
        return repr(self.world.graph.edges(data=True))

    def _publish(self, said: list[Message]) -> None:
        profiles: dict[Address, Profile] = {}
        memories: dict[Address, tuple[Note, ...]] = {}
        for message in sorted(said, key=lambda message: Message.split_id(message.id)):
            payload = self.log.setdefault(message.id, message).payload
            if isinstance(payload, ItemBuilt | UserBuilt):
                profiles[message.sender] = payload.profile
            elif isinstance(payload, Write):
                note = Note(
                    text=payload.text,
                    author=message.sender,
                    round=message.round,
                    message=message.id,
                )
                memories[payload.to] = (*memories.get(payload.to, ()), note)
        self.world.publish(profiles, memories)
        self._phase += 1


def _opinion(number: int) -> tuple[float | None, str]:
    return (None, "") if number > 17 else (2.0 + number % 4, "Funny, with a twist." * (number % 2))
