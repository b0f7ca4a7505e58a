"""What a section is made of, and a table in each format. Whatever a cell holds stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harp.experiments.results.printable import no_formula

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a row's \\, these would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "→": r"$\to$",
    "–": "--",
    "−": "$-$",
}
_MARKDOWN = {**{sign: "\\" + sign for sign in "\\`*_[]|~$"}, "<": "&lt;", ">": "&gt;", "&": "&amp;"}


@dataclass(frozen=True)
class Number:
    """A figure, with what goes with it. A CSV file gives each part its own column."""

    value: float
    form: str = ".3f"
    interval: tuple[float, float] | None = None
    spread: float | None = None
    marks: str = ""
    best: bool = False

    @property
    def text(self) -> str:
        from harp.experiments.results.statistics.significance import p_text

        return p_text(self.value) if self.form == "p" else format(self.value, self.form)

    @property
    def margin(self) -> str:
        if self.interval:
            return f"[{self.interval[0]:{self.form}}, {self.interval[1]:{self.form}}]"
        return "" if self.spread is None else f"± {self.spread:{self.form}}"

    def parts(self) -> dict[str, float | str]:
        low, high = self.interval or (None, None)
        parts = {"": self.value, " low": low, " high": high, " sd": self.spread}
        found: dict[str, float | str] = {k: v for k, v in parts.items() if v is not None}
        return found | ({" marks": self.marks} if self.marks else {})


Cell = str | Number


def count(value: float) -> Number:
    return Number(value, ",.0f")


def plain(text: str) -> str:
    """One line, with no control character."""
    return _UNPRINTABLE.sub(" ", text)


@dataclass(frozen=True)
class ReportTable:
    name: str
    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Number) for row in self.rows)

    def csv(self) -> str:
        cells = [
            [
                cell.parts() if isinstance(cell, Number) else {"": no_formula(plain(cell))}
                for cell in row
            ]
            for row in self.rows
        ]
        columns = [
            (at, part)
            for at in range(len(self.headers))
            for part in dict.fromkeys(part for row in cells for part in row[at])
        ]
        writer = csv.writer(
            file := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
        )
        writer.writerow(no_formula(plain(self.headers[at] + part)) for at, part in columns)
        writer.writerows([row[at].get(part, "") for at, part in columns] for row in cells)
        return file.getvalue()

    def markdown(self) -> str:
        rule = ["---:" if self.is_numeric(at) else "---" for at in range(len(self.headers))]
        lines = [list(map(_markdown, row)) for row in (self.headers, *self.rows)]
        table = "".join(f"| {' | '.join(line)} |\n" for line in (lines[0], rule, *lines[1:]))
        return f"{table}\n{_markdown(self.caption)}\n"

    def latex(self) -> str:
        sides = "".join("r" if self.is_numeric(at) else "l" for at in range(len(self.headers)))
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (self.headers, *self.rows))
        lines = [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}\centering\small",
            rf"\caption{{{_latex(self.caption)}}}\label{{tab:{self.name}}}",
            rf"\begin{{tabular}}{{{sides}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[ReportTable | Plot]
    lead: Sequence[str] = ()
    """What it says before its parts. The first stands out."""
    warnings: Sequence[str] = ()


def _markdown(cell: Cell) -> str:
    if isinstance(cell, str):
        return plain(cell).translate(str.maketrans(_MARKDOWN))
    value = f"**{cell.text}**" if cell.best else cell.text
    return f"{value}{_markdown(cell.marks)} {cell.margin}".strip()


def _latex(cell: Cell) -> str:
    if isinstance(cell, str):
        return plain(cell).translate(str.maketrans(_LATEX))
    value = rf"\textbf{{{_latex(cell.text)}}}" if cell.best else _latex(cell.text)
    marks = cell.marks and f"$^{{{cell.marks}}}$"
    return value + marks + (cell.margin and rf" {{\scriptsize {_latex(cell.margin)}}}")
