"""The sections on closed loops: each measure round by round, and each difference."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harp.experiments.config.wording import counted
from harp.experiments.report import drawing
from harp.experiments.report.gains import gains
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count, plain
from harp.experiments.results.analysis.compare import spelled
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.gaps import Gap, by_seed, defined, mean_of_defined
from harp.experiments.results.groups import Member, name_of
from harp.experiments.results.statistics.significance import Estimated, stars, t_test
from harp.experiments.studies.findings import Findings, Row, Trial
from harp.experiments.studies.study import Arm, Study

COLUMNS = 4
Band = Sequence[tuple[int, float | None, float | None, float | None]]
"""Each round, with a value and its interval. An undefined one leaves a gap in the line."""


def as_study(sides: Sequence[Side], on: str | None) -> Findings | None:
    """Each side is one variant, which is tested against its world's first."""
    played = [[each for each in side if each.summary.rounds] for side in sides]
    series = list(filter(None, played))

    def world(members: list[Member]) -> str:
        return f"{members[0].facts.dataset}, {counted(members[0].facts.users, 'user')}"

    several = len(set(map(world, series))) > 1
    trials = [
        Trial(Arm(name_of(members), {}, {}, {}, world(members) * several), m.run, True, m.group)
        for members in series
        for m in members
    ]
    study = Study(measures=(spelled(on, series[0][0]),) if on and series else ())
    return Findings(study, tuple(trials), {}) if trials else None


def closed_loops(found: Findings) -> Iterator[Section]:
    members = [member for each in found.members.values() for member in each]
    first, seeds = members[0].summary, len({each.settings.seed for each in members})
    minds = ", ".join(dict.fromkeys(each.summary.mind.partition(" at ")[0] for each in members))
    models = ", ".join(dict.fromkeys(map(_people, members)))
    datasets = ", ".join(dict.fromkeys(each.summary.dataset for each in members))
    source = f"{datasets}: {first.users:,} simulated users ({models}). Mind: {minds}."
    unit = (
        f"95% intervals over {seeds} seeds"
        if seeds > 1
        else "95% intervals over users, where a measure is a mean of theirs. One seed is no verdict"
    )
    parts: list[ReportTable | Plot] = []
    if found.study.against:
        filled = "A filled marker is significant, with Holm's correction over the study."
        caption = f"{source} {found.against_remark()} Bars: {unit}. {filled}"
        parts.append(Plot("gains", caption, gains(found)))
    elif len(found.study.worlds) > 1:
        parts.append(
            Plot("worlds", f"{source} {found.winner_remark()} Bars: {unit}.", _worlds(found))
        )
    if len(found.rows) <= len(drawing.COLOURS) or not parts:
        parts += _by_round(found, f"{source} Bands: {unit}.")
        parts += _success_by_turn(found, source)
    yield Section("Rounds", [*parts, _levels(found, source)])
    if any(row.measures for row in found.rows):
        yield Section("Differences", list(_differences(found, f"{source} Brackets: {unit}.")))
    yield Section("Events", [_events(found, source)])
    every: list[list[Cell]] = [
        [each.name, count(round["round"]), *(_number(round[name]) for name in found.measures)]
        for each in members
        for round in each.summary.rounds
    ]
    headers = ["Run", "Round", *found.measures.values()]
    yield Section("Every round", [ReportTable("loop-rounds", source, headers, every)])


def _people(member: Member) -> str:
    if member.summary.agreement is None:
        return "by the environment's rules"
    return member.summary.user_model or "fixed"


def _success_by_turn(found: Findings, source: str) -> Iterator[Plot]:
    bands: list[Band] = []
    for row in found.rows:
        held = (each.summary.conversations for each in found.members[row.variant, row.place])
        by_turn = zip(*(each.success_by_turn for each in held if each), strict=False)
        bands.append([(turn, *t_test(shares)[:3]) for turn, shares in enumerate(by_turn, 1)])
    if any(bands):
        figure, (axes,) = _grid(1, 1)
        _draw(axes, found, bands)
        axes.set(xlabel="Turn", ylabel="Success")
        caption = f"{source} The share of all conversations that had found the wish by each turn."
        yield Plot("success-by-turn", caption, _finished(figure))


