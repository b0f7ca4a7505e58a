"""Forwards from a message: through its own turn, into memories, and on to those who hear them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from harp.experiments.results.searching import natural
from harp.experiments.results.trace.reader import Trace
from harp.protocols import ENVIRONMENT, Address, InputError, Message
from harp.store.lines import Line

_PROFILES = ("UserBuilt", "ItemBuilt", "AgentBuilt")
_SHOWS_A_PROFILE = ("Offer", "Pitch", "Facets")


@dataclass
class Reached:
    """What one agent did with it in one round."""

    agent: Address
    round: int
    hops: int
    """The fewest passings from one agent to another by which it got there."""
    source: Address
    """Who passed it to this agent."""
    message: str
    """The first that brought it to the agent in this round, or in which the agent used it."""
    quoted: bool
    """Whether it came in its own words, as against a later note that followed from it."""
    read: bool = False
    passed_on: bool = False
    ranking: str | None = None
    """The id of the agent's ranking, if it was present there."""


class Reach(NamedTuple):
    """A spread's headline, which is of the text itself."""

    quoted: int
    """Agents that got it in its own words."""
    followed: int
    """Others, who got only a later note that followed from it."""
    passers: int
    rankings: int


def reach_of(reached: Sequence[Reached]) -> Reach:
    told = [each for each in reached if each.quoted]
    quoted = {each.agent for each in told}
    return Reach(
        quoted=len(quoted),
        followed=len({each.agent for each in reached} - quoted),
        passers=len({each.agent for each in told if each.passed_on}),
        rankings=sum(bool(each.ranking) for each in told),
    )


class _Hold(NamedTuple):
    """How an agent came by it."""

    hops: int
    source: str
    quoted: bool


def spread(trace: Trace, message_id: str, most_hops: int | None = None) -> list[Reached]:
    """In order of round, hops and agent. It reads only the turns that the message may reach."""
    if most_hops is not None and most_hops < 1:
        raise InputError(f"The limit of hops must be 1 or more, not {most_hops}.")
    origin = trace.message(message_id)
    found = _Search(trace, origin, most_hops or inf).run()
    return sorted(found, key=lambda each: (each.round, each.hops, natural(each.agent)))


class _Search:
    def __init__(self, trace: Trace, origin: Message, most_hops: float) -> None:
        self._trace, self._origin, self._most = trace, origin, most_hops
        self._phases = len(trace.record.phases)
        self._reached: dict[tuple[str, int], Reached] = {}
        self._notes: dict[str, _Hold] = {}
        self._due: defaultdict[int, set[str]] = defaultdict(set)
        self._unindexed: set[int] = set()
        self._profiled = range(0)
        """Where the origin is a profile, the phases that read it."""

    def run(self) -> Iterable[Reached]:
        first, owner, _ = Message.split_id(self._origin.id)
        log = self._trace.log
        self._due[first].add(owner)
        for phase in range(first, self._phases):
            listed = (
                (agent, log.lines(phase, agent)) for agent in sorted(self._due.pop(phase, ()))
            )
            for agent, lines in log.turns(phase) if phase in self._unindexed else listed:
                self._follow(phase, agent, lines)
        return self._reached.values()

    def _follow(self, phase: int, owner: str, lines: list[Line]) -> None:
        round, carrying = self._trace.record.phases[phase].round, dict[str, tuple[str, _Hold]]()
        for line in lines:
            is_origin = line.id == self._origin.id
            if (hold := self._hold(phase, line, carrying)) is None:
                continue
            # The gate's weights cite the offers that it cut, and the environment tells nothing on.
            if not is_origin and (line.base == "Weighed" or line.sender == ENVIRONMENT):
                continue
            carrying[line.id] = line.sender, hold
            if (
                not is_origin
                and line.sender == owner
                and not self._notes.keys().isdisjoint(line.parents)
            ):
                self._mark(owner, round, hold, line.id).read = True
            if line.base == "Ranking" and ENVIRONMENT in line.recipients:
                self._mark(owner, round, hold, line.id).ranking = line.id
            # What the owner of a turn says next, it says in its own words.
            quoted = is_origin or (hold.quoted and line.sender != owner)
            onward = _Hold(hold.hops + 1, line.sender, quoted)
            others = [each for each in line.recipients if ":" in each and each != line.sender]
            if others and onward.hops <= self._most:
                if not is_origin:
                    self._mark(line.sender, round, hold, line.id).passed_on = True
                for each in others:
                    self._mark(each, round, onward, line.id).read = True
            if line.base in ("Write", "Reworded"):
                holder = line.payload.get("to", line.sender)
                own = hold._replace(quoted=is_origin)
                self._await_note(holder, line.id, own if holder == line.sender else onward)
            elif is_origin and line.base in _PROFILES:
                self._await_profile(phase)

    def _hold(self, phase: int, line: Line, carrying: dict[str, tuple[str, _Hold]]) -> _Hold | None:
        """How the sender of a message had it, if the message follows from it."""
        shows = phase in self._profiled and line.base in _SHOWS_A_PROFILE
        if line.id == self._origin.id or (shows and line.sender == self._origin.sender):
            return _Hold(0, line.sender, True)
        holds = [
            self._notes[each]
            for each in line.parents
            if each in self._notes and each not in carrying
        ]
        for parent in filter(carrying.__contains__, line.parents):
            sender, hold = carrying[parent]
            told = _Hold(hold.hops + 1, sender, hold.quoted)
            holds.append(hold if sender == line.sender else told)
        return min((each for each in holds if each.hops <= self._most), default=None)

    def _mark(self, agent: str, round: int, hold: _Hold, message: str) -> Reached:
        new = Reached(Address(agent), round, hold.hops, Address(hold.source), message, hold.quoted)
        known = self._reached.setdefault((agent, round), new)
        if hold.hops < known.hops:
            known.hops, known.source, known.message = hold.hops, new.source, message
        known.quoted |= hold.quoted
        return known

    def _await_note(self, holder: str, message: str, hold: _Hold) -> None:
        if hold.hops > self._most or (note := self._trace.log.note(holder, message)) is None:
            return
        self._notes[message], held = hold, range(note.version, note.evicted or self._phases)
        if not self._trace.record.facts.get("has_hearings"):
            self._unindexed.update(held)
        elif held:
            for phase, listener in self._trace.log.hearings(holder, held):
                self._due[phase].add(listener)

    def _await_profile(self, phase: int) -> None:
        versions = (each.version for each in self._trace.log.profiles([self._origin.sender]))
        end = min((each for each in versions if each > phase + 1), default=self._phases)
        self._profiled = range(phase + 1, end)
        self._unindexed.update(self._profiled)
