"""What the viewer shows of groups of seeds."""

from typing import Any

from harp.experiments.environments.measures import titles_of
from harp.experiments.results.groups import Group
from harp.experiments.results.statistics.metrics import metric_name
from harp.experiments.studies.findings import figures_of
from harp.experiments.viewer.overview import comparable
from harp.store import Store
from harp.store.groups import GroupRecord


def finished_groups(store: Store) -> list[GroupRecord]:
    done = {each.name for each in store.runs.all() if each.status == "done"}
    return [group for group in store.groups.all() if all(seat.run in done for seat in group.seats)]


def comparable_groups(group: GroupRecord, store: Store) -> list[str]:
    """Those with a run that looks as if it can be paired with one of this group's."""
    records = store.runs.all()
    partners = {name for r in records if r.name in group.runs for name in comparable(r, records)}
    others = (each for each in finished_groups(store) if each.name != group.name)
    return [each.name for each in others if partners.intersection(each.runs)]


def group_page(group: Group, store: Store) -> dict[str, Any]:
    record, summaries = store.groups.find(group.name), [run.summary for run in group]
    assert record is not None
    figures = list(map(figures_of, summaries))
    names = list(dict.fromkeys(name for each in figures for name in each))
    titles = titles_of(*(round for each in summaries for round in each.rounds[:1]))
    return {
        "group": group,
        "members": list(zip(summaries, figures, strict=True)),
        "titles": {name: titles.get(name) or metric_name(name) for name in names},
        "is_finished": record in finished_groups(store),
        "others": comparable_groups(record, store),
    }
