"""A run's log, read a turn at a time. Nothing about one user or one message scans the run."""

import json
import warnings
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property

from harp.experiments.config.settings import Settings
from harp.experiments.config.wording import round_name
from harp.experiments.results.searching import natural
from harp.experiments.results.trace.happenings import VisitStep, steps_of
from harp.experiments.results.trace.turns import LoggedTurn
from harp.protocols import Address, InputError, Link, Message
from harp.protocols.state import JOINED
from harp.store import Store
from harp.store.runs import RunRecord


class Trace:
    """Remembers the turns and titles that it has read, so make one for each question."""

    def __init__(self, store: Store, record: RunRecord) -> None:
        self.store, self.record, self.log = store, record, store.log(record.id)
        self._turns: dict[tuple[int, Address], LoggedTurn] = {}
        self._titles: dict[str, str] = {}

    @cached_property
    def settings(self) -> Settings:
        return Settings.model_validate(self.record.settings)

    @cached_property
    def kinds(self) -> list[str]:
        """With any that an intervention added, and that took a turn."""
        names = (phase.name for phase in self.record.phases)
        later = [name.removesuffix(" turns") for name in names if name.endswith(" turns")]
        return list(dict.fromkeys(["user", "item", *self.settings.agents, *later]))

    def address(self, name: str) -> Address:
        """Of a user's id, or of `KIND:ID`. A user whose id looks like that comes first."""
        user, other = Address.user(name), Address(name)
        if other.kind in self.kinds and other.id and not next(self.turns(user), None):
            return other
        return user

    def every_turn(self, rounds: Iterable[int] | None = None) -> Iterator[LoggedTurn]:
        """Each user's in order of id, and then the other agents' own, less items' profiles."""
        wanted = None if rounds is None else set(rounds)
        for user in self.users():
            yield from self.turns(Address.user(user), wanted)
        for phase, info in enumerate(self.record.phases):
            if info.name.endswith(" turns") and (wanted is None or info.round in wanted):
                agents = sorted(self.log.agents(phase, traced=True))
                yield from (self._read(phase, agent) for agent in agents if not agent.is_user)

    def visit(self, user: Address, round: int) -> list[VisitStep]:
        """What a user did in a round of the run, if that is one of a loop's."""
        number = self.loop_round(round)
        events = list(self.log.events(round=number, agent=user)) if number else []
        self.learn(each.item for each in events if each.item)
        return steps_of(events)

    def links(self) -> list[Link]:
        for version, summary in self.log.artifact_summaries().items():
            if JOINED in summary and (census := self.log.artifact(version)):
                listed = json.loads(zlib.decompress(census.data))
                return [Link(Address(source), Address(to), *rest) for source, to, *rest in listed]
        return []

    def loop_round(self, round: int) -> int:
        """The closed loop's own count, which starts after the warm-up; 0 outside the loop."""
        return max(0, round - self.settings.warmup_rounds) if self.settings.loop.rounds else 0

    def round_name(self, round: int) -> str:
        is_loop = bool(self.settings.loop.rounds)
        return round_name(round, self.settings.warmup_rounds, is_loop=is_loop)

    def heading(self, phase: int) -> str:
        info = self.record.phases[phase]
        if self.settings.loop.rounds and not self.loop_round(info.round):
            return f"Before round 1: {info.name}"
        return f"{self.round_name(info.round).capitalize()}: {info.name}"

    @cached_property
    def partial(self) -> str:
        """Why the log lacks some messages, if it does."""
        if (share := self.settings.trace_share) < 1:
            return f"only {share:.0%} of the agents kept their messages (trace_share={share:g})"
        return "" if self.record.status == "done" else f"the run is {self.record.status}"

    def turn(self, phase: int, agent: Address) -> LoggedTurn:
        """It has no messages if it was not taken, or is outside the run's `trace_share`."""
        if (phase, agent) not in self._turns:
            self._turns[phase, agent] = self._read(phase, agent)
        return self._turns[phase, agent]

    def turns(self, agent: Address, rounds: Iterable[int] | None = None) -> Iterator[LoggedTurn]:
        """An agent's turns in order, each read when it is reached."""
        wanted = None if rounds is None else set(rounds)
        for phase, info in enumerate(self.record.phases):
            if (wanted is None or info.round in wanted) and (
                turn := self._read(phase, agent)
            ).messages:
                yield turn

    def user(self, user: str) -> list[LoggedTurn]:
        """An agent's turns, or an error that says why there are none."""
        if turns := list(self.turns(agent := self.address(user))):
            return turns
        if not agent.is_user:
            raise InputError(
                f"{agent} has no turn of its own in run {self.record.name!r}. "
                f"For what it said in others' turns, use --sender {agent}."
            )
        raise self.no_turns(user)

    def users(self, *, traced: bool = True) -> list[str]:
        """Those whose messages were kept, or all who took a turn. This reads the run's index."""
        phases = range(len(self.record.phases))
        agents = (each for phase in phases for each in self.log.agents(phase, traced=traced))
        return sorted({each.id for each in agents if each.is_user}, key=natural)

    def no_turns(self, user: str) -> InputError:
        played, idle = self.users(traced=False), f"took no turn in run {self.record.name!r}"
        if user in played and self.settings.trace_share == 1:
            cause = "has sent no message so far"
        elif user in played:
            cause = f"is outside the run's trace_share, {self.settings.trace_share:g}"
        elif self.log.has_answered(Address.user(user)):
            cause = f"{idle}, and only answered others as a neighbour"
        else:
            from harp.experiments.datasets.dataset import Dataset

            dataset = Dataset.from_parts(self.store.datasets.parts(self.record.dataset))
            if not dataset.interactions["user"].eq(user).any():
                return dataset.unknown_user(user, played, f"It {idle}.")
            cause = f"is in the data, but {idle}"
        others = " or ".join(map(repr, self.users()[:3]))
        remedy = f"Try {others}." if others else "To keep every message, run with trace_share=1."
        return InputError(f"User {user!r} {cause}. {remedy}")

    def find(self, message_id: str) -> Message | None:
        try:
            phase, agent, position = Message.split_id(message_id)
        except ValueError:
            return None
        known = 0 <= phase < len(self.record.phases)
        messages = self.turn(phase, agent).messages if known else []
        return messages[position] if 0 <= position < len(messages) else None

    def message(self, message_id: str) -> Message:
        if (found := self.find(message_id)) is None:
            raise InputError(
                f"Run {self.record.name!r} has no message {message_id!r}. An id reads "
                "PHASE/AGENT/N, as in 1/user:42/0, and turns outside trace_share are not kept."
            )
        return found

    def name(self, address: Address) -> str:
        """An item's title, or else the agent's kind and id."""
        return (address.is_item and self.title(address.id)) or address.replace(":", " ", 1)

    def title(self, item: str) -> str:
        self.learn([Address.item(item)])
        return self._titles[item] or self._added_titles.get(item, "")

    @cached_property
    def _added_titles(self) -> dict[str, str]:
        """Of the items that were listed during the run, which its dataset lacks."""
        listings = (e.values["listing"] for e in self.log.barrier_events() if e.kind == "listed")
        return {listing["id"]: listing.get("title", "") for listing in listings}

    def learn(self, addresses: Iterable[Address]) -> None:
        """Fetches titles in one query, ahead of `name`."""
        if items := {a.id for a in addresses if a.is_item and a.id not in self._titles}:
            self._titles |= dict.fromkeys(items, "")
            self._titles |= self.store.datasets.titles(self.record.dataset, items)

    def _read(self, phase: int, agent: Address) -> LoggedTurn:
        info = self.record.phases[phase]
        messages = self.log.messages(phase, agent)
        self.learn(each for m in messages for each in (m.sender, *m.recipients))
        return LoggedTurn(phase, info.name, info.round, agent, messages)


def warn_if_partial(trace: Trace, what: str) -> None:
    if trace.partial:
        warnings.warn(f"These {what} are partial: {trace.partial}.", stacklevel=1)
