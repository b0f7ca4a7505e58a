"""Tables and plots as the HTML that a notebook's cell shows. All text in them stays text."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

from harp.experiments.results.printable import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Interval = tuple[float, float] | None
MOST_PANELS = 4


def tag(name: str, *texts: object) -> str:
    return "".join(f"<{name}>{escape(printable(text))}</{name}>" for text in texts)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = "".join(f"<tr>{tag('td', *cells)}</tr>" for cells in rows)
    return f"<table><thead><tr>{tag('th', *headers)}</tr></thead><tbody>{body}</tbody></table>"


def intervals(points: Mapping[str, tuple[float, Interval]], label: str) -> str:
    """Each value on a line of its own, with any interval."""
    figure, (axes,) = _panels(1, 5.5, 0.8 + 0.3 * len(points))
    for place, (value, interval) in enumerate(points.values()):
        axes.plot([value], [place], "o", color="C0")
        if interval:
            axes.plot(interval, [place, place], color="C0")
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(points)), map(printable, points), parse_math=False)
    axes.set_ylim(len(points) - 0.5, -0.5)
    axes.set_xlabel(printable(label), parse_math=False)
    return _image(figure, label)


def by_round(panels: Mapping[str, Sequence[Sequence[float | None]]]) -> str:
    """A panel for each of the first few measures, with a line for each run."""
    from matplotlib.ticker import MaxNLocator

    shown = list(panels)[:MOST_PANELS]
    figure, grid = _panels(len(shown), 2.4, 2.1)
    for axes, title in zip(grid, shown, strict=True):
        for values in panels[title]:
            defined = [float("nan") if each is None else each for each in values]
            axes.plot(range(1, len(values) + 1), defined, "o-", color="C0", ms=3, alpha=0.7)
        axes.set_title(printable(title), fontsize=10, parse_math=False)
        axes.set_xlabel("Round")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return _image(figure, f"{', '.join(shown)}, by round")


def _panels(count: int, width: float, height: float) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(count * width, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _image(figure: "Figure", description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90)
    data = base64.b64encode(buffer.getvalue()).decode()
    alt = escape(printable(description))
    return f'<img alt="{alt}" style="max-width:100%" src="data:image/png;base64,{data}">'
