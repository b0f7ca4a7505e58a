"""What all the turns of one phase share, and what agents say of themselves in it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachebox import LRUCache

from harp.agents.delivery.withholding import Withholding
from harp.agents.guards import InvalidOutput, expect, stage_errors
from harp.agents.pipeline import Pipeline
from harp.agents.scoring import Scores
from harp.graph.states import MOST_CACHED
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Describer,
    Description,
    ItemState,
    Message,
    Offers,
    Pitches,
    UserState,
)
from harp.protocols.base import CHARACTERS_PER_TOKEN, slim
from harp.protocols.columns import Statement

MOST_HOPS = 200
LARGEST_MESSAGE = 512 << 10
AnswerAsPerson = Callable[[Any, Message], Awaitable[None]]
"""In a closed loop, it replies to a message with a person's mailbox."""


class Place(NamedTuple):
    """Where a stage went wrong, for an error to name."""

    agent: Address
    round_name: str
    owner: Address | None = None

    def __str__(self) -> str:
        me, owner = (each.replace(":", " ", 1) for each in (self.agent, self.owner or self.agent))
        return f"{me if me == owner else f'{me}, answering {owner}'} in {self.round_name}"


@dataclass
class Snapshot:
    world: GraphWorld
    pipeline: Pipeline
    phase: int
    round: int
    round_name: str
    """As results call it. In a closed loop, `round` counts the warm-up too."""
    most_hops: int = MOST_HOPS
    without: Withholding = field(default_factory=Withholding)
    users: Callable[[], Sequence[Address]] = tuple
    """Lists those who take a turn."""
    answer_as_person: AnswerAsPerson | None = None
    scores: Scores = field(init=False)
    answers_plainly: dict[type, set[Address]] = field(init=False)
    """Those who have given a plain offer, or pitch, that would do for anyone."""
    answers_otherwise: set[tuple[type, Address]] = field(init=False, default_factory=set)
    _of_items: LRUCache[Address, Statement] = field(init=False)
    _of_users: LRUCache[Address, Statement] = field(init=False)
    """A user's state holds other agents' cards, so its statement lasts for one phase only."""

    def __post_init__(self) -> None:
        self.scores = Scores(self.world.view, self.users)
        self.answers_plainly = {Offers: set(), Pitches: set()}
        self._of_items = self.world.remembered(self.pipeline.describe)
        self._of_users = LRUCache(MOST_CACHED)

    def fetch(self, agents: Sequence[Address]) -> None:
        """Reads together the states that `statements` will need. The agents are of one kind."""
        known = self._of_items if agents[0].is_item else self._of_users
        self.world.states.fetch([agent for agent in agents if agent not in known])

    def statements(self, agents: Sequence[Address]) -> list[Statement]:
        """Of agents of one kind."""
        known = self._of_items if agents[0].is_item else self._of_users
        found = []
        for agent in agents:
            if (said := known.get(agent)) is None:
                said = _describe(self.world, self.pipeline.describe, self.round_name, agent)
                known[agent] = said
            found.append(said)
        return found

    def may_withhold(self, owner: Address, asked: Message) -> bool:
        """Whether the answers to a question must be looked at one by one."""
        return self.without.may_touch(self.phase, owner, asked.recipients)


def _describe(world: GraphWorld, describer: Describer, when: str, agent: Address) -> Statement:
    state = world.state(agent)
    if not isinstance(state, UserState | ItemState):
        raise InvalidOutput("for an offer or a pitch, which only users and items make", "asked")
    with stage_errors("transmit.describe", describer, Place(agent, when)):
        said = expect(describer.describe(state), Description)
        tokens, notes = said.tokens, said.notes
        size = tokens * CHARACTERS_PER_TOKEN + len(said.card.blurb if said.card else "")
        if size > LARGEST_MESSAGE:
            raise InvalidOutput(
                f"a description of {size:,} bytes; the limit is {LARGEST_MESSAGE:,}"
            )
    is_latest = not notes or notes == state.memory[-len(notes) :]
    is_reworded = not is_latest and any(note not in state.memory for note in notes)
    card = (said.card or state.card) if isinstance(state, ItemState) else None
    return Statement(agent, slim(said), state.profile, tokens, card, is_reworded)
