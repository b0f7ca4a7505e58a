"""Finds the run that a step has made already, so that repeating a study resumes it."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from harp.experiments.config.slots import own_code
from harp.experiments.results.groups import Member
from harp.experiments.results.stored_run import Run
from harp.experiments.runner.playing import plays_as_stored
from harp.experiments.runner.populate import populate
from harp.experiments.studies.steps import Step, identity_of
from harp.store import Store


class Earlier:
    """A store's runs, as they were when it was first asked."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._proofs: dict[tuple[str, str], bool] = {}

    def like(self, step: Step, prefix: str = "") -> list[Member]:
        """Those of the same data, settings and files whose names start so, and their retries.

        Finished ones with fewest failures come first, and of those the newest.
        """
        alike = self._by_identity.get(step.identity, [])
        named = [
            m for m in alike if m.name.startswith(prefix) or m.facts.retry_of.startswith(prefix)
        ]
        return sorted(named, key=_faults)

    def find(self, step: Step, prefix: str) -> Run | None:
        return next((m.run for m in self.like(step, prefix) if self.is_made_by(step, m)), None)

    def is_made_by(self, step: Step, stored: Member) -> bool:
        """No hash covers all that a user's code reads, so its run has to be played again."""
        if _identity(stored) != step.identity:
            return False
        if not own_code(step.settings):
            return True
        if (key := (step.identity, stored.name)) not in self._proofs:
            self._proofs[key] = self._plays_as(step, stored)
        return self._proofs[key]

    def _plays_as(self, step: Step, stored: Member) -> bool:
        # Its calls come from the cache. Any other is a change, and is paid from the step's budget.
        settings = step.settings.model_copy(update={"workers": 1, "cluster": ""})
        with Store(self._store) as opened, opened.runs.holding(stored.record):
            record = opened.runs.get(stored.name)
            return plays_as_stored(opened, record, populate(step.dataset, settings))

    @cached_property
    def _by_identity(self) -> dict[str, list[Member]]:
        found: defaultdict[str, list[Member]] = defaultdict(list)
        with Store.if_any(self._store) as opened:
            if opened:
                for record in reversed(opened.runs.all()):
                    member = Member(Run(record.name, opened.path), record)
                    found[_identity(member)].append(member)
        return found


def _identity(stored: Member) -> str:
    facts = stored.facts
    return identity_of(
        facts.content, stored.settings, facts.fingerprints, facts.versions.get("code")
    )


def _faults(stored: Member) -> tuple[bool, int]:
    is_done = stored.record.status == "done"
    return not is_done, sum(stored.summary.failures.values()) if is_done else 0
