"""What a turn's messages change, once the barrier is passed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harp.protocols.acts import Act, SentAct
from harp.protocols.address import Address
from harp.protocols.keyed import keyed_hash
from harp.protocols.messages import Message, Payload
from harp.protocols.payloads import AgentBuilt, ItemBuilt, Refused, Reworded, UserBuilt, Write
from harp.protocols.profiles import Profile
from harp.protocols.state import Note

BUILT = (ItemBuilt, UserBuilt, AgentBuilt)
_ACTING = frozenset({*BUILT, Act, Write, Refused, Reworded})


class ProfileVersion(NamedTuple):
    agent: Address
    version: int
    """Turns read it from this phase on."""
    message: str
    profile: Profile | Payload


class NoteVersion(NamedTuple):
    agent: Address
    version: int
    note: Note
    replaces: bool
    evicted: int | None = None
    """The first version of the memory that is without it."""


class Effects(NamedTuple):
    profiles: list[ProfileVersion]
    notes: list[NoteVersion]
    deeds: list[SentAct]


def effects_of(messages: Sequence[Message], phase: int) -> Effects:
    """An agent's last profile stands, and each note as its recipient left it."""
    profiles: dict[Address, ProfileVersion] = {}
    notes: dict[str, NoteVersion] = {}
    deeds: list[SentAct] = []
    for message in messages:
        payload, sender = message.payload, message.sender
        if _ACTING.isdisjoint(type(payload).__mro__):  # many times quicker than `isinstance`
            continue
        if isinstance(payload, BUILT):
            profiles[sender] = ProfileVersion(sender, phase + 1, message.id, payload.profile)
        elif isinstance(payload, Write):
            note = Note(text=payload.text, author=sender, round=message.round, message=message.id)
            notes[message.id] = NoteVersion(payload.to, phase + 1, note, payload.replace)
        elif isinstance(payload, Act):
            deeds.append(SentAct(sender, message.recipients, payload))
        elif isinstance(payload, Refused):
            notes.pop(payload.write, None)
        elif isinstance(payload, Reworded) and (written := notes.get(payload.write)):
            note = written.note.model_copy(update={"text": payload.text, "message": message.id})
            notes[payload.write] = written._replace(note=note)
    return Effects(list(profiles.values()), list(notes.values()), deeds)


def in_memory_order(notes: Iterable[NoteVersion], seed: int) -> list[NoteVersion]:
    """One agent's notes, oldest first. Those of one phase go by keyed hash, with its own last."""

    def place(each: NoteVersion) -> tuple[int, bool, int, int, int]:
        author, (_, owner, position) = each.note.author, Message.split_id(each.note.message)
        shuffled = keyed_hash(seed, "notes", each.agent, author, each.note.round)
        turn = 0 if owner == author else keyed_hash(seed, "notes", each.agent, owner)
        return each.version, author == each.agent, shuffled, turn, position

    listed = list(notes)
    return sorted(listed, key=place) if listed[1:] else listed
