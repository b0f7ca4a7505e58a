"""Sections on what each method takes, and on what it fitted."""

from collections.abc import Iterator, Mapping

from harp.experiments.report import drawing
from harp.experiments.report.entries import Group, ReportedRun
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count, plain
from harp.experiments.results.analysis.differences import shown
from harp.experiments.results.analysis.effort import latency
from harp.experiments.results.statistics.significance import p_text
from harp.experiments.results.trace.fitted import fitted as fits_of


def cost(group: Group) -> Iterator[Section]:
    headers = ["Method", "Calls a user", "Tokens a user", "$ for 1,000 users", "Run (s)"]
    headers += ["Query (ms)", "p95 (ms)", "Gate's share"]
    caption = (
        f"{group.source} Cached calls count as if made. Times are by the wall clock: a query's "
        "includes waiting for others under way, and a cached call takes none."
    )
    parts: list[ReportTable | Plot] = [
        ReportTable("cost", caption, headers, list(map(_row, group.entries)))
    ]
    yield Section("Cost", [*parts, _against_accuracy(group)] if len(group.entries) > 1 else parts)


def fitted(group: Group) -> Iterator[Section]:
    weights: list[list[Cell]] = []
    facts: list[list[Cell]] = []
    for entry in group.entries:
        with entry.run.traced() as trace:
            found = fits_of(trace)
        for each in found:
            weights += [
                [entry.label, name, Number(weight, "+.3f"), "" if worth is None else Number(worth)]
                for name, weight, worth in each.weights
            ]
            if said := "; ".join(_phrases(each.rest)):
                facts.append([entry.label, each.title, said])
    caption = (
        "The weights that each method fitted on the warm-up cases, the most important first. "
        "Importance is a weight's size, times how much its signal varies within a case."
    )
    headers = ["Method", "Signal", "Weight", "Importance"]
    tables = [ReportTable("fitted", caption, headers, weights)] * bool(weights)
    about = ReportTable("fitted-about", "What else was fitted.", ["Method", "What", "With"], facts)
    if tables := [*tables, *[about] * bool(facts)]:
        yield Section("Fitted values", tables)


def _phrases(summary: Mapping[str, object]) -> Iterator[str]:
    """Single values, in words. The viewer and the trace have the tables among them."""
    for name, value in summary.items():
        if isinstance(value, Mapping) and "p" in value:
            yield f"{name.replace('_', ' ')}: p = {p_text(value['p'])}"
        elif not isinstance(value, Mapping | list):
            form = {int: ",", float: ".4g"}.get(type(value))
            yield f"{name.replace('_', ' ')}: {format(value, form) if form else shown(value)}"


def _row(entry: ReportedRun) -> list[Cell]:
    calls, tokens, dollars = entry.effort
    row: list[Cell] = [entry.label, Number(calls, ".1f"), count(tokens)]
    row += [
        Number(dollars * 1000, ",.2f") if dollars else "",
        Number(entry.summary.seconds, ",.1f"),
    ]
    if not (timed := latency(entry.run)) or not timed.mean:
        return [*row, "", "", ""]
    has_gate = entry.settings["understand.gate"] != "off"
    share: Cell = Number(timed.gate / timed.mean, ".2%") if has_gate else ""
    return [*row, count(timed.mean * 1000), count(timed.p95 * 1000), share]


def _against_accuracy(group: Group) -> Plot:
    by_tokens = any(entry.effort.tokens for entry in group.entries)
    figure, (axes,) = drawing.panels(width=6.5, height=max(3, 0.2 * len(group.entries)))
    for number, entry in enumerate(group.entries):
        spent = entry.effort.tokens if by_tokens else entry.summary.seconds
        marker = "osD^vPX<>p*"[number % 11]
        hit = entry.summary.metrics["hit@1"]
        (point,) = axes.plot(spent, hit, marker=marker, linestyle="", label=plain(entry.label))
        axes.vlines(
            spent, *entry.summary.intervals["hit@1"], color=point.get_color(), linewidth=0.8
        )
    axes.set(xlabel="Tokens a user" if by_tokens else "Seconds for the run", ylabel="Hit@1")
    axes.grid(alpha=0.25)
    drawing.legend(figure)
    return Plot("cost", "Cost against accuracy, with 95% intervals.", figure)
