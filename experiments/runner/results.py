"""What is recorded of a case, and what a fitter later reads of that."""

from collections.abc import Sequence

from harp.agents import barrier
from harp.agents.delivery.conversation import Conversation
from harp.experiments.config.metrics import measure, own_metrics
from harp.experiments.environments.replay import Replay
from harp.protocols import Address, Outcome, Placing, Result, WarmupRecord
from harp.protocols.address import item_ids
from harp.protocols.columns import Placings
from harp.protocols.results import NO_RANKING, Standing

Fields = dict[str, object]


class Recorder:
    def __init__(self, data: Replay, metrics: Sequence[str]) -> None:
        self._data, self._own_metrics = data, own_metrics(metrics)

    def result(self, conversation: Conversation, **outcome: object) -> Result:
        """Of its current step. `outcome` has the fields that a loop's environment decided."""
        step, fields = conversation.step, _of_the_ranking(conversation)
        if conversation.case and conversation.case.final:
            fields |= self._of_a_test(conversation, conversation.case.candidates)
        else:
            revealed = step.told.target.id if isinstance(step.told, Outcome) else ""
            fields.update(final=False, target=revealed, packed_heard=barrier.heard_in(conversation))
        return Result.model_validate(fields | outcome)

    def _of_a_test(self, conversation: Conversation, given: Sequence[Address]) -> Fields:
        user, snapshot, ranking = (
            conversation.owner,
            conversation.snapshot,
            conversation.step.ranking,
        )
        targets = item_ids(self._data.targets(user, snapshot.round))
        standings: Sequence[Standing | None] = [None] * len(targets)
        if not given:
            standings = self._data.standings(user, snapshot.world)
        ranked = item_ids(Placings.of(ranking.placings if ranking else ()).items)
        return {
            "final": True,
            "target": targets[0],
            "history": item_ids(snapshot.world.interactions(user).ends),
            "standing": standings[0],
            "others": tuple(zip(targets[1:], standings[1:], strict=True)),
            "measured": measure(self._own_metrics, ranked, list(targets)),
        }


def _of_the_ranking(conversation: Conversation) -> Fields:
    step, world = conversation.step, conversation.snapshot.world
    placings: Sequence[Placing] = step.ranking.placings if step.ranking else ()
    placed = Placings.of(placings)
    signals = {} if placed is placings else {p.item: p.signals for p in placings if p.signals}
    return {
        "user": conversation.owner.id,
        "round": conversation.snapshot.round,
        "candidates": item_ids(step.candidates),
        "counts": world.edges.counts(step.candidates),
        "ranking": item_ids(placed.items),
        "scores": placed.scores,
        "failure": "" if step.ranking else step.failure or NO_RANKING,
        "instruction": conversation.instruction,
        "signals": [signals.get(item, {}) for item in step.candidates] if signals else (),
    }


def record_of(result: Result) -> WarmupRecord:
    return WarmupRecord(
        user=Address.user(result.user),
        round=result.round,
        candidates=tuple(map(Address.item, result.candidates)),
        pick=Address.item(result.ranking[0]) if result.ranking else None,
        target=Address.item(result.target),
        signals=result.signals,
        packed_heard=result.packed_heard,
    )
