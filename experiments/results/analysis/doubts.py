"""What could make a verdict wrong, whatever kind of runs it is about."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harp.experiments.config.wording import counted
from harp.experiments.results.analysis.alike import check_alike, deciding
from harp.experiments.results.groups import Member, name_of
from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import gaps_in
from harp.protocols import InputError

Side = Sequence[Member]
MOST_UNSCORED = 0.9
"""A table of each user's top few may leave most cases unscored. Beyond this, it is Random."""


def paired(a: Side, b: Side) -> tuple[list[tuple[Member, Member]], list[str]]:
    """Finished runs of one kind, by seed, with a warning of those that have no partner."""
    for each in (*a, *b):
        if (status := each.record.status) != "done":
            whole = Run(each.group or each.name, each.run.store)
            raise InputError(
                f"Run {each.name!r} is {status}. Finish it with: {whole.command('resume')}"
            )
    check_alike(a)
    check_alike(b)
    if bool(a[0].settings.loop.rounds) != bool(b[0].settings.loop.rounds):
        loop, ranking = map(name_of, (a, b) if a[0].settings.loop.rounds else (b, a))
        raise InputError(
            f"{loop!r} is a closed loop and {ranking!r} ranks test cases, so they have no measure "
            "in common. Compare two loops, or two ranking runs."
        )
    if len(a) == len(b) == 1:
        return [(a[0], b[0])], []
    theirs = {each.repeat: each for each in b}
    pairs = [(each, theirs[each.repeat]) for each in a if each.repeat in theirs]
    if not pairs:
        seeds = (", ".join(str(each.settings.seed) for each in side) for side in (a, b))
        raise InputError(
            f"{name_of(a)!r} and {name_of(b)!r} share no seed ({' against '.join(seeds)}), so they "
            "cannot be paired. Run both with the same --seeds."
        )
    alone = [each.name for each in (*a, *b) if not any(each in pair for pair in pairs)]
    return pairs, [f"Left out, with no partner of the same seed: {', '.join(alone)}."] * bool(alone)


def failures_in(side: Side) -> str:
    """In words; empty if there were none."""
    causes = sum((Counter(each.summary.causes) for each in side), Counter[str]())
    failed = sum(each.summary.failed for each in side)
    requests = sum(sum(each.summary.failures.values()) for each in side)
    if not (failed or requests):
        return ""
    unit = "slate" if side[0].settings.loop.rounds else "case"
    what = counted(failed, unit) if failed else counted(requests, "request")
    cause = f" ({causes.most_common(1)[0][0][:120].rstrip('.')})" if causes else ""
    return f"{what} failed in {name_of(side)}{cause}"


def turns_in(run: Member) -> int:
    """Its test cases, or its visits. Unless its environment counts those, everyone came."""
    summary = run.summary
    visits = [each.get("visits", each.get("conversations")) for each in summary.rounds] or [None]
    return round(sum(summary.cases if each is None else each for each in visits))


def undone_in(side: Side, what: str, most: float) -> str:
    """Says so, if more than a share of a side's slates were `empty`, or its rankings `unscored`."""
    undone = sum(getattr(each.summary, what) for each in side)
    total = sum(turns_in(each) for each in side)
    if not undone or undone < most * total:
        return ""
    return f"{undone:,} of the {total:,} recommendations of {name_of(side)} were {what}"


def told_alone(a: Side, b: Side) -> str:
    """Says so, if one side alone had instructions, which are written from the held-out item."""
    told = [side for side in (a, b) if side[0].summary.instruction != "none"]
    if len(told) != 1:
        return ""
    how = told[0][0].summary.instruction
    return f"only {name_of(told[0])} was told about the target, by instructions ({how})"


def warnings_for(a: Side, b: Side) -> Iterator[str]:
    for side in (a, b):
        if failed := failures_in(side):
            first = next(each for each in side if each.summary.failures or each.summary.failed)
            yield f"{failed}. Try them again with: {first.run.command('resume', '--retry-failed')}"
    ours, theirs = a[0].summary.instruction, b[0].summary.instruction
    if told := told_alone(a, b):
        yield f"O{told[1:]}."
    elif ours != theirs:
        yield f"They were told about the target differently, by instructions: {ours}; {theirs}."
    elif ours != "none":
        yield "Both had instructions, which tell of the target, and so favour whatever reads them."
    if len({each.facts.versions.get("code") for each in (*a, *b)}) > 1:
        yield "HARP's own code changed between these runs, which may be part of any difference."
    for side in (a, b):
        if any(deciding(each.settings) != deciding(side[0].settings) for each in side):
            yield f"The seeds of {name_of(side)} were given different objects of one name."
        yield from (
            f"In {name_of(side)}: {gap}" for gap in gaps_in([each.summary for each in side])
        )
    said = (each for run in (a[0], b[0]) for each in _of_the_data(run))
    yield from dict.fromkeys(said)


def _of_the_data(run: Member) -> list[str]:
    """A run's own warnings, less those that are counted over its whole side."""
    counted_apart = set(gaps_in([run.summary]))
    return [each for each in run.summary.warnings if each not in counted_apart]
