from harp.experiments.report.entries import gather, sides_of
from harp.experiments.results.groups import members_of


def gathered(runs):
    """The contents of a report about these runs."""
    return gather(sides_of(map(members_of, runs)), {})
