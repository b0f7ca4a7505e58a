"""A turn as the arrows of a sequence diagram."""

from collections.abc import Sequence
from typing import NamedTuple

from harp.experiments.results.trace.gist import kind
from harp.experiments.results.trace.turns import LoggedTurn
from harp.protocols import ENVIRONMENT, STORE, Address, Message
from harp.protocols.address import PERSON

ENVIRONMENT_LANE, OWN_LANE, ITEMS_LANE, USERS_LANE, STORE_LANE = range(5)


class Arrow(NamedTuple):
    """Messages of one kind that follow each other between the same lanes."""

    stage: str
    kind: str
    start: int
    ends: tuple[int, ...]
    messages: list[Message]


def arrows(turn: LoggedTurn) -> Sequence[Arrow]:
    drawn: list[Arrow] = []
    for message in turn.messages:
        ends = tuple(sorted({_lane(each, turn.agent) for each in message.recipients}))
        shape = (message.stage, kind(message.payload), _lane(message.sender, turn.agent), ends)
        if drawn and drawn[-1][:4] == shape:
            drawn[-1].messages.append(message)
        else:
            drawn.append(Arrow(*shape, [message]))
    return drawn


def _lane(address: Address, me: Address) -> int:
    if address.kind == PERSON:
        return ENVIRONMENT_LANE
    own = {ENVIRONMENT: ENVIRONMENT_LANE, STORE: STORE_LANE, me: OWN_LANE}
    return own.get(address, ITEMS_LANE if address.is_item else USERS_LANE)