def _by_round(found: Findings, caption: str) -> Iterator[Plot]:
    """With few measures, the differences go under the levels in one figure."""
    levels = {
        name: [_level_band(found, row, name) for row in found.rows] for name in found.measures
    }
    moving = [n for n, bands in levels.items() if len({p[1] for band in bands for p in band}) > 1]
    names, tested = moving or list(levels), any(row.measures for row in found.rows)
    together = tested and len(names) <= COLUMNS
    figure, panels = _grid(len(names), 2 if together else 1)
    for axes, name in zip(panels, names, strict=False):
        _draw(axes, found, levels[name])
        axes.set_title(plain(found.measures[name]))
    if not together:
        yield Plot("loop", caption, _finished(figure))
        if not tested:
            return
        figure, panels = _grid(len(names), 1)
    for axes, name in zip(panels[-len(names) :], names, strict=True):
        axes.axhline(0, color=drawing.GREY, linewidth=0.8, marker="")
        _draw(axes, found, [_gap_band(row, name) for row in found.rows])
        axes.set_title("" if together else plain(found.measures[name]))
    panels[-len(names)].set_ylabel("Paired difference")
    first = found.rows[0]
    where = " at the same settings" * bool(first.variant and first.place)
    against = f" Differences are from “{first.variant or first.label}”{where}."
    yield Plot("loop" if together else "loop-differences", caption + against, _finished(figure))


def _grid(size: int, tiers: int) -> tuple[Figure, list[Axes]]:
    columns = min(size, COLUMNS if size not in (5, 6, 9) else 3)
    rows = tiers * -(-size // columns)
    figure = Figure(figsize=(max(2.35 * columns, 4.5), 1.95 * rows + 0.5), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, sharex=True).flat)
    for axes in panels[size * tiers :]:
        axes.remove()
    for axes in panels[size * tiers - columns : size * tiers]:
        axes.set_xlabel("Round")
        axes.tick_params(labelbottom=True)
    return figure, panels[: size * tiers]


