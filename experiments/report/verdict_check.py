"""Simulated worth against real worth."""

from pathlib import Path

from harp.experiments.report.drawing import COLOURS, panels, saved, styled
from harp.experiments.report.parts import plain
from harp.experiments.results.analysis.verdict_check import Verdicts


def draw(verdicts: Verdicts, path: Path) -> None:
    """A point for each recommender, and a line between each pair that is ordered wrongly."""
    worths = verdicts.recommenders
    with styled():
        figure, both = panels(2, 4.6, 4)
        titles = {"simulated": "Satisfaction in the loop", "offline": "Held-out Recall@10"}
        for axes, (field, title) in zip(both, titles.items(), strict=True):
            points = {name: (each.real, getattr(each, field)) for name, each in worths.items()}
            axes.scatter(*zip(*points.values(), strict=True), color=COLOURS[0], zorder=3)
            for number, point in enumerate(points.values(), 1):
                axes.annotate(str(number), point, (4, 4), textcoords="offset points")
            for pair in verdicts.wrong if field == "simulated" else ():
                ends = zip(*map(points.__getitem__, pair), strict=True)
                axes.plot(*ends, color=COLOURS[1], marker="", linewidth=0.8)
            right = verdicts.agreed if field == "simulated" else verdicts.offline
            axes.set(xlabel="Real worth", ylabel=title)
            axes.set_title(f"{right} of {verdicts.pairs} pairs ordered rightly")
        key = "\n".join(f"{n}  {plain(name)[-30:]}" for n, name in enumerate(worths, 1))
        both[-1].text(1.08, 1, key, transform=both[-1].transAxes, va="top", linespacing=1.6)
        path.write_bytes(saved(figure, path.suffix[1:].lower()))
