"""What every comparison is: one verdict, with its figures and its reasons for doubt.

The terminal, the viewer, the report and a notebook only draw this.
"""

import math
from abc import abstractmethod
from typing import Literal, NamedTuple, get_args

from pydantic import Field, SerializeAsAny

from harp.experiments.config.wording import counted
from harp.experiments.results.analysis.differences import Change
from harp.experiments.results.notebook import intervals, table, tag
from harp.experiments.results.statistics.significance import p_text
from harp.protocols import Frozen, InputError
from harp.protocols.errors import unknown

Finding = Literal["better", "worse", "higher", "lower", "none"]
Failing = Literal["worse", "lower", "higher"]
HEADERS = ("", "A", "B", "B − A", "95% interval", "p")
SEGMENT_HEADERS = ("", "Users", *HEADERS)


def digits_for(difference: float) -> int:
    """Enough that a small difference does not read as none."""
    if not 0 < abs(difference) < 0.0005:
        return 3
    return max(5, -math.floor(math.log10(abs(difference))))


class Line(NamedTuple):
    """One measure's row in a comparison's table."""

    name: str
    title: str
    a: float
    b: float
    difference: float
    interval: tuple[float, float] | None
    p: float | None
    is_claimed: bool

    @property
    def form(self) -> str:
        return f"+.{digits_for(self.difference)}f"

    def cells(self) -> list[str]:
        """As under `HEADERS`."""
        form = self.form
        ends = f"[{self.interval[0]:{form}}, {self.interval[1]:{form}}]" if self.interval else ""
        figures = f"{self.a:{form[1:]}}", f"{self.b:{form[1:]}}", f"{self.difference:{form}}"
        return [self.title, *figures, ends, "" if self.p is None else p_text(self.p)]


class BaseComparison(Frozen):
    a: str
    b: str
    users: int
    seeds: tuple[int, ...] = ()
    on: str | None = None
    """The one measure that decides, if one does."""
    verdict: str
    conclusive: bool = True
    """False where something other than the change could explain the result."""
    outcome: Finding | None = None
    """What `b` is found to be on that measure: `none` for no difference, `None` for no verdict.
    It is `higher` or `lower` where neither is better."""
    idle: tuple[str, ...] = ()
    """Why the change could have had no effect, where it had none."""
    changes: tuple[Change, ...] = ()
    """What differed in the settings."""
    failed: dict[str, int] = Field(default_factory=dict)
    """Cases or slates, in `a` and in `b`."""
    warnings: tuple[str, ...] = ()
    """What could make the verdict wrong."""
    by: str | None = None
    """The column about users that `segments` go by."""
    segments: "dict[str, SerializeAsAny[BaseComparison]]" = Field(default_factory=dict)
    """By value, the same for those users. Each p is corrected for the number of segments."""

    @abstractmethod
    def lines(self) -> list[Line]:
        """A row for each measure."""

    @abstractmethod
    def caption(self) -> str:
        """What the rows are of."""

    def segment_rows(self) -> list[tuple[list[str], bool]]:
        """Cells as under `SEGMENT_HEADERS`, and whether a difference is claimed."""
        rows = []
        for value, part in self.segments.items():
            lines = [each for each in part.lines() if each.name == self.on]
            if not self.on:
                lines = [each for each in part.lines() if each.difference] or part.lines()[:1]
            whose = [value, f"{part.users:,}"]
            for line in lines:
                rows.append(([*whose, *line.cells()], line.is_claimed))
                whose = ["", ""]
            if not lines:
                rows.append(([*whose, "undefined", *[""] * (len(HEADERS) - 1)], False))
        return rows

    def segment_verdict(self) -> str:
        found = [
            f"{value} ({part.outcome})" if part.outcome else value
            for value, part in self.segments.items()
            if any(line.is_claimed for line in part.lines())
        ]
        untold = [value for value, part in self.segments.items() if not part.conclusive]
        among = f"Among the {counted(len(self.segments), 'value')} of {self.by}"
        if len(untold) == len(self.segments):
            return f"{among}, none has a verdict."
        said = f"{among}, with p corrected for their number, "
        said += f"B differs in: {'; '.join(found)}." if found else "none shows a difference."
        return f"{said} There is no verdict for: {'; '.join(untold)}." if untold else said

    def fails(self, when: Failing = "worse") -> bool:
        """For a gate: whether `b` is found to be so, for all users or in any segment.

        With no verdict for all users, it raises an error.
        """
        judged = (part for part in self.segments.values() if part.outcome)
        return self._fails(when) or any(part.fails(when) for part in judged)

    def _fails(self, when: Failing) -> bool:
        if when not in get_args(Failing):
            raise unknown("condition", when, get_args(Failing))
        if self.on is None:
            raise InputError("A gate needs the one measure that decides. Add --on MEASURE.")
        if self.outcome is None:
            raise InputError(f"The gate cannot pass or fail. {self.verdict}")
        if when == "worse" and self.outcome in ("higher", "lower"):
            remedy = "Use --fail-if higher, or --fail-if lower."
            raise InputError(f"HARP cannot know which end of {self.on} is worse. {remedy}")
        if when == "worse" or self.outcome == "none":
            return self.outcome == when
        (line,) = (each for each in self.lines() if each.name == self.on)
        return (line.difference > 0) == (when == "higher")

    def __str__(self) -> str:
        verdicts = [self.verdict, self.segment_verdict()] if self.segments else [self.verdict]
        return "\n".join([*verdicts, *(f"Warning: {each}" for each in self.warnings)])

    def _repr_html_(self) -> str:
        parts = [
            tag("p", f"A: {self.a}. B: {self.b}.", *self.changes),
            table(HEADERS, (line.cells() for line in self.lines())),
            self._plot(),
            tag("p", self.caption()),
            f"<p>{tag('strong', self.verdict)}</p>",
        ]
        if self.segments:
            parts.append(table(SEGMENT_HEADERS, (cells for cells, _ in self.segment_rows())))
            parts.append(tag("p", self.segment_verdict()))
        return "".join([*parts, tag("p", *(f"Warning: {each}" for each in self.warnings))])

    def _plot(self) -> str:
        """Of the measure that decides, or else of all that moved."""
        lines = [each for each in self.lines() if each.name == self.on]
        lines = lines or [each for each in self.lines() if each.difference]
        points = {each.title: (each.difference, each.interval) for each in lines}
        return intervals(points, "B − A, with 95% intervals") if points else ""
