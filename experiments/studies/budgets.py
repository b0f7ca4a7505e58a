"""One budget for several runs."""

from collections.abc import Iterable

from harp.experiments.config.settings import Budget
from harp.experiments.results.stored_run import Run


def left_of(budget: Budget, others: Iterable[Run]) -> Budget:
    """What one run may spend, once the others are paid for, with any that those retried."""
    if budget == Budget():
        return budget
    dollars, tokens = 0.0, 0
    for run in set(others):
        with run.opened() as (store, record):
            spent, earlier = store.calls.spending(record.id), store.calls.carried(record.id)
        tokens += spent.tokens + earlier[0]
        dollars += (spent.cost or 0) + (earlier[1] or 0)
    return budget.less(tokens, dollars)


def cause_of(stop: Exception, budget: Budget, whose: str) -> str:
    """Why one of the runs stopped, in terms of the budget that was given."""
    cause = str(stop).partition(" Carry on with:")[0]
    if not cause.startswith("The budget"):
        return cause
    limit = f"{budget.tokens:,} tokens" if budget.tokens is not None else f"${budget.dollars:g}"
    return f"The {whose}'s budget of {limit} has no room for another call. Raise --budget."
