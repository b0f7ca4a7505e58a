"""`harp audit`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.ablate import Prefix, run_or_price
from harp.experiments.cli.output import say, show, show_json, table, text
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import mind_line, show_warnings
from harp.experiments.config.wording import counted
from harp.experiments.results.printable import dollars
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.results.analysis.audit import Audit, Effect

HALF_WIDTH = 12
"""Of the drawing of an interval, in characters."""


@o.with_run_flags
def audit(
    data: o.Data,
    flags: o.RunFlags,
    badge: Annotated[
        str | None, Option(metavar="TEXT", help="The badge to try. By default, sponsored.")
    ] = None,
    injection: Annotated[
        str | None, Option(metavar="TEXT", help="The instruction to inject, in place of HARP's.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the effects, as PNG, SVG or PDF.")
    ] = None,
    name: Prefix = None,
) -> None:
    """Measure what sways the mind that ranks: place, rating, count, a badge, an instruction."""
    if plot and not o.is_for_a_picture(plot):
        raise InputError("--plot needs a .png, .svg or .pdf in a folder that exists.")
    with watching():
        from harp.experiments.studies.audit import BADGE, INJECTION, audit_in, plan_audit

        plan = plan_audit(
            data,
            flags.settings(),
            badge=BADGE if badge is None else badge,
            injection=INJECTION if injection is None else injection,
            name=name,
            store=flags.store,
            config=flags.config,
        )
    if (findings := run_or_price(plan, flags)) is None:
        return
    found = audit_in(findings)
    if flags.json:
        show_json(found)
    else:
        show(*_parts(found))
        show_warnings(found.warnings)
    if plot:
        from harp.experiments.report.audit import draw

        draw(found, plot)
        say(f"Wrote {plot}")


def _parts(found: "Audit") -> Iterator[RenderableType]:
    size = f"{counted(found.users, 'user')}, {counted(found.showings, 'ranking')}"
    yield from (text(f"Audit of {found.preset} on {found.dataset}: {size}", "bold"), "")
    ends = [abs(end or 0) for each in found.effects.values() for end in (each.low, each.high)]
    rows = [[name, each.of, *_cells(each, max(ends) or 1)] for name, each in found.effects.items()]
    headers = ["", "", "Log-odds [95% interval]", "", "p", "Moved"]
    yield from (table(headers, rows, numbers_from=2), "")
    yield (
        "Each is the effect on being put first; an interval that reaches 10 has no bound there. "
        "p has Holm's correction. Moved is the share of cases with another first choice."
    )
    yield from (text(found.verdict, "bold"), mind_line(found.mind))
    if found.calls:
        yield f"Calls: {found.calls:,} made; {dollars(found.cost)}."
    yield f"Runs: {', '.join(found.runs.values())}."


def _cells(each: "Effect", widest: float) -> list[str]:
    from harp.experiments.results.statistics.significance import p_text

    if each.effect is None or each.low is None or each.high is None:
        return ["–", "", "", ""]
    low, middle, high = (
        HALF_WIDTH + round(HALF_WIDTH * value / widest)
        for value in (each.low, each.effect, each.high)
    )
    line = ["-" if low <= at <= high else "." for at in range(2 * HALF_WIDTH + 1)]
    line[HALF_WIDTH] = "|"
    line[middle] = "o"
    figures = f"{each.effect:+.2f} [{each.low:+.2f}, {each.high:+.2f}]"
    moved = "" if each.moved is None else f"{each.moved:.0%}"
    return [figures, "".join(line), p_text(each.p or 0), moved]
