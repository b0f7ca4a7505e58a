"""The sections on closed loops: each measure, round by round."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harp.experiments.environments.measures import MEASURES
from harp.experiments.report import drawing
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count, plain
from harp.experiments.results.stored_run import Run


def closed_loops(runs: Sequence[Run]) -> Iterator[Section]:
    summaries = [summary for run in runs if (summary := run.summary).rounds]
    if not summaries:
        return
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    for axes, (measure, title) in zip(figure.subplots(2, 3).flat, MEASURES.items(), strict=True):
        for summary in summaries:
            values = [each[measure] for each in summary.rounds]
            axes.plot(
                range(1, len(values) + 1),
                values,
                label=plain(summary.run).lstrip("_"),
                linewidth=1.2,
                markevery=max(1, len(values) // 12),
            )
        axes.set(title=title, xlabel="Round")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)
    drawing.legend(figure)
    minds = ", ".join(dict.fromkeys(summary.mind.partition(" at ")[0] for summary in summaries))
    caption = (
        f"Simulated users, round by round. Mind: {minds}. Coverage and Gini count every slate so "
        "far; entropy and homogeneity read the categories of each user's last ten items."
    )
    last: list[list[Cell]] = [
        [
            *(summary.run, summary.preset, summary.dataset, count(len(summary.rounds))),
            *(Number(summary.rounds[-1][measure]) for measure in MEASURES),
            Number(summary.rounds[0]["agreement"]),
        ]
        for summary in summaries
    ]
    every: list[list[Cell]] = [
        [summary.run, count(each["round"]), *(Number(each[measure]) for measure in MEASURES)]
        for summary in summaries
        for each in summary.rounds
    ]
    trust = (
        "After the last round. Agreement is how often the simulated user's favourite among a test "
        "case's candidates is what the real user chose."
    )
    headers = ["Run", "Method", "Data", "Rounds", *MEASURES.values(), "Agreement"]
    yield Section(
        "Rounds", [Plot("loop", caption, figure), ReportTable("loop", trust, headers, last)]
    )
    headers = ["Run", "Round", *MEASURES.values()]
    yield Section("Every round", [ReportTable("loop-rounds", caption, headers, every)])
