"""The report's first chapter: what `compare` says of each run or group, against the first."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from harp.experiments.report.parts import Cell, Number, ReportTable, Section
from harp.experiments.results.analysis.compare import compare_sides
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.verdict import BaseComparison
from harp.protocols import InputError


def verdicts(sides: Sequence[Side], on: str | None) -> Iterator[Section]:
    """Each side is tested against the first before it that it can be paired with."""
    firsts: list[Side] = []
    found: list[BaseComparison] = []
    for side in sides:
        for first in firsts:
            with suppress(InputError):  # they are on other cases, or of other worlds
                found.append(compare_sides(first, side, on))
                break
        else:
            firsts.append(side)
    for number, each in enumerate(found, 1):
        yield _section(each, f"verdict-{number}" if found[1:] else "verdict", len(found))


def _section(found: BaseComparison, name: str, among: int) -> Section:
    rows: list[list[Cell]] = [
        [
            line.title,
            *(Number(each, line.form[1:]) for each in (line.a, line.b)),
            Number(line.difference, line.form, line.interval, best=line.is_claimed),
            "" if line.p is None else Number(line.p, "p"),
        ]
        for line in found.lines()
    ]
    caption = f"{found.caption()} Brackets are 95% intervals."
    if among > 1:
        caption += f" This is one of {among} comparisons, and is not corrected for the others."
    changed = "; ".join(map(str, found.changes))
    table = ReportTable(name, caption, ["Measure", found.a, found.b, "Difference", "p"], rows)
    lead = found.verdict, *([f"Changed: {changed}."] if changed else [])
    return Section(f"{found.b} against {found.a}", [table], lead, found.warnings)
