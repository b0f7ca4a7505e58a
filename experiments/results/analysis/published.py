"""The paper's own figures, for the runs that they can stand beside."""

from pathlib import Path

from pydantic import Field

from harp.agents.toml_files import read_toml
from harp.experiments.results.stored_run import Run
from harp.protocols import Frozen


class Published(Frozen):
    metrics: tuple[str, ...]
    users: int
    memrec: float
    methods: dict[str, tuple[float, ...]]
    """In the order of `metrics`."""
    ladder: dict[str, float] = Field(default_factory=dict)
    note: str = ""


def published_for(run: Run) -> Published | None:
    """`None` unless the run is on one of the paper's benchmarks, unfiltered, under its protocol."""
    settings, figures = run.settings, read_toml(Path(__file__).with_suffix(".toml"))
    data = settings.data
    filtered = data.k_core or data.min_rating or data.keep_users or data.sample_users
    same = settings.split == "test" and settings.candidates == 10
    if filtered or run.facts.own_split or not same or settings.negatives != "listed":
        return None
    found = figures.get(run.facts.benchmark)
    return Published(metrics=figures["metrics"], **found) if found else None
