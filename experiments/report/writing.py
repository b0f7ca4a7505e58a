"""Puts the sections together, and writes the page and its files."""

import base64
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from harp.experiments.report import (
    accuracy,
    across,
    costs,
    destination,
    drawing,
    loops,
    mechanism,
    users,
)
from harp.experiments.report.entries import Contents, Group, gather, sides_of
from harp.experiments.report.parts import Plot, ReportTable, Section, plain
from harp.experiments.report.verdicts import verdicts
from harp.experiments.results.analysis.compare import check_measure
from harp.experiments.results.groups import Runs, members_of
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.studies.findings import Findings
from harp.protocols import InputError

# A section is a function that yields nothing where the runs give it nothing to show.
OVERALL: list[Callable[[Contents], Iterable[Section]]] = [
    across.overview,
    across.repeats,
    across.sweeps,
]
FOR_EACH_GROUP: list[Callable[[Group], Iterable[Section]]] = [
    accuracy.main_table,
    accuracy.beside_the_paper,
    mechanism.paired_tests,
    mechanism.ladder,
    mechanism.repairs,
    mechanism.identifiability,
    mechanism.channels,
    costs.fitted,
    costs.cost,
    users.by_slice,
    users.by_profile,
    users.miss_causes,
]


class _File(NamedTuple):
    label: str
    path: Path
    kind: str
    body: bytes

    @property
    def url(self) -> str:
        return f"data:{self.kind};base64,{base64.b64encode(self.body).decode()}"


def write_report(
    *runs: Runs | Findings,
    out: str | Path = "report",
    on: str | None = None,
    store: str | Path = DEFAULT_STORE,
) -> Path:
    """Writes a page about these runs, groups of seeds or studies, and returns its path.

    `out` is a folder, which also gets each table and figure as files, or a name ending in `.html`.
    `on` is as for `compare`.
    """
    out = Path(out).expanduser()
    destination.check_page(out)
    found = [each for each in runs if isinstance(each, Findings)]
    sides = sides_of(members_of(each, store) for each in runs if not isinstance(each, Findings))
    if not (sides or found):
        raise InputError("A report needs at least one run.")
    if on is not None and sides:
        check_measure(sides[0], on)
    ranking = [side for side in sides if not side[0].settings.loop.rounds]
    ranking += [side for each in found if not each.measures for side in each.members.values()]
    labels = {t.run: t.arm.variant for each in found for t in each.trials if not t.arm.point}
    studies = [each for each in found if each.measures]
    studies += filter(None, [loops.as_study([s for s in sides if s[0].settings.loop.rounds], on)])
    finished = [side for side in sides if all(each.record.status == "done" for each in side)]
    opening = list(verdicts(finished, on))
    # A verdict has the warnings of its two sides. A study, or a run alone, has its own.
    own = [said for each in found for said in each.warnings]
    own += [
        said for side in sides for each in side for said in each.summary.warnings if not opening
    ]
    opening += [Section("Warnings", [], (), list(dict.fromkeys(own)))] if own else []
    with drawing.styled():
        page, files = _render(opening, gather(ranking, labels), studies)
    return destination.write(out, page, {file.path: file.body for file in files})


def _render(
    opening: list[Section], contents: Contents, studies: list[Findings]
) -> tuple[str, list[_File]]:
    several = len(contents.groups) > 1
    chapters = [("Verdicts", "", opening)]
    chapters.append(("Across runs", "", [s for make in OVERALL for s in make(contents)]))
    for number, group in enumerate(contents.groups, 1):
        sections = [section for make in FOR_EACH_GROUP for section in make(group)]
        chapters.append((group.title, f"-{number}" * several, sections))
    runs = [(entries[0].label, e.member) for entries in contents.repeats for e in entries]
    for number, found in enumerate(studies, 1):
        suffix, title = f"-{number}" * (len(studies) > 1), found.study.about or "Closed loops"
        chapters.append((title, suffix, list(loops.closed_loops(found))))
        runs += [(m.summary.preset, m) for members in found.members.values() for m in members]
    chapters.append(("Provenance", "", list(across.provenance(runs))))
    files = {
        id(part): _files(part, suffix)
        for _, suffix, sections in chapters
        for section in sections
        for part in section.parts
    }
    summaries = [each.summary for _, each in runs]
    jinja = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: plain(value) if isinstance(value, str) else value,
    )
    page = jinja.from_string(Path(__file__).with_name("page.html").read_text("utf-8")).render(
        datasets=", ".join(dict.fromkeys(summary.dataset for summary in summaries)),
        embedded=any(summary.mind == "embedded" for summary in summaries),
        chapters=[(title, sections) for title, _, sections in chapters if sections],
        files=lambda part: files[id(part)],
    )
    return page, [file for each in files.values() for file in each]


def _files(part: ReportTable | Plot, suffix: str) -> list[_File]:
    name = re.sub(r"\W+", "-", part.name) + suffix
    if isinstance(part, Plot):
        return [
            _File(
                form.upper(),
                Path("figures", f"{name}.{form}"),
                kind,
                drawing.saved(part.figure, form),
            )
            for form, kind in (("svg", "image/svg+xml"), ("pdf", "application/pdf"))
        ]
    latex = ReportTable(name, part.caption, part.headers, part.rows).latex()
    return [
        _File("CSV", Path("tables", f"{name}.csv"), "text/csv", part.csv().encode()),
        _File("Markdown", Path("tables", f"{name}.md"), "text/markdown", part.markdown().encode()),
        _File("LaTeX", Path("tables", f"{name}.tex"), "text/x-tex", latex.encode()),
    ]
