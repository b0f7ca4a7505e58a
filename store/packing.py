"""A turn as one compressed row, which refers to profiles, notes and descriptions by key."""

import hashlib
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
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
)
from harp.protocols.effects import effects_of
from harp.protocols.messages import MESSAGE_TYPES, shipped_base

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
        sealed: Sequence[bytes | None],
        tally: Mapping[str, float],
        results: Sequence[Result] = (),
        *,
        traced: bool = True,
    ) -> None:
        """`sealed` has each payload's JSON, or `None` for an answer in the snapshot's own words."""
        batch, body = self._batch, None
        if traced:
            positions = {message.id: position for position, message in enumerate(messages)}
            entries = map(partial(self._entry, positions), messages, sealed)
            body = zlib.compress(b"[%b]" % b",".join(entries), _LEVEL)
        batch.turns.append(
            {"phase": self._phase, "agent": agent, "tally": dict(tally) or None, "body": body}
        )
        acting = [message for message, said in zip(messages, sealed, strict=True) if said]
        profiles, notes = effects_of(acting, self._phase)
        for owner, version, message, profile in profiles:
            dumped = profile.model_dump_json(exclude_defaults=not isinstance(profile, Payload))
            row = {"agent": owner, "version": version, "message": message}
            batch.profiles.append({**row, "body": dumped})
        for owner, version, note, replaces, _ in notes:
            row = {"agent": owner, "version": version, "replaces": replaces}
            author = None if note.author == agent else note.author
            batch.notes.append({**row, **note.model_dump(), "author": author})
        for result in results:
            row = {"user": result.user, "round": result.round, "final": result.final}
            batch.results.append({**row, "body": zlib.compress(to_json(result), _LEVEL)})

    def _entry(self, positions: Mapping[str, int], message: Message, sealed: bytes | None) -> bytes:
        """A list for a plain answer, of which a turn has many; otherwise a dictionary."""
        payload = message.payload
        if sealed is None:
            if type(payload) is Offer:
                said = payload.description
                details: list[object] = [payload.base, *filter(None, [payload.vouches])]
            else:
                assert isinstance(payload, Pitch)
                said = Description(card=payload.card, notes=payload.notes, text=payload.text)
                details = [payload.evidence]
            digest = self._digest(message.sender, said)
            return to_json([message.sender, digest, positions[message.parents[0]], *details])
        entry: Values = {
            "stage": message.stage,
            "round": message.round,
            "sender": message.sender,
            "recipients": message.recipients,
            "parents": [positions.get(parent, parent) for parent in message.parents],
            "calls": message.calls,
        }
        if extends := shipped_base(type(payload)):
            entry["extends"] = extends
        if type(payload) is ItemBuilt and len(positions) == 1:
            sealed = b"null"  # the table of profiles has it
        return b'%b,"payload":%b}' % (to_json(entry)[:-1], sealed)

    def _digest(self, agent: Address, description: Description) -> str:
        known, digest = self._described.get(agent, (None, ""))
        if known is not description and known != description:
            fields = description.model_dump(exclude_defaults=True, exclude={"notes"})
            body = to_json({**fields, "notes": [note.message for note in description.notes]})
            digest = hashlib.blake2b(body, digest_size=8).hexdigest()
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
            said = Description(**{**fields, "notes": [notes[note] for note in fields["notes"]]})
            about = {"sender": sender, "profile": profile(sender, self._phase)}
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
    fields: Values = json.loads(zlib.decompress(descriptions[entry[0], entry[1]]))
    return fields
