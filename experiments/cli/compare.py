"""`harp swap` and `harp compare`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from harp.experiments.cli import options as o
from harp.experiments.cli import replays
from harp.experiments.cli.output import show, show_json, table, text
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import mind_line, remarks, show_estimate
from harp.experiments.results.statistics.metrics import metric_name
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.results.analysis.compare import Comparison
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
    """Repeat a run on the same cases with one thing changed, and compare."""
    swapped = o.overrides(changes)
    more = o.overrides(
        assignments, concurrency=concurrency, workers=workers, cluster=cluster, budget=budget
    )
    if neighbours_of is not None:
        if swapped or without or dry_run:
            raise InputError("--neighbours-of goes with no change, --without or --dry-run.")
        return replays.show_mattered(run, store, neighbours_of, round, more, json)
    if round is not None:
        raise InputError("--round chooses the case for --neighbours-of. Add that, or leave it out.")
    if not (swapped or without or assignments):
        raise InputError("Name a change, such as understand.gate=off, or use --without AGENT.")
    with watching() as watch:
        from harp.experiments.results.stored_run import open_run
        from harp.experiments.studies import swap as swapping
        from harp.experiments.studies.without import withheld

        original = open_run(run, store)
        swapped |= withheld(original, without or ())
        if dry_run:
            estimate = swapping.estimate_swap(original, swapped | more, watch)
        else:
            new, comparison = swapping.swap(original, swapped, name=name, watch=watch, **more)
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
    return None


def compare(
    a: o.RunName, b: o.RunName, store: o.StoreFile = o.DEFAULT_STORE, json: o.Json = False
) -> None:
    """Test whether the second run differs from the first, on the same cases."""
    from harp.experiments.results.analysis.compare import compare
    from harp.experiments.results.stored_run import open_run

    first, second = open_run(a, store), open_run(b, store)
    if json:
        show_json(compare(first, second))
    else:
        _show_comparison(compare(first, second), first, second, [])


def _show_comparison(found: "Comparison", a: "Run", b: "Run", notes: list[str]) -> None:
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
    steps = [b.command("trace", user) for user in (found.repaired or found.broken)[:1]]
    show(
        text(f"A: {found.a}\nB: {found.b}", "bold"),
        *([f"  {change}" for change in found.changes] or ["  Their settings are the same."]),
        "",
        table(["", "A", "B", "B − A [95% interval]", "p"], rows, numbers_from=1),
        "",
        f"Of {found.users:,} users, B repairs {found.only_b:,} and breaks {found.only_a:,}; "
        f"{found.reordered:,} rankings differ.",
        text(found.verdict, "bold"),
        *map(mind_line, dict.fromkeys([a.summary.mind, b.summary.mind])),
        *notes,
        "",
        "Next:",
        *(text(f"  {step}", "cyan") for step in [*steps, a.command("report", b.name)]),
    )