def _finished(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    across = max(1, int(figure.get_figwidth() / (0.6 + 0.07 * max(map(len, labels), default=0))))
    lines = -(-len(labels) // across)
    figure.legend(handles, labels, loc="outside lower center", ncols=-(-len(labels) // lines))
    return figure


def _draw(axes: Axes, found: Findings, bands: Sequence[Band]) -> None:
    for number, (row, band) in enumerate(zip(found.rows, bands, strict=True)):
        if band:
            rounds, values, low, high = np.array(band, float).T
            look = drawing.look(number)
            label = plain(row.label or found.study.name).lstrip("_")
            every = max(1, len(rounds) // 10)
            axes.plot(
                rounds, values, label=label, linewidth=1.2, markersize=3, markevery=every, **look
            )
            axes.fill_between(rounds, low, high, color=look["color"], alpha=0.16, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(alpha=0.25)


def _level_band(found: Findings, row: Row, name: str) -> Band:
    members = found.members[row.variant, row.place]
    rounds = range(1, min(len(each.summary.rounds) for each in members) + 1)
    columns = zip(rounds, map(defined, by_seed(members, name, rounds).T), strict=True)
    return [(n, *t_test(each)[:3]) if each else (n, None, None, None) for n, each in columns]


def _gap_band(row: Row, name: str) -> Band:
    gaps = row.measures[name].rounds if name in row.measures else ()
    return [
        (n, gap.difference, gap.low, gap.high) if gap else (n, None, None, None)
        for n, gap in zip(row.rounds, gaps, strict=False)
    ]


def _level(found: Findings, row: Row, name: str) -> Estimated:
    """Its mean is NaN where no round defines it."""
    members = found.members[row.variant, row.place]
    rounds = range(1, min(len(each.summary.rounds) for each in members) + 1)
    means = defined(mean_of_defined(by_seed(members, name, rounds)))
    return t_test(means) if means else Estimated(math.nan)


def _agreement(found: Findings, row: Row) -> float:
    """NaN where the environment has no user model."""
    agreed = (each.summary.agreement for each in found.members[row.variant, row.place])
    return fmean(math.nan if each is None else each for each in agreed)


def _worlds(found: Findings) -> Figure:
    names = list(found.measures)[:2]
    figure, panels = drawing.panels(len(names), width=4.6, height=3.2)
    ticks = {row.place: f"{row.place}\n{_agreement(found, row):.2f}" for row in found.rows}
    variants = list(dict.fromkeys(row.variant for row in found.rows))
    for axes, name in zip(panels, names, strict=True):
        for number, variant in enumerate(variants):
            rows = [row for row in found.rows if row.variant == variant]
            nudge = (number - (len(variants) - 1) / 2) * 0.6 / len(variants)
            places = [list(ticks).index(row.place) + nudge for row in rows]
            means, low, high = np.array([_level(found, r, name)[:3] for r in rows], float).T
            axes.plot(places, means, linestyle="", label=plain(variant), **drawing.look(number))
            axes.vlines(places, low, high, color=drawing.look(number)["color"], linewidth=1)
        axes.set_xticks(range(len(ticks)), ticks.values(), fontsize=8)
        axes.set(
            ylabel=plain(found.measures[name]),
            xlabel="Simulated users, and their agreement with real ones",
        )
        axes.grid(axis="y", alpha=0.25)
    return _finished(figure)


def _levels(found: Findings, source: str) -> ReportTable:
    rows: list[list[Cell]] = []
    for row in found.rows:
        levels = (_level(found, row, name) for name in found.measures)
        numbers = (_number(each.mean, _interval(each)) for each in levels)
        label = row.label or found.study.name
        rows.append([label, count(len(row.runs)), *numbers, _number(_agreement(found, row))])
    assumed = dict.fromkeys(each[0].summary.assumptions for each in found.members.values())
    caption = (
        f"{source} Means over the rounds. Coverage and Gini count every slate so far. Agreement is "
        "how often a simulated user's favourite in a real test case is what the real user chose."
    )
    return ReportTable(
        "loop",
        " ".join([caption, *filter(None, assumed)]),
        ["Variant", "Runs", *found.measures.values(), "Agreement"],
        rows,
    )


def _events(found: Findings, source: str) -> ReportTable:
    by_row = []
    for row in found.rows:
        members, counts = found.members[row.variant, row.place], Counter[str]()
        for member in members:
            with member.run.opened() as (store, record):
                counts.update(event.kind for event in store.log(record.id).events())
        rounds = sum(len(each.summary.rounds) for each in members)
        by_row.append({kind: count / rounds for kind, count in counts.items()})
    kinds = dict.fromkeys(kind for each in by_row for kind in each)
    rows: list[list[Cell]] = [[k, *(Number(e.get(k, 0), ",.1f") for e in by_row)] for k in kinds]
    headers = ["Event", *(row.label or found.study.name for row in found.rows)]
    return ReportTable("loop-events", f"{source} Events of each kind in a round.", headers, rows)


def _differences(found: Findings, caption: str) -> Iterator[ReportTable]:
    tested = [row for row in found.rows if row.measures]
    overall: list[list[Cell]] = [
        [row.label, *(_overall(row, name) for name in found.measures)] for row in tested
    ]
    caption = f"{caption} {found.against_remark()}".strip()
    withheld = " ".join(dict.fromkeys(row.no_verdict for row in tested))
    marks = "Marks: p < 0.05 (*), 0.01 (**) or 0.001 (***), with Holm's correction over the table."
    said = f"{caption} Each is paired with the first of its world. {withheld.strip() or marks}"
    headers = ["Variant", *found.measures.values()]
    yield ReportTable("loop-differences", said, headers, overall)
    rounds: list[list[Cell]] = [
        [row.label, count(number), *(_in_round(row, name, at) for name in found.measures)]
        for row in tested
        for at, number in enumerate(row.rounds)
    ]
    headers = ["Variant", "Round", *found.measures.values()]
    yield ReportTable("loop-differences-by-round", caption, headers, rounds)


def _overall(row: Row, name: str) -> Cell:
    gap = row.measures.get(name)
    return _gap(gap, "" if gap is None or gap.p is None or row.no_verdict else stars(gap.p))


def _in_round(row: Row, name: str, at: int) -> Cell:
    return _gap(row.measures[name].rounds[at] if name in row.measures else None)


def _gap(gap: Gap | None, marks: str = "") -> Cell:
    return Number(gap.difference, gap.form, _interval(gap), marks=marks) if gap else ""


def _number(value: float | None, interval: tuple[float, float] | None = None) -> Cell:
    return "" if value is None or math.isnan(value) else Number(value, interval=interval)


def _interval(of: Gap | Estimated) -> tuple[float, float] | None:
    return None if of.low is None or of.high is None else (of.low, of.high)
