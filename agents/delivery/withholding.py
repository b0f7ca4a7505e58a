"""For a replay: agents that stay silent, and messages that are not delivered."""

import re
from collections.abc import Iterable

from harp.protocols import Act, Address, Joined, Left, Message, Payload, Rated

_MESSAGE_ID = re.compile(r"\d+/[^:/]+:.*/\d+", re.DOTALL)


def is_message_id(name: str) -> bool:
    return bool(_MESSAGE_ID.fullmatch(name))


class Withholding:
    def __init__(self, names: Iterable[str] = ()) -> None:
        listed = list(names)
        self.messages = {each for each in listed if is_message_id(each)}
        self.silent = {Address(each) for each in listed if not is_message_id(each)}
        self._turns = {Message.split_id(each)[:2] for each in self.messages}

    def may_touch(self, phase: int, owner: Address, agents: Iterable[Address]) -> bool:
        if self.silent and not self.silent.isdisjoint(agents):
            return True
        return (phase, owner) in self._turns

    def bars(self, sender: Address, payload: Payload) -> bool:
        """A silent agent does nothing to the world, and a silent account is never opened."""
        if not (self.silent and isinstance(payload, Act)):
            return False
        is_for_a_user = isinstance(payload, Joined | Left | Rated) and payload.user in self.silent
        return is_for_a_user or sender in self.silent

    def stops(self, id: str, sender: Address, to: Iterable[Address], is_own_question: bool) -> bool:
        """A silent agent still asks in its own turn, so that its case is ranked."""
        if sender in self.silent and not is_own_question:
            return any(each.id and each != sender for each in to) or id in self.messages
        return id in self.messages
