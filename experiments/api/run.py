"""Starting, resuming and pricing runs from Python. The command line calls these."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harp.experiments.api.settings import change, resolve, with_named_models
from harp.experiments.config.code import code_hash
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.stored_run import DEFAULT_STORE, Run, open_run
from harp.experiments.runner import launch, shortcuts
from harp.experiments.runner.estimate import Estimate, rehearse
from harp.experiments.runner.executors.engines import head_start
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.runner.repaying import warn_of_lost_calls
from harp.protocols import InputError
from harp.store import Store
from harp.store.runs import RunRecord

if TYPE_CHECKING:
    from harp.experiments.runner.trial import Trial

Data = str | Path | Dataset

CHANGEABLE_ON_RESUME = (
    *("base_url", "budget", "concurrency", "workers", "cluster", "cohort"),
    *("chat.key_variable", "chat.azure_version"),
    *("chat.timeout", "chat.retries", "chat.repairs", "chat.backoff", "chat.patience"),
    *("chat.requests_per_minute", "chat.tokens_per_minute", "chat.prices", "chat.output"),
    *("chat.stop_early", "chat.langsmith"),
)


def run(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Run:
    """Runs a population on a dataset.

    Settings are keywords (`preset="memory", users=100`) or, where their names have dots, entries
    of `settings` (`{"understand.gate.item_floor": 0.2}`). A slot takes a stage or its name,
    and `model` a name or a LangChain chat model.
    """
    return run_resolved(data, resolve({**(settings or {}), **more}, config), name, store, watch)


def run_resolved(
    data: Data, settings: Settings, name: str | None, store: str | Path, watch: Watcher | None
) -> Run:
    check_mind(settings)
    launch.check_name(name, store)
    is_local = settings.workers > 1 and not settings.cluster
    with head_start(settings.workers - 1, settings.uses_chat) if is_local else nullcontext():
        key = shortcuts.reading_key(data, settings, store)
        return start(
            shortcuts.load(data, settings, store, key), settings, name, store, watch, key=key
        )


def start(
    dataset: Dataset,
    settings: Settings,
    name: str | None,
    store: str | Path,
    watch: Watcher | None = None,
    stem: str = "",
    key: str = "",
) -> Run:
    """`run`, for data that is prepared and settings that are resolved. `key` is of its reading."""
    population = populate(dataset, settings)
    with Store(store, create=True) as opened:
        record = launch.register(opened, population, name, stem)
        with opened.runs.holding(record):
            if key and population.environment.dataset is dataset:
                opened.runs.mark(record.id, key)
            shortcuts.borrow_profiles(opened, record, population)
            launch.execute(opened, record, population, watch)
        return Run(record.name, opened.path)


def estimate(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Estimate:
    """The calls, tokens and cost of `run` with the same arguments. Nothing is sent or stored."""
    return estimate_resolved(data, resolve({**(settings or {}), **more}, config), store, watch)


def estimate_resolved(
    data: Data, settings: Settings, store: str | Path, watch: Watcher | None
) -> Estimate:
    dataset = load_dataset(data, settings.data, settings.seed)
    exists = Path(store).expanduser().exists()
    with Store(store, read_only=True) if exists else nullcontext() as cache:
        return rehearse(populate(dataset, settings), cache, watch)


def check(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> "Trial":
    """Makes one real call of each operation of `run`, and projects its cost and time from those.

    The calls are cached, so `run` with the same arguments does not pay for them again.
    """
    return check_resolved(data, resolve({**(settings or {}), **more}, config), store, watch)


def check_resolved(
    data: Data, settings: Settings, store: str | Path, watch: Watcher | None
) -> "Trial":
    if not settings.uses_chat:
        raise InputError("--check tries a chat model, and this run has none. Add --model NAME.")
    check_mind(settings)
    from harp.experiments.runner.trial import try_out  # it imports LangChain's messages

    population = populate(load_dataset(data, settings.data, settings.seed), settings)
    with Store(store, create=True) as opened:
        return try_out(population, opened, watch)


def resume(
    run: str | Run,
    settings: Mapping[str, Any] | None = None,
    *,
    store: str | Path = DEFAULT_STORE,
    retry_failed: bool = False,
    name: str | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Run:
    """Carries a run on from where it stopped. Only settings that change no result may be given.

    With `retry_failed`, a new run called `name` starts from the last barrier before the first
    failure, and the old one is left as it was. What it spent counts against the budget.
    """
    run = open_run(run, store)
    if name and not retry_failed:
        raise InputError("A resumed run keeps its name. Only --retry-failed makes a new run.")
    launch.check_name(name, run.store)
    with Store(run.store) as opened, opened.runs.holding(opened.runs.get(run.name)):
        record = opened.runs.get(run.name)
        failing = [
            phase
            for phase, counts in (opened.log(record.id).tallies() if retry_failed else ())
            if any(count.startswith("failed:") for count in counts)
        ]
        if record.status == "done" and not failing:
            return run
        resolved = _resumed_settings(run, {**(settings or {}), **more})
        population = populate(run.dataset(), resolved)
        if [phase.name for phase in population.phases] != [phase.name for phase in record.phases]:
            raise InputError(f"Run {run.name!r} has other phases than its settings give now.")

        def go_on(next_run: RunRecord) -> None:
            if resolved.uses_chat and run.facts.versions.get("prompts") != code_hash():
                paid = opened.calls.usable_of(record.id)
                warn_of_lost_calls(opened, next_run, paid, population.environment.dataset, resolved)
            launch.execute(opened, next_run, population, watch)

        if not failing:
            go_on(record)
            return run
        retry, first = launch.register(opened, population, name, f"{run.name}-retry"), min(failing)
        with opened.runs.holding(retry):
            played = [phase.round for phase in population.phases[:first] if phase.kind == "case"]
            opened.journal(retry.id).inherit(record.id, first, max(played, default=0) + 1)
            opened.calls.carry_over(record.id, retry.id)
            go_on(opened.runs.get(retry.name))
        return Run(retry.name, run.store)


def _resumed_settings(run: Run, overrides: dict[str, Any]) -> Settings:
    before = run.settings
    # A model that was given as an object has to be given again.
    same = {f"chat.models.{name}": model for name, model in before.chat.models.items()}
    same["model"] = before.model
    named = with_named_models(overrides)
    overrides = {key: each for key, each in named.items() if key not in same or same[key] != each}
    for key in overrides:
        if not f"{key}.".startswith(tuple(f"{each}." for each in CHANGEABLE_ON_RESUME)):
            raise InputError(
                f"A resumed run cannot change {key}: start a new run, which shares the cache. "
                f"It can change {', '.join(CHANGEABLE_ON_RESUME)}."
            )
    if "base_url" in overrides:
        # The model has moved, not changed: what was paid for at the old address still counts.
        overrides["chat.identity"] = before.chat.identity or before.url
    then, now = run.facts.fingerprints, fingerprints(before)
    if changed := sorted(name for name in {*then, *now} if then.get(name) != now.get(name)):
        raise InputError(
            f"The file behind {', '.join(changed)} has changed since run {run.name!r} began. "
            "Put it back, or start a new run: calls that are the same come from the cache."
        )
    settings = change(before, overrides)
    check_mind(settings)
    return settings
