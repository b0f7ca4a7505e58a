"""A turn as one compressed row, which refers to profiles, notes and descriptions by key."""

import hashlib
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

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
    Result,
    Transmit,
    UserBuilt,
    Write,
)
from harp.protocols.messages import MESSAGE_TYPES

Values = dict[str, Any]
_LEVEL = 3


@dataclass
class Batch:
    """Finished turns as rows for each table: plain data, which can cross between processes."""

    turns: list[Values] = field(default_factory=list)
    profiles: list[Values] = field(default_factory=list)
    notes: list[Values] = field(default_factory=list)
    descriptions: list[Values] = field(default_factory=list)
    results: list[Values] = field(default_factory=list)


class Packer:
    """Packs the turns of one phase."""

    def __init__(self, phase: int) -> None:
        self._phase = phase
        self._batch = Batch()
        self._described: dict[Address, tuple[Description, str]] = {}

    def for_phase(self, phase: int) -> "Packer":
        return self if phase == self._phase else Packer(phase)

    def take(self) -> Batch:
        """All that was added since this was last called."""
        batch, self._batch = self._batch, Batch()
        return batch

    def add(
        self,
        agent: Address,
        messages: Sequence[Message],
        tally: Mapping[str, float],
        result: Result | None = None,
        *,
        traced: bool = True,
    ) -> None:
        body = None
        if traced:
            positions = {message.id: position for position, message in enumerate(messages)}
            entries = [self._entry(message, positions) for message in messages]
            body = zlib.compress(to_json(entries), _LEVEL)
        turn = {"phase": self._phase, "agent": agent, "tally": dict(tally) or None, "body": body}
        self._batch.turns.append(turn)
        for message in messages:
            if message.stage != "transmit":
                self._stage_write(agent, message)
        if result:
            row = {"user": result.user, "round": result.round, "final": result.final}
            self._batch.results.append({**row, "body": zlib.compress(to_json(result), _LEVEL)})

    def _stage_write(self, agent: Address, message: Message) -> None:
        payload, row = message.payload, {"version": self._phase + 1, "message": message.id}
        if isinstance(payload, Write):
            note = {"round": message.round, "replaces": payload.replace, "text": payload.text}
            self._batch.notes.append({**row, **note, "agent": payload.to})
        elif isinstance(payload, ItemBuilt | UserBuilt):
            body = payload.profile.model_dump_json(exclude_defaults=True)
            self._batch.profiles.append({**row, "agent": agent, "body": body})

    def _entry(self, message: Message, positions: Mapping[str, int]) -> list[Any] | Values:
        """A list for a speaker's answer, of which a turn has many; otherwise a dictionary."""
        payload = message.payload
        if message.sender != message.recipients[0]:
            if type(payload) is Offer:
                digest = self._digest(payload.sender, payload.description)
                entry = [payload.sender, digest, positions[message.parents[0]], payload.base]
                return [*entry, payload.vouches] if payload.vouches else entry
            if type(payload) is Pitch:
                description = Description(card=payload.card, notes=payload.notes)
                digest = self._digest(payload.sender, description)
                return [payload.sender, digest, positions[message.parents[0]], payload.evidence]
        return {
            "stage": message.stage,
            "round": message.round,
            "sender": message.sender,
            "recipients": message.recipients,
            "parents": [positions.get(parent, parent) for parent in message.parents],
            "payload": None if type(payload) is ItemBuilt else payload,
            "calls": message.calls,
        }

    def _digest(self, agent: Address, description: Description) -> str:
        known, digest = self._described.get(agent, (None, ""))
        if known is not description and known != description:
            fields = description.model_dump(exclude_defaults=True, exclude={"notes"})
            body = to_json({**fields, "notes": [note.message for note in description.notes]})
            digest = hashlib.blake2b(body, digest_size=4).hexdigest()
            self._described[agent] = (description, digest)
            row = {"agent": agent, "digest": digest, "body": zlib.compress(body, _LEVEL)}
            self._batch.descriptions.append(row)
        return digest


class Packed:
    """A row that `Packer` wrote."""

    def __init__(self, phase: int, agent: Address, body: bytes) -> None:
        self._phase = phase
        self._agent = agent
        self._entries = json.loads(zlib.decompress(body))
        self.speakers = {entry[0] for entry in self._entries if isinstance(entry, list)}

    def cited(self, descriptions: Mapping[tuple[str, str], bytes]) -> set[str]:
        """The messages that wrote the notes which the speakers passed on."""
        answers = (entry for entry in self._entries if isinstance(entry, list))
        return {note for entry in answers for note in _fields(descriptions, entry)["notes"]}

    def expand(
        self,
        descriptions: Mapping[tuple[str, str], bytes],
        notes: Mapping[str, Note],
        profile: Callable[[Address, int], Profile | None],
    ) -> list[Message]:
        """The messages as they were sent, given what the row refers to."""
        messages: list[Message] = []
        for position, entry in enumerate(self._entries):
            if isinstance(entry, dict):
                messages.append(self._message(position, entry, profile))
                continue
            sender, asked, detail = Address(entry[0]), messages[entry[2]], entry[3]
            fields = _fields(descriptions, entry)
            said = Description(**{**fields, "notes": [notes[note] for note in fields["notes"]]})
            about = {"sender": sender, "profile": profile(sender, self._phase)}
            messages.append(
                Transmit(
                    id=self._id(position),
                    round=asked.round,
                    sender=sender,
                    recipients=(self._agent,),
                    parents=(asked.id, *fields["notes"]),
                    payload=Pitch(**about, card=said.card, notes=said.notes, evidence=detail)
                    if isinstance(detail, dict)
                    else Offer(**about, description=said, base=detail, vouches=dict(*entry[4:])),
                )
            )
        return messages

    def _message(
        self, position: int, entry: Values, profile: Callable[[Address, int], Profile | None]
    ) -> Message:
        payload = (
            Payload.read(entry["payload"])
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
    fields: Values = json.loads(zlib.decompress(descriptions[entry[0], entry[1]]))
    return fields
