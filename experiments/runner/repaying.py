"""Tells of paid calls that a resumed run would no longer find, before it spends anything."""

import warnings
from collections.abc import Iterable

from harp.agents.blocking import wait_for
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.results.printable import dollars
from harp.experiments.runner.estimate import CountingMind
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.populate import populate
from harp.experiments.runner.temporary import temporary_folder
from harp.store import Store
from harp.store.runs import RunRecord


def calls_in_log(store: Store, record: RunRecord) -> set[int]:
    """The calls behind the messages that a run has kept."""
    log = store.log(record.id)
    return {
        call.id
        for phase in range(len(record.phases))
        for agent in log.agents(phase, traced=True)
        for message in log.messages(phase, agent)
        for call in message.calls
    }


def warn_of_lost_calls(
    store: Store, record: RunRecord, paid: Iterable[int], dataset: Dataset, settings: Settings
) -> None:
    """The rest of the run is rehearsed on a copy, to see which of `paid` it still asks for."""
    if not (at_stake := set(paid)) or not (at_stake := at_stake - calls_in_log(store, record)):
        return
    population, mind = populate(dataset, settings), CountingMind(settings, store)
    with temporary_folder() as folder:
        store.copy(path := folder / "dry.db")
        with Store(path) as scratch:
            wait_for(play_through(scratch, record, population, None, lambda *_: mind))
    if lost := at_stake - mind.found:
        rest = mind.estimate(population)
        price = "no price is known" if rest.cost is None else f"about {dollars(rest.cost)}"
        warnings.warn(
            f"HARP has changed since this run began, and {len(lost):,} of the calls that it "
            "paid for may be paid for again. Finished turns are kept. Going on will cost up "
            f"to {rest.calls:,} calls and about {rest.prompt_tokens + rest.completion_tokens:,} "
            f"tokens, thinking aside ({price}). Ctrl-C stops it, and --budget limits it.",
            stacklevel=1,
        )
