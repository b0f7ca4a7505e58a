"""A tiny population, awkward on purpose, that is played by the real graph and barriers."""

from collections.abc import Callable, Iterable
from functools import partial

from harp.agents import barrier, stages, tasks
from harp.agents.acts import Acts
from harp.agents.delivery.conversation import Conversation
from harp.agents.delivery.host import Host
from harp.agents.delivery.snapshot import Snapshot
from harp.agents.domains import load_domain
from harp.agents.item import ItemAgent
from harp.agents.pipeline import Pipeline
from harp.agents.stages.sync.fit import NoFit
from harp.agents.stages.transmit.evidence import NoEvidence
from harp.agents.stages.transmit.retrieve import GraphAndText
from harp.agents.turn_graph import Opening, play
from harp.agents.user import UserAgent
from harp.graph import HomophilyGate
from harp.graph.neighbours import SharedItems
from harp.graph.world import FRIEND, GraphWorld
from harp.protocols import (
    Activity,
    Address,
    Agent,
    Case,
    Cue,
    Interaction,
    Item,
    Link,
    Message,
    Mind,
    Outcome,
    Stage,
    WarmupRecord,
)
from harp.protocols.effects import NoteVersion, effects_of, in_memory_order
from harp.protocols.stages import SLOTS

MEMORY_NOTES = 8
SEED = 42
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


def pipeline_with(stage: Stage | None = None, kind: str = "") -> Pipeline:
    """The paper's method with the critic on, and `stage` in its slot."""
    pipeline = Pipeline(
        item=stages.RuleProfile(),
        user=stages.BandedProfile(),
        retrieve=GraphAndText(),
        neighbours=SharedItems(),
        describe=stages.StructuredDescription(),
        speak=stages.PlainSpeaker(),
        evidence=NoEvidence(),
        gate=HomophilyGate(),
        facets=stages.MindFacets(),
        rank=stages.MindRanker(),
        remember=stages.NoteMemory(),
        reflect=stages.Reflection(),
        critic=stages.CoverageCritic(),
        fit=NoFit(),
        agents={"user": UserAgent(), "item": ItemAgent()},
    )
    if isinstance(stage, Agent):
        return pipeline.with_stage(f"agents.{kind}", stage)
    for slot in (slot for slot, interface in SLOTS.items() if isinstance(stage, interface)):
        pipeline = pipeline.with_stage(slot, stage)
    return pipeline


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
        self.world.link([Link(Address.user("regular"), Address.user("contrary"), FRIEND)])
        self.log: dict[str, Message] = {}
        self.tampered = False
        """Whether a turn changed the graph."""
        self._phase, self._acts = 0, Acts(self.world)
        self._notes: dict[Address, list[NoteVersion]] = {}
        self._records: list[WarmupRecord] = []

    async def live(self, activity: Activity | None = None) -> dict[str, Message]:
        """Every phase of a run, with a warm-up before users have profiles and a test after."""
        barrier.join_agents(self.world, self._pipeline)
        users = list(map(Address.user, self._users))
        await self._turns(0, self.items, tasks.build_item)
        await self._own_turns(0, "build")
        await self._turns(1, users, case=partial(self._case, 1))
        self.world.join((Interaction(u, self._target(u), 99) for u in sorted(users)), 1)
        await self._own_turns(1, "warm-up")
        for slot in [*self._pipeline.learners, ""]:
            fitted = barrier.fit(self.world, self._pipeline, slot, self._records)
            self._pipeline = barrier.adopt(self.world, self._pipeline, slot, fitted)
        if activity:
            perform = partial(tasks.perform, name="tested", activity=activity)
            for repeat in range(activity.repeats()):
                await self._turns(1, users, partial(perform, repeat=repeat))
        for steps_back in range(2):
            await self._turns(1, users, partial(tasks.reflect, steps_back=steps_back))
        await self._turns(2, users, case=partial(self._case, 2))
        await self._turns(2, users, case=lambda _: Case(candidates=()))
        return self.log

    def unranked(self) -> list[WarmupRecord]:
        """The warm-up's cases."""
        cases = {user: self._case(1, user).candidates for user in map(Address.user, _USERS)}
        return [
            WarmupRecord(user=user, round=1, candidates=items, pick=None, target=items[-1])
            for user, items in cases.items()
        ]

    def _case(self, round: int, user: Address) -> Case:
        numbers = _USERS[user.id][round]
        return Case(candidates=tuple(self.items[n] for n in numbers[::-1]), final=round == 2)

    def _target(self, user: Address) -> Address:
        return self._case(1, user).candidates[-1]

    async def _put_and_reveal(self, host: Host) -> None:
        user = host.conversation.owner
        ranking = await host.put(self._case(1, user))
        order, target = [p.item for p in ranking.placings] if ranking else [], self._target(user)
        await host.tell(Outcome(target=target, rank=order.index(target) + 1 if order else None))

    async def _own_turns(self, round: int, after: str) -> None:
        for kind, agent in self._pipeline.agents.items():
            if agent.after:
                await self._turns(round, self.world.agents(kind), Cue(after=after))

    async def _turns(
        self,
        round: int,
        agents: Iterable[Address],
        opening: Opening = None,
        case: Callable[[Address], Case] | None = None,
    ) -> None:
        snapshot, edges = Snapshot(self.world, self._pipeline, self._phase, round), self._edges()
        conversations = [
            Conversation(snapshot, each, self._mind, case and case(each)) for each in agents
        ]
        for conversation in conversations:
            conversation.instruction = "Something funny, please." * (
                conversation.owner == "user:regular"
            )
            if conversation.case and not conversation.case.final:
                conversation.script = self._put_and_reveal
        await play(conversations, opening)
        self.tampered |= self._edges() != edges
        self.log |= {
            message.id: message
            for conversation in conversations
            for message in conversation.messages
        }
        effects = [effects_of(conversation.messages, self._phase) for conversation in conversations]
        for note in (note for each in effects for note in each.notes):
            self._notes.setdefault(note.agent, []).append(note)
        for agent in {note.agent for each in effects for note in each.notes}:
            gone = barrier.overflow(self._notes[agent], SEED, MEMORY_NOTES)
            self._notes[agent] = in_memory_order(self._notes[agent], SEED)[len(gone) :]
        self.world.publish(
            {each.agent: each.profile for turn in effects for each in turn.profiles},
            {agent: tuple(each.note for each in held) for agent, held in self._notes.items()},
        )
        self._acts.settle(deed for each in effects for deed in each.deeds)
        self._acts.commit(round)
        for record in (
            self._record(conversation) for conversation in conversations if conversation.script
        ):
            self._records.append(record)
            self.world.recall(record.user, record.pick, record.target)
        self._phase += 1

    def _record(self, conversation: Conversation) -> WarmupRecord:
        return WarmupRecord(
            user=conversation.owner,
            round=1,
            candidates=conversation.step.candidates,
            pick=conversation.step.ranking.placings[0].item if conversation.step.ranking else None,
            target=self._target(conversation.owner),
            packed_heard=barrier.heard_in(conversation),
        )

    def _edges(self) -> str:
        return repr(self.world.graph.edges(data=True))


def _opinion(number: int) -> tuple[float | None, str]:
    return (None, "") if number > 17 else (2.0 + number % 4, "Funny, with a twist." * (number % 2))
