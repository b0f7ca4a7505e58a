"""The items over which a closed loop's coverage and Gini are taken."""

from harp.experiments.results.trace.reader import Trace
from harp.protocols import Listed


def catalogue_of(trace: Trace) -> dict[str, str]:
    """Each one's seller, by id: those that the loop began with, and any added or shown since."""
    from harp.experiments.datasets.dataset import Dataset
    from harp.experiments.datasets.split import Split

    dataset = Dataset.from_parts(trace.store.datasets.parts(trace.record.dataset))
    settings, log = trace.settings, trace.log
    ids = set(Split(dataset, settings).known_rows(before_warmup=False)["item"])
    for result in log.rankings():
        if result.round > settings.warmup_rounds:
            ids.update(result.ranking[: settings.loop.slate])
    ids.update(item.id for each in settings.loop.interventions for item in each.add_items)
    sellers = {id: dataset.items[id].seller if id in dataset.items else "" for id in ids}
    for deed in log.deeds():
        if isinstance(deed.act, Listed):
            sellers[deed.act.item.id] = deed.sender.id
    return sellers
