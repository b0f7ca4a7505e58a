"""How a run's conversations went, taken over all of its rounds together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from harp.experiments.config.settings import Settings
from harp.experiments.config.wording import counted
from harp.protocols import Frozen
from harp.store.log import Log

FEW_UNDESCRIBED = 0.05


class Conversations(Frozen):
    """Each counts once, where a mean over rounds would count a round of few as much as any."""

    held: int
    undescribed: int
    """Those in which the person knew no attribute of its wish."""
    success_by_turn: tuple[float, ...]
    """The share that had found the wish by turn 1, 2, and so on to the limit."""

    @property
    def success(self) -> float:
        return self.success_by_turn[-1]

    @property
    def turns(self) -> float:
        """The mean, in which a failure counts as the limit."""
        return 1 + sum(1 - share for share in self.success_by_turn[:-1])

    def describe(self) -> str:
        curve = (f"{turn}: {share:.2f}" for turn, share in enumerate(self.success_by_turn[1:], 2))
        return (
            f"Over all {counted(self.held, 'conversation')}, success is {self.success:.3f}, in "
            f"{self.turns:.2f} turns. Success by turn: {', '.join(curve)}."
        )


def conversations_in(
    log: Log, rounds: Sequence[Mapping[str, Any]], settings: Settings
) -> Conversations | None:
    """`None` unless they were all held to one limit."""
    held, limit = (
        sum(e.get("conversations") or 0 for e in rounds),
        settings.environment.get("turns"),
    )
    has_changed = any("environment" in str([*each.set]) for each in settings.loop.interventions)
    if not (held and isinstance(limit, int)) or has_changed:
        return None
    kinds = ("found", "wished")
    events = [e for e in log.events() if e.kind in kinds and e.round <= len(rounds)]
    found = Counter(each.values.get("turns") for each in events)
    undescribed = sum(each.values.get("attributes") == [] for each in events)
    totals = accumulate(found[turn] for turn in range(1, limit + 1))
    return Conversations(
        held=held, undescribed=undescribed, success_by_turn=tuple(total / held for total in totals)
    )


def cautions_for(held: Conversations | None, rounds: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if held and held.undescribed > FEW_UNDESCRIBED * held.held:
        yield (
            f"In {held.undescribed:,} of {counted(held.held, 'conversation')} the person knew no "
            "attribute of its wish. Unless it is forgetful, those items have no categories."
        )
    if empty := [each["round"] for each in rounds if each.get("conversations") == 0]:
        yield (
            f"From round {empty[0]} nobody had a wish left: a person has one for each of its "
            "held-out items. For more, give the data a test split or data.test_from."
        )
