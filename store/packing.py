"""A turn as one compressed row, which refers to profiles, notes and descriptions by key."""

import hashlib
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, cast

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
    UserProfile,
)
from harp.protocols.effects import effects_of
from harp.protocols.messages import MESSAGE_TYPES, shipped_base
from harp.protocols.transcript import Answers, Entry, Sent

Values = dict[str, Any]


@dataclass
class Batch:
    """Finished turns as rows for each table: plain data, which can cross between processes."""

    turns: list[Values] = field(default_factory=list)
    profiles: list[Values] = field(default_factory=list)
    notes: list[Values] = field(default_factory=list)
    descriptions: list[Values] = field(default_factory=list)
    hearings: list[Values] = field(default_factory=list)
    results: list[Values] = field(default_factory=list)
    deeds: list[Values] = field(default_factory=list)


class Packer:
    """Packs turns, a phase at a time. An agent has one description in a phase."""

    def __init__(self, phase: int) -> None:
        self._phase = phase
        self._batch = Batch()
        self._digests: dict[Address, str] = {}
        self._pitched: dict[Address, str] = {}
        self._written: dict[Address, str] = {}

    def for_phase(self, phase: int) -> "Packer":
        if phase != self._phase:
            self._phase, self._digests, self._pitched = phase, {}, {}
        return self

    def take(self) -> Batch:
        """All that was added since this was last called."""
        batch, self._batch = self._batch, Batch()
        return batch

    def add(
        self,
        agent: Address,
        transcript: Sequence[Entry],
        tally: Mapping[str, float],
        results: Sequence[Result] = (),
        *,
        traced: bool = True,
        unstored: Callable[[Address], bool] | None = None,
    ) -> None:
        """`unstored` tells whose profiles no message built. They are kept with the descriptions."""
        batch, body = self._batch, None
        if traced:
            stem, alone = Message.make_id(self._phase, agent, 0)[:-1], len(transcript) == 1
            entries = [
                _entry(each, stem, alone)
                if isinstance(each, Sent)
                else self._answers(each, stem, unstored)
                for each in transcript
            ]
            body = _compress(b"[%b]" % b",".join(entries))
            for speaker in _quoting(transcript, stem):
                batch.hearings.append({"agent": speaker, "phase": self._phase, "listener": agent})
        counts = to_json(tally).decode() if tally else None
        batch.turns.append({"phase": self._phase, "agent": agent, "tally": counts, "body": body})
        acting = [entry.message for entry in transcript if isinstance(entry, Sent)]
        profiles, notes, deeds = effects_of(acting, self._phase)
        if deeds:
            done = to_json([(*deed, shipped_base(type(deed.act))) for deed in deeds]).decode()
            batch.deeds.append({"phase": self._phase, "agent": agent, "body": done})
        for owner, version, message, profile in profiles:
            dumped = profile.model_dump_json(exclude_defaults=not isinstance(profile, Payload))
            row = {"agent": owner, "version": version, "message": message}
            batch.profiles.append({**row, "body": dumped})
        for owner, version, note, replaces, _ in notes:
            row = {"agent": owner, "version": version, "replaces": replaces}
            author = None if note.author == agent else note.author
            batch.notes.append({**row, **vars(note), "author": author})
        for result in results:
            row = {"user": result.user, "round": result.round, "final": result.final}
            batch.results.append({**row, "body": _compress(to_json(result))})

    def _answers(
        self, answers: Answers, stem: str, unstored: Callable[[Address], bool] | None
    ) -> bytes:
        """A list for each, where any other message is a dictionary."""
        asked = int(answers.asked.id.removeprefix(stem))
        known, pitched = self._digests, self._pitched
        rows: list[tuple[object, ...]] = []
        for payload, said in zip(answers.payloads, answers.said, strict=True):
            sender = payload.sender
            if type(payload) is Pitch:
                digest = pitched.get(sender) or self._pitch_digest(payload, said)
                rows.append((sender, digest, asked, payload.evidence))
                continue
            offer = cast(Offer, payload)
            if sender not in known:
                self._digest(sender, said, offer.profile if unstored and unstored(sender) else None)
            row = sender, known[sender], asked, offer.base
            rows.append((*row, offer.vouches) if offer.vouches else row)
        return to_json(rows)[1:-1]

    def _pitch_digest(self, pitch: Pitch, said: Description) -> str:
        sender = pitch.sender
        if said.card is pitch.card and not (said.text or said.topics):
            digest = self._digests.get(sender) or self._digest(sender, said)
        else:
            digest = self._keep(
                sender, Description(card=pitch.card, notes=pitch.notes, text=pitch.text)
            )
        return self._pitched.setdefault(sender, digest)

    def _digest(self, agent: Address, said: Description, profile: Profile | None = None) -> str:
        return self._digests.setdefault(agent, self._keep(agent, said, profile))

    def _keep(self, agent: Address, said: Description, profile: Profile | None = None) -> str:
        fields = said.model_dump(exclude_defaults=True, exclude={"notes"})
        fields |= {"profile": profile.model_dump(exclude_defaults=True)} if profile else {}
        body = to_json({**fields, "notes": [note.message for note in said.notes]})
        digest = hashlib.blake2b(body, digest_size=8).hexdigest()
        if self._written.get(agent) != digest:
            self._written[agent] = digest
            self._batch.descriptions.append(
                {"agent": agent, "digest": digest, "body": _compress(body)}
            )
        return digest


def _entry(sent: Sent, stem: str, alone: bool) -> bytes:
    """A parent in the same turn goes by its place."""
    message, sealed = sent
    entry: Values = {
        "stage": message.stage,
        "round": message.round,
        "sender": message.sender,
        "recipients": message.recipients,
        "parents": [
            int(place)
            if (place := parent.removeprefix(stem)).isdecimal() and place != parent
            else parent
            for parent in message.parents
        ],
        "calls": message.calls,
    }
    if extends := shipped_base(type(message.payload)):
        entry["extends"] = extends
    if alone and type(message.payload) is ItemBuilt:
        sealed = b"null"  # the table of profiles has it
    return b'%b,"payload":%b}' % (to_json(entry)[:-1], sealed)


def _quoting(transcript: Sequence[Entry], stem: str) -> set[Address]:
    """Those who cited a message of another turn."""
    found = set()
    for entry in transcript:
        if isinstance(entry, Answers):
            pairs = zip(entry.payloads, entry.said, strict=True)
            found.update([payload.sender for payload, said in pairs if said.notes])
        elif not all(map(str.startswith, entry.message.parents, repeat(stem))):
            found.add(entry.message.sender)
    return found


def _compress(body: bytes) -> bytes:
    # Setting up zlib's full tables would take longer than compressing a short text.
    small = len(body) < 2048
    packer = zlib.compressobj(1, wbits=11 if small else 14, memLevel=3 if small else 7)
    return packer.compress(body) + packer.flush()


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
    fields: Values = json.loads(zlib.decompress(descriptions[entry[0], entry[1]]))
    return fields
