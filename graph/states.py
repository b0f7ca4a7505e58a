"""Agents' profiles and memories, of which only those in use are held as objects."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from cachebox import LRUCache

from harp.protocols import Address, Note, Payload, Profile
from harp.protocols.base import slim

T = TypeVar("T")

MOST_CACHED = 36_000
"""Agents. It bounds the memory that a population takes as Python objects."""
FEW_CACHED = 8_000
"""For what is quick to make again, or is mostly needed once in a phase."""

Profiles = Mapping[Address, Profile | Payload]
Memories = Mapping[Address, tuple[Note, ...]]


class Source(Protocol):
    """Where they are kept. An agent that has none is left out of the answer."""

    def profiles(self, agents: Sequence[Address]) -> Profiles: ...

    def memories(self, agents: Sequence[Address]) -> Memories: ...


class States:
    def __init__(self) -> None:
        self._source: Source | None = None
        self._held_profiles: dict[Address, Profile | Payload] = {}
        self._held_memories: dict[Address, tuple[Note, ...]] = {}
        """With `_held_profiles`, those that no source has."""
        self._profiles: LRUCache[Address, Profile | Payload] = LRUCache(MOST_CACHED)
        self._memories: LRUCache[Address, tuple[Note, ...]] = LRUCache(FEW_CACHED)
        self._profiled: set[Address] = set()
        self._noted: set[Address] = set()
        """With `_profiled`, those whom it is worth asking a source about."""
        self._due: dict[Address, Profile] = {}

    def profile(self, agent: Address) -> Profile | Payload | None:
        if agent not in self._profiled:
            return None
        return self._profiles.get(agent) or self._read_profiles([agent]).get(agent)

    def memory(self, agent: Address) -> tuple[Note, ...]:
        if agent not in self._noted:
            return ()
        return self._memories.get(agent) or self._read_memories([agent]).get(agent, ())

    def fetch(self, agents: Sequence[Address]) -> None:
        """Reads together what would otherwise be read one agent at a time."""
        if wanted := _lacking(agents, self._profiled, self._profiles):
            self._read_profiles(wanted)
        if wanted := _lacking(agents, self._noted, self._memories):
            self._read_memories(wanted)

    def expect(self, agent: Address, profile: Profile) -> None:
        """The source will give this after the barrier, so need not be asked."""
        if len(self._due) < MOST_CACHED:
            self._due[agent] = slim(profile)

    def hold(self, profiles: Profiles, memories: Memories) -> None:
        self._held_profiles.update(profiles)
        self._held_memories.update(memories)
        self.move_on(self._source, profiles, memories)

    def move_on(
        self, source: Source | None, built: Collection[Address], written: Collection[Address]
    ) -> None:
        """`source` is as of a barrier that gave these agents a new profile, and these a note."""
        self._source = source
        self._profiled.update(built)
        self._noted.update(written)
        drop(built, self._profiles)
        drop(written, self._memories)
        self._profiles.update({each: self._due.pop(each) for each in built if each in self._due})

    def _read_profiles(self, agents: Sequence[Address]) -> Profiles:
        found = dict(self._source.profiles(agents)) if self._source else {}
        found |= _among(agents, self._held_profiles)
        self._profiles.update(found)
        return found

    def _read_memories(self, agents: Sequence[Address]) -> Memories:
        found = dict(self._source.memories(agents)) if self._source else {}
        found |= _among(agents, self._held_memories)
        self._memories.update(found)
        return found


def drop(agents: Iterable[Address], cache: LRUCache[Address, Any]) -> None:
    for agent in agents if cache else ():
        cache.pop(agent, None)


def _lacking(
    agents: Iterable[Address], having: Container[Address], cached: LRUCache[Address, Any]
) -> list[Address]:
    return [agent for agent in agents if agent in having and agent not in cached]


def _among(agents: Iterable[Address], held: Mapping[Address, T]) -> dict[Address, T]:
    return {agent: held[agent] for agent in agents if agent in held}
