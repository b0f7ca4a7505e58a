"""Using HARP: datasets, runs, studies and their analysis.

Each name is imported when it is first used, so that `harp --help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harp.experiments.analysis.compare import Comparison, compare
    from harp.experiments.analysis.misses import misses
    from harp.experiments.analysis.summary import Summary
    from harp.experiments.datasets.dataset import Dataset
    from harp.experiments.datasets.loading import from_frames, load_dataset
    from harp.experiments.datasets.report import describe_dataset
    from harp.experiments.datasets.settings import DataSettings
    from harp.experiments.loop.simulating import simulate
    from harp.experiments.recommending import Recommendation, recommend
    from harp.experiments.report.writing import write_report
    from harp.experiments.running import estimate, resume, run
    from harp.experiments.runs import Run, list_runs, open_run
    from harp.experiments.settings.model import Settings
    from harp.experiments.studies.findings import Findings
    from harp.experiments.studies.launching import ablate, plan_study, sweep
    from harp.experiments.studies.study import Study
    from harp.experiments.studies.swapping import swap
    from harp.experiments.upkeep import delete_runs, prune
    from harp.experiments.viewer.export import export_page

_HOMES = {
    "Comparison": "analysis.compare",
    "DataSettings": "datasets.settings",
    "Dataset": "datasets.dataset",
    "Findings": "studies.findings",
    "Recommendation": "recommending",
    "Run": "runs",
    "Settings": "settings.model",
    "Study": "studies.study",
    "Summary": "analysis.summary",
    "ablate": "studies.launching",
    "compare": "analysis.compare",
    "delete_runs": "upkeep",
    "describe_dataset": "datasets.report",
    "estimate": "running",
    "export_page": "viewer.export",
    "from_frames": "datasets.loading",
    "list_runs": "runs",
    "load_dataset": "datasets.loading",
    "misses": "analysis.misses",
    "open_run": "runs",
    "plan_study": "studies.launching",
    "prune": "upkeep",
    "recommend": "recommending",
    "resume": "running",
    "run": "running",
    "simulate": "loop.simulating",
    "swap": "studies.swapping",
    "sweep": "studies.launching",
    "write_report": "report.writing",
}

__all__ = [
    "Comparison",
    "DataSettings",
    "Dataset",
    "Findings",
    "Recommendation",
    "Run",
    "Settings",
    "Study",
    "Summary",
    "ablate",
    "compare",
    "delete_runs",
    "describe_dataset",
    "estimate",
    "export_page",
    "from_frames",
    "list_runs",
    "load_dataset",
    "misses",
    "open_run",
    "plan_study",
    "prune",
    "recommend",
    "resume",
    "run",
    "simulate",
    "swap",
    "sweep",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
