"""Sections on where a gain comes from: the ladder, repairs, identifiability and channels."""

from collections.abc import Iterator
from itertools import pairwise

from harp.experiments.config.presets import LADDER
from harp.experiments.report import drawing
from harp.experiments.report.entries import WEIGHTS, Group, ReportedRun
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count
from harp.experiments.results.analysis import ladder as analysis
from harp.experiments.results.analysis.published import published_for
from harp.experiments.results.analysis.rankings import HIT_AT_1, compare_rankings
from harp.experiments.results.statistics.metrics import metric_name
from harp.experiments.results.statistics.significance import holm
from harp.protocols import CHANNELS

GATE = "understand.gate"
_PLOTTED = ("hit@1", "hit@3", "ndcg@3")
_PAPER_STEPS = (
    *pairwise(("memory", "monologue", "dialogue", "consult", "harp")),
    ("memory", "harp"),
)


def paired_tests(group: Group) -> Iterator[Section]:
    first, *others = group.entries
    if others:
        steps = [(f"{first.label} → {other.label}", first, other) for other in others]
        yield Section("Paired tests", [_steps("paired", group, steps)])


def ladder(group: Group) -> Iterator[Section]:
    rungs = {preset: entry for preset in LADDER if (entry := group.rung(preset))}
    if len(rungs) < 3:
        return
    figure, panels = drawing.panels(len(_PLOTTED), width=2.9, height=2.7)
    for axes, metric in zip(panels, _PLOTTED, strict=True):
        points = {
            p: (e.summary.metrics[metric], e.summary.intervals[metric]) for p, e in rungs.items()
        }
        drawing.lines(axes, list(rungs), {"measured": points})
        axes.set_ylabel(metric_name(metric))
    if (paper := published_for(group.entries[0].run)) and paper.ladder:
        figures = [paper.ladder[preset] for preset in rungs]
        panels[0].plot(figures, "--", color=drawing.GREY, label="published")
        panels[0].legend()
    order = [*_PAPER_STEPS, *(s for s in pairwise(rungs) if {s, s[::-1]}.isdisjoint(_PAPER_STEPS))]
    steps = [
        (f"{rungs[a].label} → {rungs[b].label}", rungs[a], rungs[b])
        for a, b in order
        if a in rungs and b in rungs
    ]
    plot = Plot("ladder", f"{group.source} Bars are 95% intervals, not paired tests.", figure)
    yield Section("The ladder", [plot, _steps("ladder", group, steps)])


