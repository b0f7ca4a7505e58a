"""What every comparison is: one verdict, with its figures and its reasons for doubt.

The terminal, the viewer, the report and a notebook only draw this.
"""

import math
from abc import abstractmethod
from html import escape
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from harp.experiments.results.analysis.differences import Change
from harp.experiments.results.printable import printable
from harp.experiments.results.statistics.significance import p_text
from harp.protocols import Frozen, InputError
from harp.protocols.errors import unknown

Failing = Literal["worse", "lower", "higher"]
HEADERS = ("", "A", "B", "B − A", "95% interval", "p")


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
    outcome: Literal["better", "worse", "higher", "lower", "none"] | None = None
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

    @abstractmethod
    def lines(self) -> list[Line]:
        """A row for each measure."""

    @abstractmethod
    def caption(self) -> str:
        """What the rows are of."""

    def fails(self, when: Failing = "worse") -> bool:
        """For a gate: whether `b` is found to be so. With no verdict, it raises an error."""
        if when not in get_args(Failing):
            raise unknown("condition", when, get_args(Failing))
        if self.on is None:
            raise InputError("A gate needs the one measure that decides. Add --on MEASURE.")
        if self.outcome is None:
            raise InputError(f"The gate cannot pass or fail. {self.verdict}")
        if when == "worse" and self.outcome in ("higher", "lower"):
            raise InputError(f"Neither end of {self.on} is worse. Use --fail-if higher, or lower.")
        if when == "worse" or self.outcome == "none":
            return self.outcome == when
        (line,) = (each for each in self.lines() if each.name == self.on)
        return (line.difference > 0) == (when == "higher")

    def __str__(self) -> str:
        return "\n".join([self.verdict, *(f"Warning: {each}" for each in self.warnings)])

    def _repr_html_(self) -> str:
        def tag(name: str, *texts: object) -> str:
            return "".join(f"<{name}>{escape(printable(text))}</{name}>" for text in texts)

        rows = "".join(f"<tr>{tag('td', *line.cells())}</tr>" for line in self.lines())
        return "".join(
            [
                tag("p", f"A: {self.a}. B: {self.b}.", *self.changes),
                f"<table><thead><tr>{tag('th', *HEADERS)}</tr></thead>",
                f"<tbody>{rows}</tbody></table>",
                tag("p", self.caption()),
                f"<p>{tag('strong', self.verdict)}</p>",
                tag("p", *(f"Warning: {each}" for each in self.warnings)),
            ]
        )
