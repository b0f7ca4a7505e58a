"""Ablations and sweeps from Python. The command line calls these."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harp.agents.toml_files import read_toml
from harp.experiments.api.run import Data
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.findings import Findings
from harp.experiments.studies.plan import Plan
from harp.experiments.studies.study import Study, load_study
from harp.protocols import InputError


def plan_study(
    data: Data,
    study: str | Path | Study = "ladder",
    settings: Mapping[str, Any] | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    replicates: int = 1,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    **more: Any,
) -> Plan:
    """A study, ready to `estimate()` and `run()`. A `budget` bounds all of its runs together."""
    if replicates < 1:
        raise InputError("A study needs at least 1 replicate.")
    wider: dict[str, Any] = {**(grid or {}), **({"seed": seeds} if seeds else {})}
    wider |= {"replicate": range(replicates)} if replicates > 1 else {}
    given = {**(settings or {}), **more}
    return Plan(data, load_study(study).widened(wider), given, name, store, config)


def ablate(
    data: Data,
    study: str | Path | Study = "ladder",
    settings: Mapping[str, Any] | None = None,
    *,
    watch: Watcher | None = None,
    **more: Any,
) -> Findings:
    """Runs a study, by default the paper's ladder. It takes the keywords of `plan_study`."""
    return plan_study(data, study, settings, **more).run(watch)


def sweep(
    data: Data,
    grid: Mapping[str, Sequence[Any]],
    settings: Mapping[str, Any] | None = None,
    *,
    watch: Watcher | None = None,
    **more: Any,
) -> Findings:
    """Runs every combination of some settings' values, on the dev split unless told otherwise."""
    study = sweep_study(more.get("config"))
    return ablate(data, study, settings, grid=grid, watch=watch, **more)


def sweep_study(config: str | Path | None = None) -> Study:
    split = read_toml(Path(config)).get("split", "dev") if config else "dev"
    return Study(name="sweep", settings={"split": split})
