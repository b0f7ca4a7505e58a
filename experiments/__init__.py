"""Using HARP: datasets, runs, studies and their analysis.

Each name is imported when it is first used, so that `harp --help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harp.experiments.analysis.summary import Summary
    from harp.experiments.datasets.dataset import Dataset
    from harp.experiments.datasets.loading import from_frames, load_dataset
    from harp.experiments.datasets.report import describe_dataset
    from harp.experiments.datasets.settings import DataSettings
    from harp.experiments.running import estimate, resume, run
    from harp.experiments.runs import Run, list_runs, open_run
    from harp.experiments.settings.model import Settings

_HOMES = {
    "DataSettings": "datasets.settings",
    "Dataset": "datasets.dataset",
    "Run": "runs",
    "Settings": "settings.model",
    "Summary": "analysis.summary",
    "describe_dataset": "datasets.report",
    "estimate": "running",
    "from_frames": "datasets.loading",
    "list_runs": "runs",
    "load_dataset": "datasets.loading",
    "open_run": "runs",
    "resume": "running",
    "run": "running",
}

__all__ = [
    "DataSettings",
    "Dataset",
    "Run",
    "Settings",
    "Summary",
    "describe_dataset",
    "estimate",
    "from_frames",
    "list_runs",
    "load_dataset",
    "open_run",
    "resume",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
