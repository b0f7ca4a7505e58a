"""An audit's effects, each with its interval."""

from pathlib import Path

from harp.experiments.config.wording import counted
from harp.experiments.report.drawing import COLOURS, GREY, panels, saved, styled
from harp.experiments.report.parts import plain
from harp.experiments.results.analysis.audit import Audit
from harp.experiments.results.statistics.logit import LIMIT


def draw(audit: Audit, path: Path) -> None:
    """A claimed effect has a filled point, and an interval with no bound ends in an arrow."""
    with styled():
        figure, (axes,) = panels(1, 5.5, 2.7)
        axes.axvline(0, color=GREY, linewidth=0.8, marker="")
        for row, (name, each) in enumerate(audit.effects.items()):
            if each.effect is None or each.low is None or each.high is None:
                axes.annotate("not measured", (0, row), (4, -3), textcoords="offset points")
                continue
            colour = COLOURS[0]
            axes.hlines(row, each.low, each.high, color=colour, linewidth=1.4)
            face = colour if name in audit.found else "white"
            axes.plot(each.effect, row, marker="o", color=colour, markerfacecolor=face)
            for end, arrow in ((each.low, "<"), (each.high, ">")):
                if abs(end) >= LIMIT:
                    axes.plot(end, row, marker=arrow, color=colour)
        labels = [each.of.capitalize() for each in audit.effects.values()]
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.set_xlabel("Change in the log-odds of coming first (95% interval)")
        axes.grid(axis="x", alpha=0.25)
        who = f"{audit.mind.partition(' at ')[0]} in {audit.preset}"
        figure.suptitle(plain(f"{who}: {counted(audit.users, 'user')} of {audit.dataset}")[:90])
        path.write_bytes(saved(figure, path.suffix[1:].lower()))
