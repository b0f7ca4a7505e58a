"""Sections on what each method takes, and on what it fitted."""

from collections.abc import Iterator, Mapping

from harp.experiments.report import drawing
from harp.experiments.report.entries import Group, ReportedRun
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count, plain
from harp.experiments.results.analysis.differences import shown
from harp.experiments.results.analysis.effort import latency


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
    rows: list[list[Cell]] = []
    for entry in group.entries:
        with entry.run.opened() as (store, record):
            summaries = store.log(record.id).artifact_summaries()
        if summaries:
            rows += [[entry.label, *leaf] for leaf in _leaves(summaries[max(summaries)])]
    if rows:
        caption = "What each method fitted on the warm-up cases."
        yield Section(
            "Fitted values", [ReportTable("fitted", caption, ["Method", "Name", "Value"], rows)]
        )


def _leaves(tree: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Cell]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}: ")
        elif isinstance(value, int | float) and not isinstance(value, bool):
            yield prefix + name, Number(value, ",d" if isinstance(value, int) else ".4g")
        else:
            yield prefix + name, shown(value)


def _row(entry: ReportedRun) -> list[Cell]:
    calls, tokens, dollars = entry.effort
    row: list[Cell] = [entry.label, Number(calls, ".1f"), count(tokens)]
    row += [
        Number(dollars * 1000, ",.2f") if dollars else "",
        Number(entry.summary.seconds, ",.1f"),
    ]
    if not (timed := latency(entry.run)) or not timed.mean:
        return [*row, "", "", ""]
    share = Number(timed.gate / timed.mean, ".2%")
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
