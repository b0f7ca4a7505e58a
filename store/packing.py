"""A turn as one compressed row, which refers to profiles, notes and descriptions by key."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, repeat
from typing import Any, cast

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json

from harp.protocols import (
    Address,
    Description,
    Event,
    ItemBuilt,
    ItemCard,
    Payload,
    Profile,
    Result,
    UserProfile,
)
from harp.protocols.columns import Offers, Pitches, Statement
from harp.protocols.effects import effects_of
from harp.protocols.messages import shipped_base
from harp.protocols.transcript import Answers, Entry, Sent
from harp.store.compression import compress, decompress
from harp.store.events import Part, pack_events

Row = tuple[object, ...]
MOST_KEYS = 200_000
_NO_EVIDENCE: dict[str, float] = {}


COLUMNS = {
    "turns": ("phase", "agent", "tally", "body"),
    "profiles": ("agent", "version", "message", "body"),
    "notes": ("agent", "message", "version", "round", "replaces", "text", "author"),
    "descriptions": ("agent", "digest", "body"),
    "hearings": ("phase", "listener", "agents"),
    "results": ("user", "round", "final", "body"),
    "deeds": ("phase", "agent", "body"),
    "events": ("phase", "part", "agent", "round", "body"),
}


@dataclass
class Batch:
    """Finished turns as rows for each table: plain data, which can cross between processes.

    An address is plain text here, which SQLite and pickle take many times sooner.
    """

    turns: list[Row] = field(default_factory=list)
    profiles: list[Row] = field(default_factory=list)
    notes: list[Row] = field(default_factory=list)
    descriptions: list[Row] = field(default_factory=list)
    hearings: list[Row] = field(default_factory=list)
    """The agents are a list in JSON, and each becomes a row."""
    results: list[Row] = field(default_factory=list)
    deeds: list[Row] = field(default_factory=list)
    events: list[Row] = field(default_factory=list)

    def agents(self) -> list[str]:
        return [str(turn[1]) for turn in self.turns]

    def outcomes(self) -> set[int]:
        """A hash of each thing that these turns leave for later ones, or for the results."""
        results = (decompress(cast(bytes, row[-1])) for row in self.results)
        rows = (*self.profiles, *self.notes, *self.deeds, *self.events)
        return {*map(hash, results), *map(hash, rows)}


def _to_json(kind: Any) -> Callable[[Any], bytes]:
    """With no type to go by, pydantic takes fifty times as long over an `Address`."""
    return TypeAdapter(kind).serializer.to_json


_names = _to_json(tuple[str, ...])
_offers = _to_json(list[tuple[str, str, int, float]])
_vouching_offers = _to_json(list[tuple[str, str, int, float, dict[str, float]]])
_pitches = _to_json(list[tuple[str, str, int, dict[str, float]]])


class Packer:
    """Packs turns. A description is stored once, however many turns hold it."""

    def __init__(self) -> None:
        self._batch = Batch()
        self._offered: dict[int, str] = {}
        self._pitched: dict[int, str] = {}
        """With `_offered`, the keys of statements, by their serial numbers."""
        self._written: dict[Address, str] = {}

    def take(self) -> Batch:
        """All that was added since this was last called."""
        batch, self._batch = self._batch, Batch()
        for keys in (self._offered, self._pitched, self._written):
            if len(keys) > MOST_KEYS:
                keys.clear()
        return batch

    def add(
        self,
        phase: int,
        agent: Address,
        transcript: Sequence[Entry],
        tally: Mapping[str, float],
        results: Sequence[Result] = (),
        *,
        traced: bool = True,
        unstored: Callable[[Address], bool] | None = None,
    ) -> None:
        """`unstored` tells whose profiles no message built. They are kept with the descriptions."""
        batch, name = self._batch, str(agent)
        body = self._body(phase, name, transcript, unstored) if traced else None
        batch.turns.append((phase, name, to_json(tally).decode() if tally else None, body))
        acting = [entry.message for entry in transcript if type(entry) is Sent]
        profiles, notes, deeds = effects_of(acting, phase)
        if deeds:
            done = to_json([(*deed, shipped_base(type(deed.act))) for deed in deeds]).decode()
            batch.deeds.append((phase, name, done))
        for owner, version, message, profile in profiles:
            dumped = to_json(profile) if isinstance(profile, Payload) else _briefly(profile)
            batch.profiles.append((str(owner), version, message, dumped.decode()))
        for owner, version, note, replaces, _ in notes:
            author = None if note.author == agent else str(note.author)
            row = str(owner), note.message, version, note.round, int(replaces), note.text, author
            batch.notes.append(row)
        for each in results:
            batch.results.append((each.user, each.round, int(each.final), compress(_briefly(each))))

    def add_events(self, phase: int, agent: Address, events: Sequence[Event]) -> None:
        """Those of one turn."""
        if events:
            row = phase, int(Part.TURN), str(agent), events[0].round, pack_events(events, agent)
            self._batch.events.append(row)

    def _body(
        self,
        phase: int,
        agent: str,
        transcript: Sequence[Entry],
        unstored: Callable[[Address], bool] | None,
    ) -> bytes:
        places: dict[str, int] = {}
        entries: list[bytes] = []
        quoting: set[Address] = set()
        for entry in transcript:
            if isinstance(entry, Answers):
                entries.append(self._answers(entry, places[entry.asked.id], unstored))
                places.update(zip(entry.payloads.ids, count(len(places))))
                quoting.update([each.sender for each in entry.payloads.said if each.memory])
                continue
            message = entry.message
            # A parent in the same turn goes by its place.
            parents = list(map(places.get, message.parents, message.parents))
            if str in map(type, parents):
                quoting.add(message.sender)
            entries.append(_entry(entry, parents, alone=len(transcript) == 1))
            places[message.id] = len(places)
        if quoting:
            self._batch.hearings.append((phase, agent, _names(tuple(quoting)).decode()))
        return compress(b"[%b]" % b",".join(entries))

    def _answers(
        self, answers: Answers, asked: int, unstored: Callable[[Address], bool] | None
    ) -> bytes:
        """A list for each, where any other message is a dictionary."""
        payloads = answers.payloads
        if type(payloads) is Pitches:
            known = self._pitched.get
            keys = [known(each.serial) or self._pitch_key(each) for each in payloads.said]
            evidence = [each or _NO_EVIDENCE for each in payloads.evidence]
            return _pitches(list(zip(payloads.senders, keys, repeat(asked), evidence)))[1:-1]
        assert type(payloads) is Offers
        known = self._offered.get
        keys = [known(each.serial) or self._offer_key(each, unstored) for each in payloads.said]
        rows: list[Row] = list(zip(payloads.senders, keys, repeat(asked), payloads.bases))
        if not any(payloads.vouches):
            return _offers(rows)[1:-1]
        vouches = [each or {} for each in payloads.vouches]
        return _vouching_offers([(*row, v) for row, v in zip(rows, vouches, strict=True)])[1:-1]

    def _offer_key(self, said: Statement, unstored: Callable[[Address], bool] | None = None) -> str:
        profile = said.profile if unstored and unstored(said.sender) else None
        key = self._offered[said.serial] = self._keep(said.sender, said.description, profile)
        return key

    def _pitch_key(self, said: Statement) -> str:
        about = said.description
        if about.card is said.card and not (about.text or about.topics):
            key = self._offered.get(said.serial) or self._offer_key(said)
        else:
            about = Description(card=said.card, notes=about.notes, text=said.pitch_text)
            key = self._keep(said.sender, about)
        return self._pitched.setdefault(said.serial, key)

    def _keep(self, agent: Address, said: Description, profile: Profile | None = None) -> str:
        body = b'{"notes":' + to_json([note.message for note in said.notes])
        body += b',"card":' + _briefly(said.card, ItemCard) if said.card else b""
        body += b',"topics":' + to_json(said.topics) if said.topics else b""
        body += b',"text":' + to_json(said.text) if said.text else b""
        body += b',"profile":%b}' % _briefly(profile, UserProfile) if profile else b"}"
        digest = hashlib.blake2b(body, digest_size=8).hexdigest()
        if self._written.get(agent) != digest:
            self._written[agent] = digest
            self._batch.descriptions.append((str(agent), digest, compress(body)))
        return digest


def _briefly(model: BaseModel, kind: type[BaseModel] | None = None) -> bytes:
    return (kind or model).__pydantic_serializer__.to_json(model, exclude_defaults=True)


def _entry(sent: Sent, parents: list[int | str], *, alone: bool) -> bytes:
    message, sealed = sent
    entry: dict[str, object] = {
        "stage": message.stage,
        "round": message.round,
        "sender": str(message.sender),
        "parents": parents,
    }
    if message.calls:
        entry["calls"] = message.calls
    if extends := shipped_base(kind := type(message.payload)):
        entry["extends"] = extends
    if alone and kind is ItemBuilt:
        sealed = b"null"  # the table of profiles has it
    parts = to_json(entry)[:-1], _names(message.recipients), sealed
    return b'%b,"recipients":%b,"payload":%b}' % parts
