"""Sections that reach across sets of cases: an overview, repeats, sweeps, and the list of runs."""

from collections.abc import Iterator, Sequence

from harp.experiments.config.wording import counted
from harp.experiments.report import drawing
from harp.experiments.report.entries import Contents, ReportedRun, differing
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count
from harp.experiments.results.analysis.differences import shown
from harp.experiments.results.groups import Member
from harp.experiments.results.statistics.metrics import metric_name
from harp.experiments.studies.findings import mean_and_spread
from harp.experiments.studies.study import REPEATING

_NOT_SWEPT = ("preset", "dataset", *REPEATING)


def overview(contents: Contents) -> Iterator[Section]:
    if len(contents.groups) < 2:
        return
    firsts = [group.entries[0] for group in contents.groups]
    columns = []
    for group in contents.groups:
        column = {entry.label: entry.score("hit@1") for entry in group.entries}
        for name, scores in group.entries[0].summary.references.items():
            score = Number(scores.metrics["hit@1"], interval=scores.intervals["hit@1"])
            column |= {} if group.rung(name) else {f"{name} (reference)": score}
        columns.append(column)
    labels = dict.fromkeys(label for column in columns for label in column)
    rows: list[list[Cell]] = [
        [label, *(column.get(label, "") for column in columns)]
        for label in sorted(labels, key=lambda label: label.endswith("(reference)"))
    ]
    protocol = ("dataset", "split", "candidates", "negatives", "seed", "users", "warmup_rounds")
    headers = [
        ", ".join(differing(firsts, e, [k for k in e.settings if k not in protocol])) or group.title
        for e, group in zip(firsts, contents.groups, strict=True)
    ]
    caption = "Hit@1 on each set of cases. Runs are paired within a column, never across columns."
    yield Section("Side by side", [ReportTable("overview", caption, ["Method", *headers], rows)])


def repeats(contents: Contents) -> Iterator[Section]:
    repeated = [entries for entries in contents.repeats if len(entries) > 1]
    firsts, rows = [entries[0] for entries in repeated], list[list[Cell]]()
    metrics = [m for first in firsts[:1] for m in first.summary.metrics]
    metrics = [m for m in metrics if all(m in first.summary.metrics for first in firsts)]
    for entries in repeated:
        mean, spread = mean_and_spread([entry.summary for entry in entries])
        scores = (Number(mean[metric], spread=spread[metric]) for metric in metrics)
        rows.append([_name(firsts, entries[0]), count(len(entries)), *scores])
    if rows:
        caption = (
            "Mean and standard deviation over seeds and replicates. Results and paired tests take "
            "them all. A section whose caption names one seed shows the first run of each."
        )
        headers = ["Method", "Runs", *map(metric_name, metrics)]
        yield Section("Seeds and replicates", [ReportTable("repeats", caption, headers, rows)])


def sweeps(contents: Contents) -> Iterator[Section]:
    """A plot for each setting in which some runs differ, with nothing else changed."""
    firsts, parts = [entries[0] for entries in contents.repeats], list[ReportTable | Plot]()
    points = {entries[0]: _point(entries) for entries in contents.repeats}
    for key in dict.fromkeys(key for entry in firsts for key in entry.settings):
        having = [entry for entry in firsts if key in entry.settings]
        if key in _NOT_SWEPT or len({shown(entry.settings[key]) for entry in having}) < 2:
            continue
        kin: dict[str, dict[str, ReportedRun]] = {}
        for entry in having:
            line = kin.setdefault(entry.apart_from(key, *REPEATING), {})
            line.setdefault(shown(entry.settings[key]).rpartition(".py:")[2], entry)
        lines = [line for line in kin.values() if len(line) > 1]
        if not lines:
            continue
        heads = [next(iter(line.values())) for line in lines]
        series = {
            _name(heads, head, key): {tick: points[entry] for tick, entry in line.items()}
            for head, line in zip(heads, lines, strict=True)
        }
        values = {tick: entry.settings[key] for line in lines for tick, entry in line.items()}
        numeric = all(isinstance(value, int | float) for value in values.values())
        ticks = sorted(values, key=values.__getitem__) if numeric else list(values)
        figure, (axes,) = drawing.panels(width=6.5)
        drawing.lines(axes, ticks, series)
        axes.set(xlabel=key, ylabel="Hit@1")
        drawing.legend(figure)
        rows: list[list[Cell]] = [
            [name, *(Number(on[t][0], interval=on[t][1]) if t in on else "" for t in ticks)]
            for name, on in series.items()
        ]
        name, split = f"sweep-{key}", heads[0].summary.split
        caption = f"Hit@1 by {key} on {split} cases, with a 95% interval or the range of repeats."
        parts += [Plot(name, caption, figure), ReportTable(name, caption, ["Method", *ticks], rows)]
    if parts:
        yield Section("Sweeps", parts)


def provenance(runs: Sequence[tuple[str, Member]]) -> Iterator[Section]:
    rows: list[list[Cell]] = [
        [
            *(each.name, label, each.summary.dataset, each.summary.mind, _kind(each)),
            *(each.summary.instruction, str(each.settings.seed), count(each.summary.failed)),
            each.facts.versions.get("code", ""),
        ]
        for label, each in runs
    ]
    headers = [
        "Run",
        "Method",
        "Data",
        "Mind",
        "Kind",
        "Instruction",
        "Seed",
        "Failed cases",
        "Code",
    ]
    caption = "A failed case is a miss, and a failed slate is empty. Code is a hash of HARP's."
    if rows:
        yield Section("Runs", [ReportTable("runs", caption, headers, rows)])
    causes: list[list[Cell]] = [
        [each.name, cause, count(times)]
        for _, each in runs
        for cause, times in each.summary.causes.items()
    ]
    if causes:
        caption = "Requests with no usable reply. harp resume --retry-failed tries them again."
        table = ReportTable("failures", caption, ["Run", "Cause", "Requests"], causes)
        yield Section("Failures", [table])


def _kind(run: Member) -> str:
    if not (loop := run.settings.loop).rounds:
        return "test cases"
    forked = f", forked from {run.facts.forked_from}" * bool(run.facts.forked_from)
    rounds = counted(loop.rounds, "round")
    return f"loop of {rounds}, {run.summary.user_model or 'fixed'} users{forked}"


def _name(among: Sequence[ReportedRun], entry: ReportedRun, *ignored: str) -> str:
    kin = [other for other in among if other.summary.preset == entry.summary.preset]
    return ", ".join([entry.summary.preset, *differing(kin, entry, (*ignored, *REPEATING))])


def _point(entries: Sequence[ReportedRun]) -> drawing.Point:
    values = [entry.summary.metrics["hit@1"] for entry in entries]
    interval = entries[0].summary.intervals["hit@1"]
    return sum(values) / len(values), interval if len(values) == 1 else (min(values), max(values))
