"""What may be sent. A message that could not be delivered, applied or stored is refused."""

from typing import cast

from pydantic_core import PydanticSerializationError, to_json

from harp.agents.delivery.conversation import Conversation
from harp.agents.delivery.snapshot import LARGEST_MESSAGE
from harp.agents.guards import InvalidOutput
from harp.graph.world import SELLS
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Act,
    Address,
    AgentBuilt,
    Cue,
    ItemBuilt,
    Listed,
    Message,
    Offer,
    Payload,
    Pitch,
    Ranking,
    Refused,
    Reworded,
    Tip,
    UserBuilt,
    Withdrawn,
    Write,
)
from harp.protocols.columns import Placings
from harp.protocols.effects import BUILT

ROOM_FOR_AN_AGENT = 2 << 10
"""Added for each agent in the case, since a ranking or a gate's weights grow with them."""
LARGEST_TURN = 64 << 20
MOST_MESSAGES = 100_000
NO_AGENT = (STORE,), (ENVIRONMENT,)

_RULED = frozenset({*BUILT, Act, Write, Refused, Reworded, Offer, Pitch})
_PROFILE_OF_KIND = {"user": UserBuilt, "item": ItemBuilt}


def sealed(talk: Conversation, payload: Payload, recipients: int) -> bytes:
    """The payload as it will be stored, whatever is done to it later."""
    try:
        body = _ranking_json(payload) if type(payload) is Ranking else to_json(payload)
    except PydanticSerializationError as error:
        raise InvalidOutput(f"a {payload.kind} that cannot be stored ({error})", "sent") from None
    most = LARGEST_MESSAGE + ROOM_FOR_AN_AGENT * (recipients + len(talk.heard) + len(talk.pitches))
    if len(body) > most:
        raise InvalidOutput(
            f"a {payload.kind} of {len(body):,} bytes; the limit is {most:,}", "sent"
        )
    talk.size += len(body)
    if talk.size > LARGEST_TURN or talk.count > MOST_MESSAGES:
        limits = f"{MOST_MESSAGES:,} messages and {LARGEST_TURN >> 20} MiB"
        raise InvalidOutput(f"more than one turn may hold, which is {limits}", "sent")
    return body


def _ranking_json(ranking: Ranking) -> bytes:
    if not isinstance(placings := cast(object, ranking.placings), Placings):
        return to_json(ranking)
    columns = map(str, placings.items), placings.scores, placings.reasons
    none: dict[str, float] = {}
    rows = [
        {"item": item, "score": score, "reason": reason, "signals": none, "points": none}
        for item, score, reason in zip(*columns, strict=True)
    ]
    return to_json({"placings": rows, "kind": "Ranking"})


def check(talk: Conversation, sender: Address, payload: Payload, to: tuple[Address, ...]) -> None:
    what = f"a {type(payload).__name__}"
    for each in () if to in ((sender,), *NO_AGENT) else talk.snapshot.world.strangers(to):
        if each not in (sender, STORE, ENVIRONMENT, *talk.candidates):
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
        _check_act(talk, sender, payload)
    if isinstance(payload, BUILT):
        if not isinstance(payload, right := _PROFILE_OF_KIND.get(sender.kind, AgentBuilt)):
            raise InvalidOutput(
                f"{what} from {sender}, whose profile is a {right.__name__}", "sent"
            )
        if sender != talk.owner:
            raise InvalidOutput(
                f"a profile for {sender}, which it may do only in its own turn", "sent"
            )
    if isinstance(payload, Refused | Reworded) and _addressee(talk, payload.write) != sender:
        raise InvalidOutput(f"{what} of {payload.write!r}, which is no note to {sender}", "sent")
    if (
        isinstance(payload, Offer | Pitch)
        and to != (sender,)
        and sender not in (payload.sender, representative(talk, payload.sender))
    ):
        raise InvalidOutput(f"{what} in the name of {payload.sender}, from {sender}", "sent")


def representative(talk: Conversation, item: Address) -> Address | None:
    """The agent that speaks for an item, if one does."""
    for kind, agent in talk.snapshot.pipeline.agents.items():
        if agent.speaks_for:
            for source in talk.snapshot.world.linked(item, agent.speaks_for, back=True):
                if source.kind == kind and source not in talk.snapshot.without.silent:
                    return source
    return None


def _check_act(talk: Conversation, sender: Address, act: Act) -> None:
    world, what = talk.snapshot.world, f"a {act.kind}"
    if sender != talk.owner or not (talk.sent and isinstance(talk.sent[0].payload, Cue)):
        raise InvalidOutput(
            f"{what} from {sender}, which it may do only in a turn after a Cue", "sent"
        )
    if isinstance(act, Listed) and (not act.item.id or world.knows(Address.item(act.item.id))):
        raise InvalidOutput(f"{what} of item {act.item.id!r}, which is not a new id", "sent")
    named = act.item if isinstance(act, Tip) else act.like if isinstance(act, Listed) else None
    if named is not None and not (named.is_item and world.knows(named)):
        raise InvalidOutput(
            f"{what} of {named!r}, which is not the address of a known item", "sent"
        )
    sold = world.linked(sender, SELLS)
    if isinstance(act, Withdrawn) and (others := [i for i in act.items if i not in sold]):
        raise InvalidOutput(
            f"{what} of {others[0]}, which {sender} has no `{SELLS}` link to", "sent"
        )


def _addressee(talk: Conversation, write: str) -> Address | None:
    written: Message | None = next((m for m in reversed(talk.sent) if m.id == write), None)
    return written.payload.to if written and isinstance(written.payload, Write) else None
