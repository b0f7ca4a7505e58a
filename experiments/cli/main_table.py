"""A study's figures in the shape of the paper's main table."""

from statistics import fmean
from typing import TYPE_CHECKING

from harp.experiments.results.statistics.metrics import metric_name

if TYPE_CHECKING:
    from harp.experiments.studies.findings import Findings

SHOWN = ("hit@1", "hit@3", "ndcg@3", "hit@5", "ndcg@5")


def main_table(
    findings: "Findings", asked: list[str]
) -> tuple[list[str], list[list[object]], list[str]]:
    """The headers, the lines and the notes."""
    from harp.experiments.results.analysis.effort import effort
    from harp.experiments.results.statistics.significance import p_text

    runs, lines = {run.name: run for run in findings.runs}, list[list[object]]()
    more = [metric for metric in asked if metric not in SHOWN]
    for row in findings.rows:
        efforts = [effort(runs[name]) for name in row.runs]
        lines.append(
            [
                row.label,
                *(f"{row.mean[metric]:.3f}" for metric in (*SHOWN, *more)),
                "" if row.p is None else p_text(row.p),
                f"{fmean(each.calls for each in efforts):.1f}",
                f"{fmean(each.tokens for each in efforts):,.0f}",
                f"{fmean(runs[name].summary.seconds for name in row.runs):,.0f} s",
            ]
        )
    repeats = len(findings.rows[0].runs)
    notes = [
        f"Means of {repeats} runs. " * (repeats > 1)
        + "Calls and tokens are a chat model's, for one user, cached ones included.",
        "p is of Hit@1 against the first row, paired, with Holm's correction.",
    ]
    # The paper's own short names, so that the table fits 80 columns.
    names = (metric[0].upper() + metric[metric.index("@") :] for metric in SHOWN)
    return ["", *names, *map(metric_name, more), "p", "calls", "tokens", "time"], lines, notes
