"""`harp swap` and `harp compare`."""

from typing import TYPE_CHECKING, Annotated, Literal

from rich.console import RenderableType
from typer import Argument, Exit, Option

from harp.experiments.cli import options as o
from harp.experiments.cli import replays
from harp.experiments.cli.loops import rounds_table
from harp.experiments.cli.output import show, show_json, table, text
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import (
    fidelity_line,
    mind_line,
    remarks,
    show_estimate,
    show_warnings,
)
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.results.analysis.loops import LoopComparison
    from harp.experiments.results.analysis.rankings import Comparison
    from harp.experiments.results.groups import Member

FAILED_GATE = 1
FailIf = Annotated[
    Literal["worse", "lower", "higher"] | None,
    Option(help="Exit with 1 if B is found to be so, and with 2 if there is no verdict."),
]


def swap(
    run: o.RunName,
    changes: Annotated[
        list[str] | None,
        Argument(
            metavar="[SLOT=IMPLEMENTATION]...",
            help="Such as understand.gate=off or understand.gate=my_gate.py:MyGate. "
            "A whole stage or any setting works too.",
        ),
    ] = None,
    from_round: Annotated[
        int | None,
        Option(
            metavar="N", help="Of a closed loop: share its past, and change it from this round."
        ),
    ] = None,
    on: o.On = None,
    by: o.By = None,
    fail_if: FailIf = None,
    without: replays.Without = None,
    neighbours_of: replays.NeighboursOf = None,
    round: replays.Round = None,
    preset: Annotated[str | None, Option(metavar="NAME|FILE", help="Another method.")] = None,
    recommender: o.Recommender = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Another chat model.")] = None,
    base_url: o.BaseUrl = None,
    assignments: o.Assignments = None,
    name: o.Name = None,
    concurrency: o.Concurrency = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    budget: o.Budget = None,
    dry_run: o.DryRun = False,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Repeat a run, or a group of seeds, with one thing changed, and compare."""
    swapped = o.overrides(
        changes, preset=preset, recommender=recommender, model=model, base_url=base_url
    )
    more = o.overrides(
        assignments, concurrency=concurrency, workers=workers, cluster=cluster, budget=budget
    )
    if neighbours_of is not None:
        if swapped or without or dry_run or from_round is not None:
            raise InputError("--neighbours-of goes with no change, --without or --dry-run.")
        return replays.show_mattered(run, store, neighbours_of, round, more, json)
    if round is not None:
        raise InputError("--round chooses the case for --neighbours-of. Add that, or leave it out.")
    if not (swapped or without or assignments) and from_round is None:
        raise InputError("Name a change, such as understand.gate=off, or use --without AGENT.")
    with watching() as watch:
        from harp.experiments.results.groups import members_of
        from harp.experiments.studies import swap as swapping
        from harp.experiments.studies.without import withheld

        members = members_of(run, store)
        _check_gate(members, on, fail_if)
        swapped |= withheld(members, without or ())
        if dry_run:
            estimate = swapping.estimate_swap(members, swapped | more, watch, from_round)
        else:
            new, found = swapping.swap(
                run,
                swapped,
                from_round=from_round,
                on=on,
                by=by,
                store=store,
                name=name,
                watch=watch,
                **more,
            )
    if dry_run:
        return (show_json if json else show_estimate)(estimate)
    theirs = members_of(new)
    if json:
        seeds = {"group": new.name, "runs": [m.summary for m in theirs]} if theirs[0].group else {}
        moved = {"changed": replays.moved_in(members, theirs)} if without else {}
        show_json({**theirs[0].summary.model_dump(), **seeds, "compare": found, **moved})
    else:
        if without:
            replays.show_moved(members, theirs)
        _show(found, members, theirs, [] if theirs[1:] else remarks(theirs[0].summary))
    return _conclude(found, fail_if)


def compare(
    a: o.RunName,
    b: o.RunName,
    on: o.On = None,
    by: o.By = None,
    fail_if: FailIf = None,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Test whether the second run, or group of seeds, differs from the first."""
    from harp.experiments.results.analysis.compare import compare_sides
    from harp.experiments.results.groups import members_of

    ours, theirs = members_of(a, store), members_of(b, store)
    _check_gate(ours, on, fail_if)
    found = compare_sides(ours, theirs, on, by)
    if json:
        show_json(found)
    else:
        _show(found, ours, theirs, [])
    _conclude(found, fail_if)


def _check_gate(side: "list[Member]", on: str | None, fail_if: str | None) -> None:
    if fail_if and on is None and side[0].settings.loop.rounds:
        raise InputError("--fail-if needs the one measure that decides, as in --on satisfaction.")


def _conclude(found: "Comparison | LoopComparison", fail_if: FailIf) -> None:
    show_warnings(found.warnings)
    if fail_if and found.fails(fail_if):
        raise Exit(FAILED_GATE)


def _show(
    found: "Comparison | LoopComparison", a: "list[Member]", b: "list[Member]", notes: list[str]
) -> None:
    from harp.experiments.results.analysis.rankings import Comparison
    from harp.experiments.results.analysis.verdict import HEADERS, SEGMENT_HEADERS
    from harp.experiments.results.stored_run import Run

    rows = [
        [text(cell, "bold" if line.is_claimed else "") for cell in line.cells()]
        for line in found.lines()
    ]
    parts: list[RenderableType] = [table(HEADERS, rows, numbers_from=1), "", found.caption()]
    steps = [Run(found.a, a[0].run.store).command("report", found.b)]
    if isinstance(found, Comparison):
        steps[:0] = [b[0].run.command("trace", u) for u in (found.repaired or found.broken)[:1]]
    else:
        parts += rounds_table(found)
        notes = list(filter(None, [fidelity_line(a[0].summary), *notes]))
    parts.append(text(found.verdict, "bold"))
    if found.segments:
        rows = [[text(c, "bold" * bold) for c in cells] for cells, bold in found.segment_rows()]
        parts += ["", table(SEGMENT_HEADERS, rows, numbers_from=1), ""]
        parts.append(text(found.segment_verdict(), "bold"))
    show(
        text(f"A: {found.a}\nB: {found.b}", "bold"),
        *([f"  {change}" for change in found.changes] or ["  Their settings are the same."]),
        "",
        *parts,
        *map(mind_line, dict.fromkeys([a[0].summary.mind, b[0].summary.mind])),
        *notes,
        "",
        "Next:",
        *(text(f"  {step}", "cyan") for step in steps),
    )
