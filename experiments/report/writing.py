"""Puts the sections together, and writes the page and its files."""

import base64
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from harp.experiments.report import accuracy, across, costs, drawing, loops, mechanism, users
from harp.experiments.report.entries import Contents, Group, gather
from harp.experiments.report.parts import Plot, ReportTable, Section, plain
from harp.experiments.results.groups import Member, members_of
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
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
    *runs: str | Run | Findings, out: str | Path = "report", store: str | Path = DEFAULT_STORE
) -> Path:
    """Writes a page about these runs, groups of seeds or studies, and returns its path.

    `out` is a folder, which also gets each table and figure as files, or a name ending in `.html`.
    """
    opened: list[Run] = []
    labels: dict[Run, str] = {}
    studies: list[Findings] = []
    for each in runs:
        if isinstance(each, Findings) and each.measures:
            studies.append(each)
        elif isinstance(each, Findings):
            opened += each.runs
            labels |= {t.run: t.arm.variant for t in each.trials if not t.arm.point}
        else:
            opened += (member.run for member in members_of(each, store))
    if not (opened or studies):
        raise InputError("A report needs at least one run.")
    out = Path(out).expanduser()
    alone = out.suffix.lower() in (".html", ".htm")
    if not alone and out.is_file():
        raise InputError(f"{out} is a file, and is left as it is. Give a folder, or NAME.html.")
    with drawing.styled():
        looping = [run for run in dict.fromkeys(opened) if run.settings.loop.rounds]
        studies += filter(None, [loops.as_study(looping)])
        page, files = _render(gather((r for r in opened if r not in looping), labels), studies)
    path = out if alone else out / "report.html"
    written = {} if alone else {out / file.path: file.body for file in files}
    for place, body in (written | {path: page.encode()}).items():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(body)
    return path


def _render(contents: Contents, studies: list[Findings]) -> tuple[str, list[_File]]:
    several = len(contents.groups) > 1
    chapters = [("Across runs", "", [s for make in OVERALL for s in make(contents)])]
    for number, group in enumerate(contents.groups, 1):
        sections = [section for make in FOR_EACH_GROUP for section in make(group)]
        chapters.append((group.title, f"-{number}" * several, sections))
    runs = [(entries[0].label, Member(e.run)) for entries in contents.repeats for e in entries]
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
