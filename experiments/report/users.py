"""Sections on who is served and who is missed. That on profiles takes the last method given."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from harp.experiments.report import drawing
from harp.experiments.report.entries import Group, ReportedRun
from harp.experiments.report.parts import Cell, Number, Plot, ReportTable, Section, count
from harp.experiments.results.analysis import slices
from harp.experiments.results.analysis.misses import CAUSES, MEANINGS, causes_of_misses
from harp.experiments.results.statistics.metrics import Measures, interval
from harp.protocols import Result

EXAMPLES = 3


def by_slice(group: Group) -> Iterator[Section]:
    results, entries = group.entries[0].results, group.entries
    cuts = {
        "Items in the history": slices.by_history(results),
        "Known users of the target": slices.by_popularity(results),
    }
    figure, panels = drawing.panels(2, width=4.2, height=2.8)
    tables = []
    for axes, name, (heading, cut) in zip(
        panels, ("history", "popularity"), cuts.items(), strict=True
    ):
        rates = {e.label: {band: _rate(e, at) for band, at in cut.items()} for e in entries}
        drawing.lines(axes, list(cut), dict(list(rates.items())[-len(drawing.COLOURS) :]))
        axes.set(xlabel=heading, ylabel="Hit@1")
        rows: list[list[Cell]] = [["Cases", *(count(len(at)) for at in cut.values())]]
        rows += [
            [k, *(Number(v, interval=i) for v, i in each.values())] for k, each in rates.items()
        ]
        caption = f"Hit@1 by {heading.lower()}, in quartiles."
        tables.append(ReportTable(f"by-{name}", caption, [heading, *cut], rows))
    drawing.legend(figure)
    yield Section("By history and popularity", [Plot("slices", group.source, figure), *tables])


def by_profile(group: Group) -> Iterator[Section]:
    first, last = group.entries[0], group.entries[-1]
    profiles, tables = slices.user_profiles(last.run, last.results), []
    before, after = _hits(first.results), _hits(last.results)
    if clusters := slices.by_phrases(profiles):
        rows: list[list[Cell]] = [
            [name, count(len(hits)), Number(fmean(hits), interval=interval("hit@1", hits))]
            for name, at in clusters.items()
            for hits in [[after[user] for user in at]]
        ]
        caption = f"Hit@1 of {last.label} by cluster of interests, named by its commonest phrases."
        tables.append(ReportTable("clusters", caption, ["Cluster", "Users", "Hit@1"], rows))
    if found := slices.length_and_gain(profiles, before, after):
        caption = "The correlation of a profile's length in words with its user's gain in Hit@1."
        step = f"{first.label} → {last.label}"
        rows = [[step, count(found.users), Number(found.r, "+.3f"), Number(found.p, "p")]]
        tables.append(
            ReportTable("profile-length", caption, ["Step", "Users", "Pearson's r", "p"], rows)
        )
    if tables:
        yield Section("By profile", tables)


def miss_causes(group: Group) -> Iterator[Section]:
    dialogue = group.rung("dialogue")
    entries = group.entries
    causes = {e: causes_of_misses(e.run, dialogue.run if dialogue else None) for e in entries}
    if not any(causes.values()):
        return
    rows: list[list[Cell]] = [
        [entry.label, count(len(own)), *(count(Counter(own.values())[cause]) for cause in CAUSES)]
        for entry, own in causes.items()
    ]
    examples = [
        (entry.label, cause, result)
        for entry, own in causes.items()
        for cause in CAUSES
        for result in [r for r in entry.results if own.get((r.user, r.target)) == cause][
            : max(1, EXAMPLES // len(causes))
        ]
    ]
    titles = entries[0].run.titles(i for *_, r in examples for i in (r.target, *r.ranking[:1]))
    shown: list[list[Cell]] = [
        [
            *(label, r.user, cause),
            *(titles.get(item, item) for item in (r.target, r.ranking[0] if r.ranking else "")),
            count(r.rank) if r.rank else "",
        ]
        for label, cause, r in examples
    ]
    rules = " ".join(f"{cause.capitalize()}: {MEANINGS[cause].rstrip('.')}." for cause in CAUSES)
    judge = f" A near miss is judged by the ranking of {dialogue.label}." if dialogue else ""
    caption = f"Each method's misses, by the first rule that matches.{judge} {rules}"
    headers = ["Method", "User", "Cause", "Target", "Put first", "Target's rank"]
    yield Section(
        "Misses",
        [
            ReportTable(
                "misses", caption, ["Method", "Misses", *map(str.capitalize, CAUSES)], rows
            ),
            ReportTable("missed-cases", "Examples, to follow up with harp trace.", headers, shown),
        ],
    )


def _rate(entry: ReportedRun, positions: Sequence[int]) -> drawing.Point:
    hits = _hits(entry.results[at] for at in positions)
    return fmean(hits), interval("hit@1", hits)


def _hits(results: Iterable[Result]) -> list[float]:
    """Each user's Hit@1."""
    measures = Measures()
    return measures.by_user("hit@1", [*measures.rankings(results)])