def repairs(group: Group) -> Iterator[Section]:
    if not (ranks := _ranks(group, "memory", "dialogue", "harp")):
        return
    found = analysis.repairs(*ranks)
    stages = ["Gate (memory → dialogue)", "Sync (dialogue → harp)"]
    won, lost = [found.gate, found.sync], [found.gate_regressions, found.sync_regressions]
    figure, (axes,) = drawing.panels(width=6.5, height=1.8)
    axes.bar_label(axes.barh(stages, won, 0.55, label="repaired"), padding=3)
    broken = axes.barh(stages, [-each for each in lost], 0.55, label="broken")
    axes.bar_label(broken, list(map(str, lost)), padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    unit = "Users" if group.one_case_each else "Rankings"
    axes.set_xlabel(unit)
    drawing.legend(figure)
    rows: list[list[Cell]] = [
        [stage, count(up), count(down), Number(up - down, "+,d")]
        for stage, up, down in zip(
            [*stages, "Both"], [*won, sum(won)], [*lost, sum(lost)], strict=True
        )
    ]
    caption = f"{unit} whose Hit@1 differs between memory and harp, by the step that changed it."
    table = ReportTable("repairs", caption, ["Stage", "Repaired", "Broken", "Net"], rows)
    yield Section("Repairs by stage", [Plot("repairs", group.source, figure), table])


def identifiability(group: Group) -> Iterator[Section]:
    if not (ranks := _ranks(group, "memory", "monologue", "dialogue", first_only=True)):
        return
    tests = [
        ("E1", "Stratified Wilcoxon, Stouffer's z", analysis.stratified_ranks(*ranks), "+.2f"),
        (
            "E2",
            "Users repaired by dialogue alone, less monologue",
            analysis.improved_users(*ranks),
            "+.0f",
        ),
        (
            "E3",
            "Balanced accuracy, against 1,000 permutations",
            analysis.separability(*ranks),
            ".3f",
        ),
    ]
    rows: list[list[Cell]] = [
        [name, what, Number(e.statistic, form), Number(e.p, "p"), ", ".join(map(str, e.counts))]
        if e
        else [name, what, "", "", "too few"]
        for name, what, e, form in tests
    ]
    caption = (
        "Whether a profile acts differently in the gate (dialogue) and in the prompt (monologue). "
        "With three tests, p < 0.017 is significant."
    )
    if not group.one_case_each:
        caption += " The tests need independent rankings, so they take each user's first."
    headers = ["Test", "Statistic", "Value", "p", "Users"]
    yield Section("Identifiability", [ReportTable("identifiability", caption, headers, rows)])


def channels(group: Group) -> Iterator[Section]:
    steps = []
    for entry in group.entries:
        kin = [other for other in group.entries if other.apart_from(GATE) == entry.apart_from(GATE)]
        whole = next(
            (other for other in kin if WEIGHTS in other.settings and not _lacks(other)), None
        )
        ungated = next((other for other in kin if other.settings[GATE] == "off"), None)
        if whole and len(lacking := _lacks(entry)) == 1:
            steps.append((f"{lacking[0]}, added to the other three", entry, whole))
        elif ungated and entry.settings[GATE] == "channel":
            steps.append(
                (f"{entry.settings[GATE + '.channel']} alone, over no gate", ungated, entry)
            )
    if steps:
        yield Section("What each channel contributes", [_steps("channels", group, steps)])


def _lacks(entry: ReportedRun) -> list[str]:
    weights = entry.settings.get(WEIGHTS, "").split("/")
    return [channel for channel, weight in zip(CHANNELS, weights, strict=False) if weight == "0"]


def _ranks(group: Group, *presets: str, first_only: bool = False) -> list[list[int]]:
    """Empty unless the group has every one of these rungs."""
    rungs = filter(None, map(group.rung, presets))
    found = [analysis.ranks(entry.results, first_only=first_only) for entry in rungs]
    return found if len(found) == len(presets) else []


def _steps(
    name: str, group: Group, steps: list[tuple[str, ReportedRun, ReportedRun]]
) -> ReportTable:
    found = [compare_rankings(a.side, b.side, HIT_AT_1) for _, a, b in steps]
    rows: list[list[Cell]] = [
        [
            label,
            Number(each.metrics["hit@1"].difference, "+.3f", each.metrics["hit@1"].interval),
            *(count(each.only_b), count(each.only_a), Number(each.p, "p"), Number(adjusted, "p")),
            "" if each.detectable is None else Number(each.detectable),
        ]
        for (label, *_), each, adjusted in zip(
            steps, found, holm([e.p for e in found]), strict=True
        )
    ]
    is_exact = group.one_case_each and not any(each.seeds[1:] for each in found)
    test = "McNemar's exact test" if is_exact else "Paired tests, by user,"
    caption = (
        f"{group.pooled_source} {test} of Hit@1. Detectable: the smallest gain that these "
        "users would show 4 times in 5."
    )
    if doubted := [at for at, each in enumerate(found) if not each.conclusive]:
        caption += " No verdict: failures, or one side's instructions, could explain the gain."
        for at in doubted:
            rows[at][4:6] = "no verdict", ""
    headers = ["Step", "Gain in Hit@1", "Repaired", "Broken", "p", "p (Holm)", "Detectable"]
    return ReportTable(name, caption, headers, rows)
