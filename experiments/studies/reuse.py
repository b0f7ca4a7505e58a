"""Finds the run that a study has made already, so that repeating a study resumes it."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from harp.experiments.api.run import CHANGEABLE_ON_RESUME
from harp.experiments.config.registry import is_held
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints, named_code
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.results.analysis.differences import flat
from harp.experiments.results.stored_run import Run, list_runs

_PACING = tuple(key for key in CHANGEABLE_ON_RESUME if key != "base_url")


def identity(dataset: Dataset, settings: Settings) -> str:
    """The same for two runs that must come out the same."""
    return _identity(dataset.digest, settings, fingerprints(settings), version("harp-rec"))


def is_traceable(settings: Settings) -> bool:
    """Whether all outside code is in files. A notebook's class can change and leave no sign."""
    hashed = fingerprints(settings)
    return all(
        (key in hashed or ":" not in name or name.startswith("harp.")) and not is_held(name)
        for key, (name, _) in named_code(settings).items()
    )


def stored(store: Path, prefix: str) -> dict[str, Run]:
    """The runs whose names start so, by identity. Of equal runs, a finished one is preferred."""
    found: dict[str, Run] = {}
    runs = [run for run in list_runs(store) if run.name.startswith(prefix)]
    for run in sorted(runs, key=lambda run: run.record.status != "done"):
        facts = run.facts
        key = _identity(facts.digest, run.settings, facts.fingerprints, facts.versions["harp-rec"])
        found.setdefault(key, run)
    return found


def _identity(digest: str, settings: Settings, files: Mapping[str, str], release: str) -> str:
    deciding = {key: each for key, each in flat(settings).items() if not key.startswith(_PACING)}
    parts = digest, deciding, settings.preset, settings.trace_share, files, release
    return json.dumps(parts, sort_keys=True)
