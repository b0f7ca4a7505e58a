"""A study's figures, for people and for scripts."""

from typing import TYPE_CHECKING

from rich.console import RenderableType

from harp.experiments.cli.loops import findings_parts
from harp.experiments.cli.main_table import main_table
from harp.experiments.cli.output import show, show_json, table, text
from harp.experiments.cli.results import change_to_try, mind_line, show_warnings, with_interval
from harp.experiments.results.printable import dollars
from harp.experiments.results.statistics.metrics import metric_name

if TYPE_CHECKING:
    from harp.experiments.results.summary import Summary
    from harp.experiments.studies.findings import Findings, Row

SHOWN = ("hit@1", "ndcg@5", "mrr")
SHOWN_FOR_A_CATALOGUE = ("hit@1", "recall@10", "ndcg@10")
_OF_A_ROW = {"mean", "spread", "gain", "p", "no_verdict", "measures"}


def show_trials_json(findings: "Findings") -> None:
    rows = {(row.variant, row.place): row for row in findings.rows}
    show_json(
        [
            {
                **run.summary.model_dump(),
                "variant": arm.variant,
                "world": arm.world,
                "point": arm.point | arm.repeat,
                "reused": reused,
                "group": group,
                "doubts": rows[arm.variant, arm.place].warnings,
                **rows[arm.variant, arm.place].model_dump(include=_OF_A_ROW),
            }
            for arm, run, reused, group in findings.trials
        ]
    )


def show_findings(findings: "Findings") -> None:
    from harp.experiments.results.analysis.doubts import failures_in
    from harp.experiments.results.groups import name_of
    from harp.experiments.results.stored_run import Run

    summaries = {m.name: m.summary for each in findings.members.values() for m in each}
    paid = [summary.calls for summary in summaries.values() if summary.calls.made]
    chat = any(summary.calls.made or summary.calls.cached for summary in summaries.values())
    # Beside a chat model, the main table's embedded runs are of methods that ask no mind.
    beside = findings.study.main_table and chat
    minded = [each for each in summaries.values() if not (beside and each.mind == "embedded")]
    parts = findings_parts(findings) if findings.measures else _parts(findings, summaries, chat)
    show(*parts, *map(mind_line, dict.fromkeys(summary.mind for summary in minded)))
    if paid:
        costs = [calls.cost for calls in paid]
        cost = None if None in costs else sum(filter(None, costs))
        show(f"Calls: {sum(c.made for c in paid):,} made; {dollars(cost)}. Cached calls are free.")
    for row in findings.rows:
        if failed := failures_in(findings.members[row.variant, row.place]):
            show(f"{row.label or findings.study.name}: {failed}.")
    for why in dict.fromkeys(filter(None, (row.no_verdict for row in findings.rows))):
        show(text(why, "bold"))
    firsts = (members[0].summary for members in findings.members.values())
    show(*dict.fromkeys(f"Note: {note}" for summary in firsts for note in summary.notes))
    if reused := {trial.run for trial in findings.trials if trial.reused}:
        show(f"Runs found in the store: {len(reused)}. For fresh ones, give another --name.")
    name, *others = dict.fromkeys(map(name_of, findings.members.values()))
    first = Run(name, findings.runs[0].store)
    steps = []
    if findings.measures and not others:
        steps.append(first.command("swap", change_to_try(findings.runs[0])))
    show("", "Next:", *(text(f"  {s}", "cyan") for s in [*steps, first.command("report", *others)]))
    show_warnings(findings.warnings)


def _parts(
    findings: "Findings", summaries: "dict[str, Summary]", chat: bool
) -> list[RenderableType]:
    from harp.experiments.config.metrics import label

    first, rows = next(iter(summaries.values())), findings.rows
    whole = all(summary.negatives == "all" for summary in summaries.values())
    asked = [label(name) for name in findings.runs[0].settings.metrics]
    asked = [name for name in asked if all(name in row.mean for row in rows)]
    shown = tuple(dict.fromkeys([*(SHOWN_FOR_A_CATALOGUE if whole else SHOWN), *asked]))
    headers = ["", *map(metric_name, shown), "gain", "p", *(["calls", "tokens"] * chat), "time"]
    lines = [_line(row, [summaries[name] for name in row.runs], shown, chat) for row in rows]
    sizes = "/".join(dict.fromkeys(f"{summary.cases:,}" for summary in summaries.values()))
    splits = "/".join(dict.fromkeys(summary.split for summary in summaries.values()))
    cases = "case" if sizes == "1" else "cases"
    repeats = len(rows[0].runs)
    notes = [
        f"Mean ± standard deviation of {repeats} runs."
        if repeats > 1
        else "Brackets: 95% interval.",
        "Gain is in Hit@1, over the first row"
        + " at the same settings" * bool(rows[0].variant and rows[0].place)
        + "; p is paired, with Holm's correction.",
    ]
    if repeats > 1 and isinstance(findings.runs[0].settings.users, int):
        notes.append("In a gain, a user whom several seeds drew counts once.")
    if findings.study.main_table:
        headers, lines, notes = main_table(findings, asked)
    return [
        text(f"{findings.study.name} on {first.dataset}: {sizes} {splits} {cases}", "bold"),
        "",
        table(headers, lines, numbers_from=1),
        "",
        " ".join(notes[: len(rows)]),
        *filter(None, [findings.instruction_remark()]),
    ]


def _line(
    row: "Row", summaries: "list[Summary]", shown: tuple[str, ...], chat: bool
) -> list[object]:
    from harp.experiments.results.statistics.significance import p_text

    scores: list[object] = [
        f"{row.mean[m]:.3f}" + (f" ± {row.spread[m]:.3f}" if row.spread else "") for m in shown
    ]
    if not row.spread:
        scores[0] = with_interval(row.mean["hit@1"], summaries[0].intervals["hit@1"])
    calls = [summary.calls for summary in summaries]
    spent = sum(c.made for c in calls), sum(c.prompt_tokens + c.completion_tokens for c in calls)
    return [
        row.label or summaries[0].preset,
        *scores,
        "" if row.gain is None else f"{row.gain:+.3f}",
        "" if row.p is None else p_text(row.p),
        *([f"{amount:,}" for amount in spent] * chat),
        f"{sum(summary.seconds for summary in summaries):,.0f} s",
    ]
