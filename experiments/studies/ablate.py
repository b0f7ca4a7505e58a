"""Ablations and sweeps from Python. The command line calls these."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harp.agents.toml_files import read_toml
from harp.experiments.api.run import Data
from harp.experiments.config.settings import Settings
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.runner.launch import check_name
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.findings import Findings
from harp.experiments.studies.layers import settings_of
from harp.experiments.studies.plan import Plan
from harp.experiments.studies.steps import repeating, steps_of
from harp.experiments.studies.study import Study, dotted, load_study
from harp.protocols import InputError
from harp.protocols.errors import Unavailable


def plan_study(
    data: Data,
    study: str | Path | Study = "ladder",
    settings: Mapping[str, Any] | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    replicates: int = 1,
    rounds: int | None = None,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    **more: Any,
) -> Plan:
    """A study, ready to `estimate()` and `run()`. A `budget` bounds all of its runs together.

    With `rounds`, each run is a closed loop.
    """
    if replicates < 1:
        raise InputError("A study needs at least 1 replicate.")
    wider: dict[str, Any] = {**(grid or {}), **({"seed": seeds} if seeds else {})}
    wider |= {"replicate": range(replicates)} if replicates > 1 else {}
    given = {**(settings or {}), **more, **({} if rounds is None else {"loop.rounds": rounds})}
    check_name(name and f"{name}-", store)
    loaded = load_study(study).widened(wider)
    if loaded.name == "sweep" and "loop.rounds" in {*dotted(given), *loaded.grid}:
        # A loop scores no test case, so it has none to keep from a sweep.
        loaded = loaded.model_copy(update={"settings": {}})
    arms = list(loaded.arms())
    resolved = list(zip(arms, settings_of(loaded, arms, given, config), strict=True))
    skipped = {arm.label: str(each) for arm, each in resolved if isinstance(each, Unavailable)}
    possible = [(arm, each) for arm, each in resolved if isinstance(each, Settings)]
    steps = steps_of(data, loaded, possible, store)
    return Plan(loaded, steps, store, name, skipped, repeating(data, loaded, store))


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
    written = dotted(read_toml(Path(config))) if config else {}
    split = written.get("split", "test" if written.get("loop.rounds") else "dev")
    return Study(name="sweep", settings={"split": split})
