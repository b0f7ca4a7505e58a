"""A run, or a group of seeds, as a notebook's cell shows it."""

from collections.abc import Sequence
from statistics import fmean

from harp.experiments.config.wording import counted
from harp.experiments.environments.measures import ever_defined
from harp.experiments.results import notebook
from harp.experiments.results.summary import Summary


def runs_as_html(name: str, summaries: Sequence[Summary]) -> str:
    played = [each for each in summaries if each.rounds or each.metrics]
    if not played:
        return notebook.tag("p", f"{name} has no result yet.")
    first = played[0]
    about = f"{name}: {first.preset} on {first.dataset}, {counted(first.users, 'user')}."
    if played[1:]:
        about += f" Means over {len(played)} runs."
    warnings = dict.fromkeys(said for each in played for said in each.warnings)
    unfinished = [f"{each.run} is {each.status}." for each in summaries if each.status != "done"]
    mind = "embedded, which is no language model" if first.mind == "embedded" else first.mind
    remarks = [f"Mind: {mind}. {first.assumptions}", *unfinished]
    remarks += [f"Warning: {each}" for each in warnings]
    figures = _of_loops(played) if first.rounds else _of_rankings(played)
    return notebook.tag("p", about) + figures + notebook.tag("p", *remarks)


def _of_loops(summaries: Sequence[Summary]) -> str:
    titles = ever_defined(*(round for each in summaries for round in each.rounds))
    lines = {
        titles[name]: [[round[name] for round in each.rounds] for each in summaries]
        for name in titles
    }
    rows = []
    for title, runs in lines.items():
        every = [value for run in runs for value in run]
        columns = [run[0] for run in runs], [run[-1] for run in runs], every
        rows.append([title, *map(_mean, columns)])
    headers = ["", "First round", "Last round", "Mean of the rounds"]
    return notebook.table(headers, rows) + notebook.by_round(lines)


def _of_rankings(summaries: Sequence[Summary]) -> str:
    first, rows = summaries[0], []
    for metric in first.metrics:
        own = [each.metrics.get(metric) for each in summaries]
        others = (
            [s.references[by].metrics.get(metric) for s in summaries] for by in first.references
        )
        rows.append([metric, *map(_mean, [own, *others])])
    metric = next(iter(first.metrics))
    points = {each.run: (each.metrics[metric], each.intervals.get(metric)) for each in summaries}
    for by, scores in first.references.items():
        points[by] = scores.metrics[metric], scores.intervals.get(metric)
    plot = notebook.intervals(points, f"{metric}, with 95% intervals")
    return notebook.table(["", first.preset, *first.references], rows) + plot


def _mean(values: Sequence[float | None]) -> str:
    defined = [each for each in values if each is not None]
    return f"{fmean(defined):,.3f}" if defined else "–"
