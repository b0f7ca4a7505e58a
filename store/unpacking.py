"""A row that `Packer` wrote, as the messages that were sent."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from harp.protocols import (
    Address,
    Description,
    ItemBuilt,
    Message,
    Note,
    Offer,
    Payload,
    Pitch,
    Profile,
    Transmit,
    UserProfile,
)
from harp.protocols.messages import MESSAGE_TYPES
from harp.store.compression import decompress

Values = dict[str, Any]


class Packed:
    def __init__(self, phase: int, agent: Address, body: bytes) -> None:
        self._phase = phase
        self._agent = agent
        self._entries = json.loads(decompress(body))
        self.speakers = {entry[0] for entry in self._entries if isinstance(entry, list)}

    def cited(self, descriptions: Mapping[tuple[str, str], bytes]) -> set[str]:
        """The messages that wrote the notes which the speakers passed on."""
        answers = (entry for entry in self._entries if isinstance(entry, list))
        return {note for entry in answers for note in _fields(descriptions, entry)["notes"]}

    def expand(
        self,
        descriptions: Mapping[tuple[str, str], bytes],
        notes: Mapping[str, Note],
        profile: Callable[[Address, int], Profile | Payload | None],
    ) -> list[Message]:
        """The messages as they were sent, given what the row refers to."""
        messages: list[Message] = []
        for position, entry in enumerate(self._entries):
            if isinstance(entry, dict):
                messages.append(self._message(position, entry, profile))
                continue
            sender, asked, detail = Address(entry[0]), messages[entry[2]], entry[3]
            fields = _fields(descriptions, entry)
            by_rule = UserProfile(**fields.pop("profile")) if "profile" in fields else None
            said = Description(**{**fields, "notes": [notes[note] for note in fields["notes"]]})
            about = {"sender": sender, "profile": by_rule or profile(sender, self._phase)}
            messages.append(
                Transmit(
                    id=self._id(position),
                    round=asked.round,
                    sender=sender,
                    recipients=(self._agent,),
                    parents=(asked.id, *fields["notes"]),
                    payload=Pitch(
                        **about, card=said.card, notes=said.notes, text=said.text, evidence=detail
                    )
                    if isinstance(detail, dict)
                    else Offer(**about, description=said, base=detail, vouches=dict(*entry[4:])),
                )
            )
        return messages

    def _message(
        self,
        position: int,
        entry: Values,
        profile: Callable[[Address, int], Profile | Payload | None],
    ) -> Message:
        payload = (
            Payload.read(entry["payload"], entry.pop("extends", ""))
            if entry["payload"]
            else ItemBuilt(profile=profile(self._agent, self._phase + 1))
        )
        parents = [self._id(p) if isinstance(p, int) else p for p in entry["parents"]]
        return MESSAGE_TYPES[entry["stage"]].model_validate(
            {**entry, "id": self._id(position), "parents": parents, "payload": payload}
        )

    def _id(self, position: int) -> str:
        return Message.make_id(self._phase, self._agent, position)


def _fields(descriptions: Mapping[tuple[str, str], bytes], entry: list[Any]) -> Values:
    fields: Values = json.loads(decompress(descriptions[entry[0], entry[1]]))
    return fields
