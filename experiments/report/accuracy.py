"""Sections on how accurate each method is: the main table, the radar, and the paper's figures."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from harp.experiments.report import drawing
from harp.experiments.report.entries import Group
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count, plain
from harp.experiments.results.analysis.cases import finished
from harp.experiments.results.analysis.published import published_for
from harp.experiments.results.analysis.rankings import by_user, compare_rankings, shared_measures
from harp.experiments.results.statistics.metrics import METRICS, interval, metric_name
from harp.experiments.results.statistics.significance import above_rate, holm, stars


def main_table(group: Group) -> Iterator[Section]:
    first, *others = entries = group.entries
    measures = shared_measures(*(entry.run for entry in entries))
    figures = [by_user([finished(m.run) for m in entry.side], measures) for entry in entries]
    rows: list[list[Cell]] = [[entry.label] for entry in entries]
    metrics = measures.metrics
    tests = [compare_rankings(first.side, other.side, measures) for other in others]
    doubted = [other for other, test in zip(others, tests, strict=True) if not test.conclusive]
    for metric in metrics:
        values = [list(each[metric].values()) for each in figures]
        ps = holm([test.metrics[metric].p for test in tests])
        top = max(map(fmean, values))
        for entry, row, theirs, p in zip(entries, rows, values, [1.0, *ps], strict=True):
            marks = "" if entry in doubted else stars(p)
            score = Number(fmean(theirs), interval=interval(metric, theirs))
            row.append(replace(score, marks=marks, best=bool(others) and score.value == top))
    for name, scores in first.summary.references.items():
        if not (group.rung(name) or first.side[1:]):  # they are of one seed's cases
            cells = {m: Number(v, interval=scores.intervals[m]) for m, v in scores.metrics.items()}
            rows.append([f"{name} (reference)", *(cells.get(m, "") for m in metrics)])
    caption = f"{group.pooled_source} Brackets are 95% intervals."
    if others:
        caption += (
            f" Marks: differs from {first.label} at p < 0.05 (*), 0.01 (**) or 0.001 (***), by "
            "McNemar's test or the paired bootstrap, with Holm's correction in each column."
        )
    if doubted:
        caption += (
            f" No verdict on {', '.join(entry.label for entry in doubted)}: failures, or an "
            "instruction that one side alone had, could explain the result."
        )
    table = ReportTable("main", caption, ["Method", *map(metric_name, metrics)], rows)
    yield Section("Results", [table, *([_radar(group)] if others else [])])


def _radar(group: Group) -> Plot:
    entries = sorted(group.entries, key=lambda entry: -entry.summary.metrics["hit@1"])
    entries = [entry for entry in group.entries if entry in entries[: len(drawing.COLOURS)]]
    values = np.array([[entry.summary.metrics[m] for m in METRICS] for entry in entries])
    shares = values / np.maximum(values.max(axis=0), 1e-9)
    figure = Figure(figsize=(6.2, 3.4), layout="constrained")
    axes, angles = figure.add_subplot(polar=True), np.linspace(0, 2 * np.pi, len(METRICS) + 1)
    for entry, share in zip(entries, shares, strict=True):
        axes.plot(angles, [*share, share[0]], label=plain(entry.label), linewidth=1.2, markersize=3)
    axes.set_xticks(angles[:-1], list(map(metric_name, METRICS)))
    axes.tick_params(axis="x", pad=14)
    axes.tick_params(axis="y", labelsize=7, labelcolor=drawing.GREY)
    axes.set_ylim(0, 1.03)
    axes.set_yticks([0.25, 0.5, 0.75, 1], ["25%", "50%", "75%", "100%"])
    drawing.legend(figure)
    caption = f"{group.source} Each metric as a share of the best method's, from 0 at the centre."
    return Plot("radar", caption, figure)


def beside_the_paper(group: Group) -> Iterator[Section]:
    if (paper := published_for(group.entries[0].run)) is None:
        return
    rows: list[list[Cell]] = [
        [method, "published", *map(Number, figures)] for method, figures in paper.methods.items()
    ]
    rows += [[e.label, "measured here", *map(e.score, paper.metrics)] for e in group.entries]
    caption = (
        f"Published figures are for all {paper.users:,} users, on the paper's own draw of "
        f"candidates, and HARP's are with gpt-4o-mini. {paper.note} Measured: {group.source}"
    )
    hits = [sum(result.rank == 1 for result in entry.results) for entry in group.entries]
    users = len(group.entries[0].results)
    ps = holm([above_rate(each, users, paper.memrec) for each in hits])
    tests: list[list[Cell]] = [
        [e.label, count(users), count(each), e.score("hit@1"), Number(paper.memrec), Number(p, "p")]
        for e, each, p in zip(group.entries, hits, ps, strict=True)
    ]
    yield Section(
        "Beside the paper",
        [
            ReportTable(
                "published", caption, ["Method", "Source", *map(metric_name, paper.metrics)], rows
            ),
            ReportTable(
                "against-published",
                "One-sided binomial tests against MemRec's published Hit@1, corrected by Holm.",
                ["Method", "Users", "Hits", "Hit@1", "MemRec (published)", "p"],
                tests,
            ),
        ],
    )
