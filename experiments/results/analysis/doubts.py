"""What could make a verdict wrong, whatever kind of runs it is about."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harp.experiments.config.wording import counted
from harp.experiments.results.groups import Member, name_of
from harp.protocols import InputError

Side = Sequence[Member]


def paired(a: Side, b: Side) -> tuple[list[tuple[Member, Member]], list[str]]:
    """Finished runs of one kind, by seed, with a warning of those that have no partner."""
    for each in (*a, *b):
        if (status := each.record.status) != "done":
            raise InputError(
                f"Run {each.name!r} is {status}. Finish it with: {each.run.command('resume')}"
            )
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
    if any(len({str(each.facts.fingerprints) for each in side}) > 1 for side in (a, b)):
        yield "Your own files changed between the seeds of one side."
    yield from dict.fromkeys(said for each in (a[0], b[0]) for said in each.facts.warnings)
