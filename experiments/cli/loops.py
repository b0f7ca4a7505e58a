"""Closed loops side by side, for people."""

from collections.abc import Iterator
from statistics import fmean
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from harp.experiments.cli.output import table, text
from harp.experiments.config.wording import counted
from harp.experiments.environments.measures import titles_of

if TYPE_CHECKING:
    from harp.experiments.results.analysis.gaps import Gap, MeasureGap
    from harp.experiments.results.analysis.loops import LoopComparison
    from harp.experiments.studies.findings import Findings

MOST_ROUNDS_SHOWN = 10
MOST_MEASURES_BY_ROUND = 3


def rounds_table(found: "LoopComparison") -> list[RenderableType]:
    """The difference in each round, of the measures that say most."""
    moved = [name for name, gap in found.measures.items() if gap.has_moved]
    shown = [name for name in moved if name == found.on] or list(found.differing) or moved
    shown = shown[:MOST_MEASURES_BY_ROUND]
    if not (shown and found.rounds[1:]):
        return []
    titles, last = titles_of(found.measures), len(found.rounds) - 1
    places = [*range(0, last, -(-last // MOST_ROUNDS_SHOWN)), last]
    rows = [
        [found.rounds[at], *(_gap(found.measures[n].rounds[at]) for n in shown)] for at in places
    ]
    return ["", table(["Round", *map(titles.__getitem__, shown)], rows, numbers_from=0), ""]


def findings_parts(findings: "Findings") -> Iterator[RenderableType]:
    from harp.experiments.results.statistics.significance import ALPHA

    rows, titles, members = findings.rows, findings.measures, findings.members
    first = next(iter(members.values()))
    summary = first[0].summary
    size = f"{counted(summary.users, 'user')}, {counted(len(summary.rounds), 'round')}"
    size += f", {len(first)} runs each" * bool(first[1:])
    yield from (text(f"{findings.study.name} on {first[0].summary.dataset}: {size}", "bold"), "")
    lines: list[list[object]] = []
    tested = any(row.measures for row in rows)
    for row in rows:
        summaries = [each.summary for each in members[row.variant, row.place]]
        label = row.label or summaries[0].preset
        agreed = [each.agreement for each in summaries if each.agreement is not None]
        agreement = f"{fmean(agreed):.2f}" if agreed else "–"
        for at, (name, title) in enumerate(titles.items()):
            mean = f"{row.mean[name]:.3f}" if name in row.mean else "–"
            spread = f" ± {row.spread[name]:.3f}" if name in row.spread else ""
            line: list[object] = [label * (not at), title, mean + spread]
            if gap := row.measures.get(name):
                is_claimed = not row.no_verdict and gap.p is not None and gap.p < ALPHA
                line += [_gap(gap, is_claimed), _p(gap)]
            lines.append([*line, *[""] * (2 * (tested and not gap)), agreement * (not at)])
    headers = ["", "", "Mean", *["Difference [95% interval]", "p"] * tested, "Agreement"]
    yield from (table(headers, lines, numbers_from=2), "")
    yield "Means are over the rounds" + ", ± the standard deviation of runs" * bool(first[1:]) + "."
    if tested:
        where = " at the same settings" * bool(rows[0].variant and rows[0].place)
        yield f"Differences are from the first row{where}, paired by seed. p has Holm's correction."
        yield from filter(None, [findings.against_remark()])
    if any(each[0].summary.user_model for each in members.values()):
        yield "Agreement is how often the simulated users prefer what a real one chose."
    if len(said := {each[0].summary.assumptions for each in members.values()}) == 1:
        yield from filter(None, said)
    if remark := findings.winner_remark():
        yield text(remark, "bold")


def _gap(gap: "Gap | None", is_claimed: bool = False) -> Text:
    if gap is None:
        return Text("–")
    interval = "" if gap.low is None else f" [{gap.low:{gap.form}}, {gap.high:{gap.form}}]"
    return Text.assemble((format(gap.difference, gap.form), "bold" * is_claimed), (interval, "dim"))


def _p(gap: "MeasureGap") -> str:
    from harp.experiments.results.statistics.significance import p_text

    return "" if gap.p is None else p_text(gap.p)
