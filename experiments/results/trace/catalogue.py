"""The items over which a closed loop's coverage and Gini are taken."""

from harp.experiments.results.trace.reader import Trace


def catalogue_of(trace: Trace) -> dict[str, str]:
    """Each one's seller, by id: those that the loop began with, and any added or shown since."""
    from harp.experiments.datasets.dataset import Dataset
    from harp.experiments.datasets.split import Split

    dataset = Dataset.from_parts(trace.store.datasets.parts(trace.record.dataset))
    settings, log = trace.settings, trace.log
    ids = set(Split(dataset, settings).known_rows(before_warmup=False)["item"])
    listed = {}
    for event in log.events():
        if event.item and event.kind in ("shown", "took"):
            ids.add(event.item.id)
        elif event.item and event.kind == "listed":
            listed[event.item.id] = event.values["listing"].get("seller") or event.agent.id
    return {id: dataset.items[id].seller if id in dataset.items else "" for id in ids} | listed
