"""`harp swap` and `harp compare`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Argument, Option

from harp.experiments.cli import options as o
from harp.experiments.cli import replays
from harp.experiments.cli.loops import comparison_parts
from harp.experiments.cli.output import show, show_json, table, text
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import (
    fidelity_line,
    mind_line,
    remarks,
    show_estimate,
    show_warnings,
)
from harp.experiments.config.wording import counted
from harp.experiments.results.statistics.metrics import metric_name
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.results.analysis.compare import Comparison
    from harp.experiments.results.analysis.loops import LoopComparison
    from harp.experiments.results.stored_run import Run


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
    without: replays.Without = None,
    neighbours_of: replays.NeighboursOf = None,
    round: replays.Round = None,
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
    swapped = o.overrides(changes)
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
        original = members[0].run
        swapped |= withheld(original, without or ())
        if dry_run:
            estimate = swapping.estimate_swap(members, swapped | more, watch, from_round)
        else:
            new, comparison = swapping.swap(
                run, swapped, from_round=from_round, store=store, name=name, watch=watch, **more
            )
    if dry_run:
        (show_json if json else show_estimate)(estimate)
    elif json:
        show_json(
            {
                **new.summary.model_dump(),
                "compare": comparison,
                **(replays.moved_in(original, new) if without else {}),
            }
        )
    else:
        if without:
            replays.show_moved(original, new)
        _show_comparison(comparison, original, new, remarks(new.summary))
    if not dry_run:
        show_warnings(comparison.warnings)
    return None


def compare(
    a: o.RunName, b: o.RunName, store: o.StoreFile = o.DEFAULT_STORE, json: o.Json = False
) -> None:
    """Test whether the second run, or group of seeds, differs from the first."""
    from harp.experiments.results.analysis.compare import compare
    from harp.experiments.results.groups import members_of

    found = compare(a, b, store=store)
    if json:
        show_json(found)
    else:
        _show_comparison(found, members_of(a, store)[0].run, members_of(b, store)[0].run, [])
    show_warnings(found.warnings)


def _show_comparison(
    found: "Comparison | LoopComparison", a: "Run", b: "Run", notes: list[str]
) -> None:
    from harp.experiments.results.analysis.compare import Comparison
    from harp.experiments.results.stored_run import Run

    steps = [Run(found.a, a.store).command("report", found.b)]
    if isinstance(found, Comparison):
        parts = list(_ranking_parts(found))
        steps[:0] = [b.command("trace", user) for user in (found.repaired or found.broken)[:1]]
    else:
        parts, notes = list(comparison_parts(found)), [fidelity_line(a.summary), *notes]
    show(
        text(f"A: {found.a}\nB: {found.b}", "bold"),
        *([f"  {change}" for change in found.changes] or ["  Their settings are the same."]),
        "",
        *parts,
        text(found.verdict, "bold"),
        *map(mind_line, dict.fromkeys([a.summary.mind, b.summary.mind])),
        *notes,
        "",
        "Next:",
        *(text(f"  {step}", "cyan") for step in steps),
    )


def _ranking_parts(found: "Comparison") -> Iterator[RenderableType]:
    from harp.experiments.results.statistics.significance import p_text

    rows = [
        [
            metric_name(metric),
            f"{each.a:.3f}",
            f"{each.b:.3f}",
            f"{each.difference:+.3f} [{each.interval[0]:+.3f}, {each.interval[1]:+.3f}]",
            p_text(each.p),
        ]
        for metric, each in found.metrics.items()
    ]
    yield from (table(["", "A", "B", "B − A [95% interval]", "p"], rows, numbers_from=1), "")
    over = f", over {len(found.seeds)} seeds" * bool(found.seeds[1:])
    yield (
        f"Of {counted(found.users, 'user')}{over}, "
        f"B repairs {found.only_b:,} and breaks {found.only_a:,}; "
        f"{found.reordered:,} {'ranking differs' if found.reordered == 1 else 'rankings differ'}."
    )
