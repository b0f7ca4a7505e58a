"""What may be sent. A message that could not be delivered, applied or stored is refused."""

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError, to_json

from harp.agents.delivery.conversation import Conversation
from harp.agents.delivery.snapshot import LARGEST_MESSAGE
from harp.agents.guards import InvalidOutput
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Act,
    Address,
    AgentBuilt,
    Cue,
    ItemBuilt,
    Message,
    Offer,
    Payload,
    Pitch,
    Ranking,
    Refused,
    Reworded,
    UserBuilt,
    Write,
)
from harp.protocols.address import PERSON
from harp.protocols.columns import Placings
from harp.protocols.effects import BUILT

ROOM_FOR_AN_AGENT = 2 << 10
"""Added for each agent in the case, since a ranking or a gate's weights grow with them."""
LARGEST_TURN = 64 << 20
MOST_MESSAGES = 100_000
NO_AGENT = (STORE,), (ENVIRONMENT,)

_PLACINGS = TypeAdapter(tuple[list[str], list[float], list[str]]).serializer.to_json
_RULED = frozenset({*BUILT, Act, Write, Refused, Reworded, Offer, Pitch})
_PROFILE_OF_KIND = {"user": UserBuilt, "item": ItemBuilt}


def sealed(conversation: Conversation, payload: Payload, recipients: int) -> bytes:
    """The payload as it will be stored, whatever is done to it later."""
    try:
        body = _as_json(payload)
    except PydanticSerializationError as error:
        raise InvalidOutput(f"a {payload.kind} that cannot be stored ({error})", "sent") from None
    step = conversation.step
    agents = recipients + len(step.heard.scores) + len(step.pitches.senders)
    most = LARGEST_MESSAGE + ROOM_FOR_AN_AGENT * agents
    if len(body) > most:
        raise InvalidOutput(
            f"a {payload.kind} of {len(body):,} bytes; the limit is {most:,}", "sent"
        )
    conversation.size += len(body)
    if conversation.size > LARGEST_TURN or conversation.count > MOST_MESSAGES:
        limits = f"{MOST_MESSAGES:,} messages and {LARGEST_TURN >> 20} MiB"
        raise InvalidOutput(f"more than one turn may hold, which is {limits}", "sent")
    return body


def _as_json(payload: Payload) -> bytes:
    placings = vars(payload).get("placings")
    if type(payload) is Ranking and type(placings) is Placings:
        return b'{"kind":"Ranking","columns":%b}' % _PLACINGS(tuple(vars(placings).values()))
    return to_json(payload)


def check(
    conversation: Conversation, sender: Address, payload: Payload, to: tuple[Address, ...]
) -> None:
    what = f"a {type(payload).__name__}"
    is_known = to in NO_AGENT or to == (sender,) or to == (conversation.owner,)
    for each in () if is_known else conversation.snapshot.world.strangers(to):
        if each.kind == PERSON and conversation.snapshot.world.knows(Address.user(each.id)):
            if isinstance(payload, Write):
                raise InvalidOutput(f"a note to {each}, whose memory is its own", "sent")
        elif each not in (sender, STORE, ENVIRONMENT, *conversation.step.candidates):
            raise InvalidOutput(
                f"{what} from {sender} to {each!r}, which is not a known agent", "sent"
            )
    if _RULED.isdisjoint(type(payload).__mro__):  # many times quicker than `isinstance`
        return
    if isinstance(payload, Write) and payload.to in (STORE, ENVIRONMENT):
        raise InvalidOutput(f"a note to the {payload.to}, which has no memory", "sent")
    if type(payload) is Write:
        return
    if isinstance(payload, Act):
        _check_act(conversation, sender, payload)
    if isinstance(payload, BUILT):
        if not isinstance(payload, right := _PROFILE_OF_KIND.get(sender.kind, AgentBuilt)):
            raise InvalidOutput(
                f"{what} from {sender}, whose profile is a {right.__name__}", "sent"
            )
        if sender != conversation.owner:
            raise InvalidOutput(
                f"a profile for {sender}, which it may do only in its own turn", "sent"
            )
    if (
        isinstance(payload, Refused | Reworded)
        and _addressee(conversation, payload.write) != sender
    ):
        raise InvalidOutput(f"{what} of {payload.write!r}, which is no note to {sender}", "sent")
    if (
        isinstance(payload, Offer | Pitch)
        and to != (sender,)
        and sender not in (payload.sender, representative(conversation, payload.sender))
    ):
        raise InvalidOutput(f"{what} in the name of {payload.sender}, from {sender}", "sent")


def representative(conversation: Conversation, item: Address) -> Address | None:
    """The agent that speaks for an item, if one does."""
    for kind, link in conversation.snapshot.pipeline.representatives:
        for source in conversation.snapshot.world.linked(item, link, back=True):
            if source.kind == kind and source not in conversation.snapshot.without.silent:
                return source
    return None


def _check_act(conversation: Conversation, sender: Address, act: Act) -> None:
    """Whether it stands is decided at the barrier."""
    is_cued = bool(conversation.sent) and isinstance(conversation.sent[0].payload, Cue)
    if sender != conversation.owner or not is_cued:
        what = f"a {act.kind} from {sender}, which it may do only in a turn after a Cue"
        raise InvalidOutput(what, "sent")


def _addressee(conversation: Conversation, write: str) -> Address | None:
    written: Message | None = next((m for m in reversed(conversation.sent) if m.id == write), None)
    return written.payload.to if written and isinstance(written.payload, Write) else None
