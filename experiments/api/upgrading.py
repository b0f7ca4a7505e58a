"""Carrying on a run that other code of HARP's began: what it may cost, and a note that lasts."""

import logging
import warnings
from collections.abc import Iterable

from harp.agents.blocking import wait_for
from harp.experiments.config.code import code_hash
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.results.printable import dollars
from harp.experiments.results.summary import Facts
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


def note_other_code(store: Store, run: RunRecord, earlier: RunRecord, part: str) -> None:
    """Where some of a run was made by HARP as it was before, the run says so for good."""
    before, facts = Facts.model_validate(earlier.facts), Facts.model_validate(run.facts)
    if not (then := before.versions.get("code", "an earlier release")).endswith(code_hash()):
        note = f"HARP's own code has changed: it was {then} {part}, and {code_hash()} after."
        logging.getLogger("harp").info(note)
        then, notes = f"{then}, then {code_hash()}", [note]
    else:
        notes = [note for note in before.notes if note.startswith("HARP's own code")]
    changed = {
        "versions": facts.versions | {"code": then},
        "notes": [*dict.fromkeys([*facts.notes, *notes])],
    }
    store.runs.update(run.id, facts=run.facts | changed)
