"""Repeats a run on the same cases, or in the same world, with one thing changed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harp.experiments.api import run as running
from harp.experiments.api.run import check_files
from harp.experiments.api.settings import change
from harp.experiments.config.pacing import CHANGEABLE_ON_RESUME
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import own_code
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.replay import Replay
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.analysis import doubts
from harp.experiments.results.analysis.cases import DECIDE_CASES, finished
from harp.experiments.results.analysis.compare import check_measure, compare
from harp.experiments.results.analysis.differences import flat
from harp.experiments.results.analysis.loops import LoopComparison
from harp.experiments.results.analysis.rankings import Comparison
from harp.experiments.results.analysis.segments import check_divisible
from harp.experiments.results.groups import Group, Member, Runs, members_of, name_of, open_run
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.runner.estimate import Estimate, rehearse
from harp.experiments.runner.launch import LONGEST_NAME, check_name
from harp.experiments.runner.playing import plays_as_stored
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.fork import forked, prevailing
from harp.experiments.studies.plan import Plan
from harp.experiments.studies.steps import Step
from harp.experiments.studies.study import Arm, Study, dotted, short
from harp.experiments.studies.without import withheld
from harp.protocols import InputError
from harp.store import Store

_DECIDE_THE_WORLD = ("seed", "users", "split", "warmup_rounds", "data")


class Swapped(NamedTuple):
    run: Any
    """The new `Run`; or of a group, the new `Group`."""
    comparison: Comparison | LoopComparison
    """Of the new run or group, as `b`, against the original."""


def swap(
    run: Runs,
    changes: Mapping[str, Any] | None = None,
    *,
    without: str | Iterable[str] = (),
    from_round: int | None = None,
    on: str | None = None,
    by: str | None = None,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    watch: Watcher | None = None,
    **more: Any,
) -> Swapped:
    """Runs again with `changes`, such as `{"understand.gate": MyGate()}`, and compares.

    `without` names agents that stay silent, and messages that are not delivered. A closed loop
    shares its past up to `from_round`, the first round that changes. A group is swapped seed by
    seed. Only the model calls that change are paid for. `on` and `by` are as for `compare`.
    """
    original = open_run(run, store)
    members = members_of(run, store)
    place = members[0].run.store
    changes = {**(changes or {}), **withheld(members, without)}
    steps = list(_steps(members, {**changes, **more}, from_round))
    if on is not None:
        check_measure(members, on)
    if by is not None:
        check_divisible(members[0], on, by)  # before the run is paid for
    if not steps[0].fork:
        _check_unchanged(members[0], steps[0])
    stem = _stem(name_of(members), steps[0].settings, changes, from_round)
    new: Run | Group
    if isinstance(original, Group):
        new = Plan(Study(), steps, place).as_group(name, stem).run_group(watch)
    else:
        (step,) = steps
        check_mind(step.settings)
        check_name(name, place)
        new = running.start(step.dataset, step.settings, name, place, watch, stem, fork=step.fork)
    return Swapped(new, compare(original, new, on=on, by=by))


def estimate_swap(
    members: Sequence[Member],
    changes: Mapping[str, Any],
    watch: Watcher | None = None,
    from_round: int | None = None,
) -> Estimate:
    steps, run = list(_steps(members, changes, from_round)), members[0].run
    if steps[1:]:
        return Plan(Study(), steps, run.store).estimate(watch)
    with run.opened() as (store, _):
        return rehearse(populate(steps[0].dataset, steps[0].settings), store, watch)


def _steps(
    members: Sequence[Member], changes: Mapping[str, Any], round: int | None
) -> Iterator[Step]:
    doubts.paired(members, members)
    datasets: dict[str, Dataset] = {}
    changes = {"budget": members[0].budget.model_dump(), **changes}
    for each in members:
        rounds, wanted = each.settings.loop.rounds, changes.get("loop.rounds")
        adds_rounds = isinstance(wanted, int) and 0 < rounds < wanted
        only_that = adds_rounds and {*changes} <= {"loop.rounds", *CHANGEABLE_ON_RESUME}
        start = rounds + 1 if round is None and only_that else round
        settings, fork = (
            (_changed(each.run, changes), None) if start is None else forked(each, changes, start)
        )
        if each.facts.digest not in datasets:
            datasets[each.facts.digest] = each.run.dataset()
        repeat = {
            "seed": settings.seed,
            **({"replicate": settings.replicate} if settings.replicate else {}),
        }
        yield Step(Arm("", {}, repeat, {}), settings, datasets[each.facts.digest], fork)


def _check_unchanged(original: Member, step: Step) -> None:
    """A swap is of one thing, so the code that it keeps must do what it did.

    An edited file of code is listed among the changes. This finds what no hash covers.
    """
    kept = set(own_code(original.settings).values()) & set(own_code(step.settings).values())
    if not kept or original.settings.uses_chat or original.settings.mind:
        return
    try:
        check_files(original.run)
        settings = original.settings.model_copy(update={"workers": 1, "cluster": ""})
        population = populate(step.dataset, settings)
    except InputError:  # the swap itself may be what replaces the part that is gone
        return
    with Store(original.run.store) as store, store.runs.holding(original.record):
        if not plays_as_stored(store, original.record, population, "sample"):
            raise InputError(
                f"Your code no longer gives what it gave in run {original.name!r}, so a swap would "
                "differ by that too. It reads something that has changed, or draws numbers that "
                "the seed does not decide. Make both runs anew, and compare those."
            )


def _changed(run: Run, changes: Mapping[str, Any]) -> Settings:
    before = run.settings
    after = change(before, changes)
    if before.loop.rounds:
        after = prevailing(after, changes, 1)
        moved = [key for key in _DECIDE_THE_WORLD if getattr(before, key) != getattr(after, key)]
        if after.data.repeats and not before.data.repeats:
            raise InputError(
                "A swap keeps the data as it was read, which was without repeats and prices. "
                "Begin another loop, with data.repeats=true."
            )
        if moved or not after.loop.rounds:
            raise InputError(
                f"A swap keeps the world, and {[*moved, 'loop.rounds'][0]} decides it. "
                "Vary it with `harp sweep --rounds N`."
            )
        return after
    results = finished(run)
    if moved := [key for key in DECIDE_CASES if getattr(before, key) != getattr(after, key)]:
        raise InputError(
            f"A swap keeps the cases, and {moved[0]} decides them. Vary it with `harp sweep`."
        )
    if after.warmup_rounds != before.warmup_rounds:
        users = [user.id for user in Replay(run.dataset(), after).tested]
        if set(users) != {result.user for result in results}:
            raise InputError(
                "A swap keeps the cases, and this many warm-up rounds changes who can be "
                "evaluated. Vary warmup_rounds with `harp sweep`."
            )
    return after


def _stem(name: str, settings: Settings, changes: Mapping[str, Any], round: int | None) -> str:
    values, words = flat(settings), [name[: LONGEST_NAME // 2]]
    for key, given in dotted(changes).items():
        spelled = given if isinstance(given, str | int | float) else ""
        value = str(spelled if round else values.get(key, spelled))
        value = re.sub("[:/]", "-", given[-1]) if key == "without" and given else value
        words += [short(key), value.rpartition(":")[2].rpartition("/")[2]]
    words += [f"from-{round}"] * bool(round)
    return re.sub(r"[^\w.]+", "-", "-".join(words)).strip("-")[: LONGEST_NAME - 8]
