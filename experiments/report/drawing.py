"""Figures in one style, made without pyplot so that a notebook's own figures are left alone."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from harp.experiments.report.parts import plain

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vPX"
GREY = "#777777"

Point = tuple[float, tuple[float, float]]
"""A value and its interval."""

_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS, marker=list(MARKERS)),
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "harp",
}


@contextmanager
def styled() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def look(number: int) -> dict[str, Any]:
    """A series' colour and marker, the same in every panel."""
    turn, place = divmod(number, len(COLOURS))
    return {"color": COLOURS[place], "marker": MARKERS[(place + turn) % len(MARKERS)]}


def panels(count: int = 1, width: float = 5.5, height: float = 3) -> tuple[Figure, list[Axes]]:
    """A row of axes, each of this size in inches."""
    figure = Figure(figsize=(width * count, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def lines(axes: Axes, ticks: Sequence[str], series: Mapping[str, Mapping[str, Point]]) -> None:
    """Each series over the same named places, with error bars, nudged apart."""
    for number, (label, points) in enumerate(series.items()):
        nudge = (number - (len(series) - 1) / 2) * min(0.06, 0.4 / len(series))
        shown = [(at + nudge, *points[tick]) for at, tick in enumerate(ticks) if tick in points]
        places, values, intervals = zip(*shown, strict=True)
        (line,) = axes.plot(places, values, label=plain(label).lstrip("_"), linewidth=1.2)
        axes.vlines(places, *zip(*intervals, strict=True), color=line.get_color(), linewidth=0.8)
    slanted = sum(map(len, ticks)) > 32
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(range(len(ticks)), [plain(tick)[:40] for tick in ticks], **slant)
    axes.set_xlim(-0.4, len(ticks) - 0.6)
    axes.grid(axis="y", alpha=0.25)


def legend(figure: Figure) -> None:
    """To the right, in a figure widened for long labels."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.set_figwidth(figure.get_figwidth() + 0.07 * max(0, max(map(len, labels)) - 12))
    figure.legend(handles, labels, loc="outside right center")


def saved(figure: Figure, form: str) -> bytes:
    """With no date in it, so that the same runs give the same bytes."""
    undated = {"Date" if form == "svg" else "CreationDate": None}
    figure.savefig(file := io.BytesIO(), format=form, metadata=undated)
    return file.getvalue()
