"""What all the turns of one phase share, and what agents say of themselves in it."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, cast

from harp.agents.delivery.withholding import Withholding
from harp.agents.guards import InvalidOutput, expect, stage_errors
from harp.agents.pipeline import Pipeline
from harp.graph.memo import Memo
from harp.graph.world import GraphWorld
from harp.protocols import Address, Describer, Description, ItemProfile, ItemState, Pitch, UserState
from harp.protocols.base import CHARACTERS_PER_TOKEN, slim
from harp.protocols.columns import Statement

MOST_HOPS = 200
LARGEST_MESSAGE = 512 << 10


class Place(NamedTuple):
    """Where a stage went wrong, for an error to name."""

    agent: Address
    round: int
    owner: Address | None = None

    def __str__(self) -> str:
        me, owner = (each.replace(":", " ", 1) for each in (self.agent, self.owner or self.agent))
        return f"{me if me == owner else f'{me}, answering {owner}'} in round {self.round}"


@dataclass
class Snapshot:
    world: GraphWorld
    pipeline: Pipeline
    phase: int
    round: int
    most_hops: int = MOST_HOPS
    without: Withholding = field(default_factory=Withholding)
    of_items: Memo[Address, Statement] = field(init=False)
    of_users: Memo[Address, Statement] = field(init=False)
    """A user's state holds other agents' cards, so its statement lasts for one phase only."""

    def __post_init__(self) -> None:
        # Not a method, or the snapshot would outlast its phase in a cycle.
        describe = partial(_describe, self.world, self.pipeline.describe, self.round)
        self.of_items = self.world.remembering(self.pipeline.describe, describe)
        self.of_users = Memo(describe)

    def pitch(self, said: Statement) -> Pitch:
        """What an item would say to anyone, as a candidate."""
        if said.pitch is None:
            item, about = said.sender, said.description
            card = about.card or self.world.card(item)
            text = [*about.topics, "" if about.text == card.title else about.text]
            pitch = Pitch(
                sender=item,
                card=card,
                notes=about.notes,
                profile=cast(ItemProfile | None, said.profile),
                text="; ".join(filter(None, text)),
            )
            said.pitch = slim(pitch)
        return said.pitch


def _describe(world: GraphWorld, describer: Describer, round: int, agent: Address) -> Statement:
    state = world.state(agent)
    assert isinstance(state, UserState | ItemState)
    with stage_errors("transmit.describe", describer, Place(agent, round)):
        said = expect(describer.describe(state), Description)
        tokens, notes = said.tokens, said.notes
        size = tokens * CHARACTERS_PER_TOKEN + len(said.card.blurb if said.card else "")
        if size > LARGEST_MESSAGE:
            raise InvalidOutput(
                f"a description of {size:,} bytes; the limit is {LARGEST_MESSAGE:,}"
            )
    is_latest = not notes or notes == state.memory[-len(notes) :]
    is_reworded = not is_latest and any(note not in state.memory for note in notes)
    return Statement(agent, slim(said), state.profile, tokens, is_reworded)
