"""Makes a group of some steps, or adds them to the stored one that they belong in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from harp.experiments.config.code import code_hash
from harp.experiments.config.settings import Settings
from harp.experiments.results.analysis.alike import settings_apart
from harp.experiments.results.groups import Member
from harp.experiments.results.stored_run import Run
from harp.experiments.runner.launch import check_spelling, keep_dataset
from harp.experiments.studies.reuse import Earlier
from harp.experiments.studies.steps import Step
from harp.protocols import InputError
from harp.store import Store
from harp.store.groups import GroupRecord, Seat

Repeater = Callable[[Step, tuple[int, int]], Step | None]
"""Given a step, the same for another seed and replicate; `None` where there can be none."""


@dataclass
class Grouping:
    store: Path
    earlier: Earlier
    repeater: Repeater

    def name_for(self, steps: Sequence[Step], given: str | None, stem: str) -> str:
        """One that is free, or whose group is like these steps, and is then carried on."""
        if given is not None:
            check_spelling(given)
        with Store(self.store, create=True) as opened:
            runs, groups = set(opened.runs.names()), {g.name: g for g in opened.groups.all()}
        for name in chain([given or stem], (f"{stem}-{number}" for number in count(2))):
            if name in runs:
                odd = f"{name} is one run"
            elif name not in groups or not (odd := self._odd_one(groups[name], steps)):
                break
            if given:
                raise InputError(
                    f"Runs named {name!r} are already in {self.store}, and are left as they were: "
                    f"{odd}. Choose another --name."
                )
        return name

    def keep(self, name: str, steps: Sequence[Step], study: str) -> GroupRecord:
        first = steps[0]
        with Store(self.store) as opened:
            seats = [
                Seat(
                    dataset=keep_dataset(opened, step.dataset),
                    settings=step.settings.model_dump(mode="json"),
                    fork=step.fork,
                )
                for step in steps
            ]
            budget = first.settings.budget.model_dump(mode="json")
            code = {"harp": code_hash(), "files": first.files}
            about = {"name": name, "study": study, "budget": budget, "code": code}
            opened.groups.keep(GroupRecord.model_validate({**about, "seats": seats}))
            kept = opened.groups.find(name)
        assert kept is not None
        return kept

    def _odd_one(self, group: GroupRecord, steps: Sequence[Step]) -> str:
        """In words, a member that these steps' data, settings and code would not have made."""
        planned = {step.repeat: step for step in steps}
        members = {s.repeat: Member(Run(s.run, self.store)) for s in group.seats if s.run}
        for seat in group.seats:
            member = members.get(seat.repeat)
            settings = member.settings if member else Settings.model_validate(seat.settings)
            if apart := settings_apart(settings, steps[0].settings):
                return f"{seat.run or group.name} has other settings ({apart})"
        if group.code["files"] != steps[0].files:
            return "your code or files have changed since"
        if group.code["harp"] != code_hash():
            return "HARP's own code has changed since"
        for repeat, member in members.items():
            step = planned.get(repeat) or self.repeater(steps[0], repeat)
            if step is None:
                return f"{member.name} has no counterpart here"
            if step.dataset.content != member.facts.content:
                return f"{member.name} is of other data"
            if not self.earlier.is_made_by(step, member):
                return f"{member.name} is not what this code gives now"
        return ""
