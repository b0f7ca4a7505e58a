"""For a study whose worlds are rivals: what each variant changes in each, and what each costs."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harp.experiments.report import drawing
from harp.experiments.report.parts import plain
from harp.experiments.results.statistics.significance import ALPHA
from harp.experiments.studies.findings import Findings, Row


def gains(found: Findings) -> Figure:
    """A line for each world, a panel for each measure, and one for the worlds' own differences."""
    places = list(dict.fromkeys(row.place for row in found.rows))
    first, *others = dict.fromkeys(row.variant for row in found.rows)
    names, titles = list(found.measures), found.measures
    size = 1.6 + 1.65 * (len(names) + 1), 1.3 + 0.11 * len(places) * max(3, len(others))
    figure = Figure(figsize=size, layout="constrained")
    *panels, last = figure.subplots(1, len(names) + 1, sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        for number, variant in enumerate(others):
            rows = [row for row in found.rows if row.variant == variant]
            nudge = (number - (len(others) - 1) / 2) * 0.75 / len(others)
            _points(axes, rows, name, [places.index(row.place) + nudge for row in rows], number)
        axes.set(title=plain(titles[name]), xlabel=f"Change from\n{plain(first)}")
    rows = [row for row in found.rows if row.variant == first]
    _points(last, rows, names[-1], [places.index(row.place) for row in rows], len(others))
    baselines = " or ".join(
        dict.fromkeys(w.rpartition(", ")[2] for w in found.study.against.values())
    )
    last.set(
        title=plain(f"{titles[names[-1]]}, {first}"), xlabel=f"Change from\n{plain(baselines)}"
    )
    for axes in (*panels, last):
        axes.title.set_fontsize(9)
        axes.axvline(0, color=drawing.GREY, linewidth=0.8, marker="", zorder=1)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        for line in range(0, len(places), 2):
            axes.axhspan(line - 0.5, line + 0.5, color="0.95", linewidth=0, zorder=0)
    last.set_yticks(range(len(places)), list(map(plain, places)))
    last.set_ylim(len(places) - 0.5, -0.5)
    for number, variant in enumerate([*others, first]):
        last.plot([], [], linestyle="", label=plain(variant).lstrip("_"), **drawing.look(number))
    figure.legend(loc="outside lower center", ncols=len(others) + 1)
    return figure


def _points(axes: Axes, rows: Sequence[Row], name: str, at: Sequence[float], number: int) -> None:
    """A difference that is claimed has a filled marker."""
    look = drawing.look(number)
    for row, line in zip(rows, at, strict=True):
        if gap := row.measures.get(name):
            if gap.low is not None and gap.high is not None:
                axes.hlines(line, gap.low, gap.high, color=look["color"], linewidth=1.1)
            is_claimed = not row.no_verdict and gap.p is not None and gap.p < ALPHA
            face = look["color"] if is_claimed else "white"
            axes.plot(gap.difference, line, markerfacecolor=face, markersize=4, **look)
