"""Provenance: a message, the messages behind it, and the feedback that wrote what they quote."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from harp.experiments.results.trace.reader import Trace
from harp.protocols import ENVIRONMENT, Message, Offer, Pitch, Weighed


@dataclass
class Cause:
    message: Message
    causes: list["Cause"] = field(default_factory=list)
    lost: int = 0
    """How many more causes were in turns outside the run's `trace_share`."""

    def walk(self, depth: int = 0) -> Iterator[tuple[int, Message]]:
        """This message and all behind it, each with its distance."""
        yield depth, self.message
        for cause in self.causes:
            yield from cause.walk(depth + 1)


def causes(trace: Trace, message_id: str) -> Cause:
    """A tree that holds each message as near to the root as it can be.

    It covers the message's own turn. In an earlier turn it takes the message that was quoted and
    the environment's feedback behind that; ask about one of those to go further back.
    """
    root = Cause(trace.message(message_id))
    home, seen, queue = _turn_of(message_id), {root.message.id}, deque([root])
    while queue:
        node = queue.popleft()
        away = _turn_of(node.message.id) != home
        for parent in _parents(trace, node.message, is_root=node is root):
            if parent in seen or (away and _turn_of(parent) != _turn_of(node.message.id)):
                continue
            if (found := trace.find(parent)) is None:
                node.lost += 1
            elif not away or found.sender == ENVIRONMENT:
                # One outcome may have written many notes, and is shown under each.
                seen.update(() if away else [parent])
                node.causes.append(Cause(found))
        queue += node.causes
    return root


def effects(trace: Trace, message: Message) -> list[Message]:
    """What a message led to within its turn."""
    phase, agent, _ = Message.split_id(message.id)
    return [each for each in trace.turn(phase, agent).messages if message.id in each.parents]


def _parents(trace: Trace, message: Message, *, is_root: bool) -> list[str]:
    if (
        isinstance(message.payload, Offer | Pitch)
        and not is_root
        and message.payload.sender == message.sender
    ):
        return list(message.parents[1:])  # the notes that it quotes; every answer has the enquiry
    if not isinstance(message.payload, Weighed):
        return list(message.parents) if is_root or message.sender != ENVIRONMENT else []
    # The gate read a profile, and every offer. Those that it kept are reached through the facets.
    phase, agent, _ = Message.split_id(message.id)
    built = [each.message for each in trace.log.profiles([agent]) if each.version <= phase]
    return [*built[-1:], *(message.parents if is_root else ())]


def _turn_of(message_id: str) -> str:
    return message_id.rpartition("/")[0]
