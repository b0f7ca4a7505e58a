"""`harp ablate` and `harp sweep`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harp.experiments.cli import options as o
from harp.experiments.cli.findings import show_findings, show_trials_json
from harp.experiments.cli.output import say, show, show_json
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import show_estimate, show_warnings
from harp.experiments.config.wording import counted
from harp.experiments.results.printable import dollars
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.studies.findings import Findings
    from harp.experiments.studies.plan import Plan
    from harp.experiments.studies.study import Study

Prefix = Annotated[
    str | None, Option("--name", metavar="PREFIX", help="What the runs' names start with.")
]
ReportTo = Annotated[
    Path | None, Option("--report", metavar="FOLDER|FILE", help="Write the report here too.")
]
_GRID = "KEY=VALUE,VALUE..."


@o.with_run_flags
def ablate(
    data: o.Data,
    flags: o.RunFlags,
    study: Annotated[
        str, Option(metavar="NAME|FILE", help="A TOML file, or one that `harp studies` lists.")
    ] = "ladder",
    vary: Annotated[
        list[str] | None, Option(metavar=_GRID, help="Repeat the study at each of these values.")
    ] = None,
    seeds: o.Seeds = None,
    replicates: o.Replicates = 1,
    rounds: o.Rounds = None,
    name: Prefix = None,
    report: ReportTo = None,
) -> None:
    """Run the paper's ladder, or another study. Repeat the command to resume."""
    _conduct(**locals())


@o.with_run_flags
def sweep(
    data: o.Data,
    flags: o.RunFlags,
    vary: Annotated[
        list[str] | None, Argument(metavar=_GRID, help="Such as transmit.neighbours.k=4,8,16.")
    ] = None,
    seeds: o.Seeds = None,
    replicates: o.Replicates = 1,
    rounds: o.Rounds = None,
    name: Prefix = None,
    report: ReportTo = None,
) -> None:
    """Run a grid of settings or seeds, on the dev split unless --set split=test or --rounds."""
    if not (vary or seeds or replicates > 1):
        raise InputError("Say what to vary, such as transmit.neighbours.k=4,8,16 or --seeds 1,2,3.")
    _conduct(study=None, **locals())


def _conduct(
    data: str,
    study: "str | Study | None",
    vary: list[str] | None,
    seeds: str | None,
    replicates: int,
    rounds: int | None,
    name: str | None,
    report: Path | None,
    flags: o.RunFlags,
) -> None:
    from harp.experiments.studies.ablate import plan_study, sweep_study

    grid = parse_grid([*(vary or ()), *([] if seeds is None else [f"seed={seeds}"])])
    with watching():
        plan = plan_study(
            data,
            sweep_study(flags.config) if study is None else study,
            flags.settings(),
            grid=grid,
            replicates=replicates,
            rounds=rounds,
            name=name,
            store=flags.store,
            config=flags.config,
        )
    carry_out(plan, flags, report)


def carry_out(plan: "Plan", flags: o.RunFlags, report: Path | None = None) -> None:
    if report:
        from harp.experiments.report.destination import check_page

        check_page(report)
    if (findings := run_or_price(plan, flags)) is None:
        return
    (show_trials_json if flags.json else show_findings)(findings)
    if report:
        from harp.experiments.report.writing import write_report

        say(f"Wrote {write_report(findings, out=report)}")


def run_or_price(plan: "Plan", flags: o.RunFlags) -> "Findings | None":
    """It says the cost first, and in a dry run stops there."""
    with watching() as watch:
        if not flags.dry_run:
            plan.check_minds()
        estimate = plan.estimate(watch)
    if flags.dry_run:
        if flags.json or estimate.calls or estimate.cached:
            (show_json if flags.json else show_estimate)(estimate)
        else:
            show_warnings(estimate.warnings)
            show("Nothing is left to ask a chat model: this study is free.")
        return None
    if estimate.calls:
        say(
            f"Estimate: about {counted(estimate.calls, 'call')} and "
            f"{estimate.prompt_tokens + estimate.completion_tokens:,} tokens, "
            f"{dollars(estimate.cost)}. Ctrl-C stops the study, and --budget bounds it."
        )
    with watching() as watch:
        findings = plan.run(watch)
    for label, reason in findings.skipped.items():
        say(f"Skipped {label}: {reason}", "yellow")
    return findings


def parse_grid(assignments: Iterable[str]) -> dict[str, list[Any]]:
    from harp.experiments.config.resolve import parse_value

    grid: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, _, listed = map(str.strip, assignment.partition("="))
        if not (key and listed.strip(", ")):
            raise InputError(f"Write KEY=VALUE,VALUE, such as seed=1,2,3, not {assignment!r}.")
        values = parse_value(listed if re.fullmatch(r"\[[^][]*]", listed) else f"[{listed}]")
        if not isinstance(values, list):
            words = filter(None, map(str.strip, listed.strip("[]").split(",")))
            values = [parse_value(word) for word in words]
        grid.setdefault(key, []).extend(values)
    return grid
