"""A run's log, read a turn at a time. Nothing about one user or one message scans the run."""

from collections.abc import Iterable, Iterator

from harp.experiments.trace.turns import Turn
from harp.protocols import Address, InputError, Message
from harp.protocols.errors import unknown
from harp.store import Store
from harp.store.runs import RunRecord


class Trace:
    """Remembers the turns and titles that it has read, so make one for each question."""

    def __init__(self, store: Store, record: RunRecord) -> None:
        self.store, self.record, self.log = store, record, store.log(record.id)
        self._turns: dict[tuple[int, Address], Turn] = {}
        self._titles: dict[str, str] = {}

    def turn(self, phase: int, agent: Address) -> Turn:
        """It has no messages if it was not taken, or is outside the run's `trace_share`."""
        if (phase, agent) not in self._turns:
            self._turns[phase, agent] = self._read(phase, agent)
        return self._turns[phase, agent]

    def turns(self, agent: Address, rounds: Iterable[int] | None = None) -> Iterator[Turn]:
        """An agent's turns in order, each read when it is reached."""
        wanted = None if rounds is None else set(rounds)
        for phase, info in enumerate(self.record.phases):
            if (wanted is None or info.round in wanted) and (
                turn := self._read(phase, agent)
            ).messages:
                yield turn

    def user(self, user: str) -> list[Turn]:
        """A user's turns, or an error that says why there are none."""
        if turns := list(self.turns(Address.user(user))):
            return turns
        raise self.no_turns(user)

    def users(self) -> list[str]:
        """All who have taken a turn. This reads the whole run's index."""
        phases = range(len(self.record.phases))
        return sorted({a.id for phase in phases for a in self.log.agents(phase) if a.is_user})

    def no_turns(self, user: str) -> InputError:
        played = self.users()
        if user not in played:
            return unknown("user", user, played, f"It took no turn in run {self.record.name!r}.")
        if self.record.settings.get("trace_share") != 1:
            return InputError(f"User {user!r} is outside the run's trace_share. Try another.")
        return InputError(f"User {user!r} has sent no message so far. Try another.")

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
        self.learn([address])
        return (address.is_item and self._titles[address.id]) or address.replace(":", " ", 1)

    def learn(self, addresses: Iterable[Address]) -> None:
        """Fetches titles in one query, ahead of `name`."""
        if items := {a.id for a in addresses if a.is_item and a.id not in self._titles}:
            self._titles |= dict.fromkeys(items, "")
            self._titles |= self.store.datasets.titles(self.record.dataset, items)

    def _read(self, phase: int, agent: Address) -> Turn:
        info = self.record.phases[phase]
        messages = self.log.messages(phase, agent)
        self.learn(each for m in messages for each in (m.sender, *m.recipients))
        return Turn(phase, info.name, info.round, agent, messages)
