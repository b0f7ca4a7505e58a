"""`harp run` and `harp resume`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.findings import show_findings, show_trials_json
from harp.experiments.cli.output import show_json
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import show_estimate, show_run
from harp.experiments.cli.trial import show_trial
from harp.protocols import InputError, Stopped

if TYPE_CHECKING:
    from harp.experiments.config.settings import Settings


@o.with_run_flags
def run(
    data: o.Data,
    flags: o.RunFlags,
    name: o.Name = None,
    check: Annotated[
        bool, Option("--check", help="Make one real call of each kind, and project the run's cost.")
    ] = False,
) -> None:
    """Run a population on a dataset, and score it."""
    from harp.experiments.api.settings import resolve

    if check and flags.dry_run:
        raise InputError("--check makes real calls, and --dry-run makes none. Give one of them.")
    settings = resolve(flags.settings(), flags.config)
    if check:
        _check(data, settings, flags)
    else:
        run_or_estimate(data, settings, name, flags)


def _check(data: str, settings: "Settings", flags: o.RunFlags) -> None:
    with watching() as watch:
        from harp.experiments.api.run import check_resolved

        trial = check_resolved(data, settings, flags.store, watch)
    (show_json if flags.json else show_trial)(trial)
    if failed := [call.operation for call in trial.calls if call.failure]:
        raise Stopped(f"The check failed for {', '.join(failed)}. Mend that before the run.")


def run_or_estimate(data: str, settings: "Settings", name: str | None, flags: o.RunFlags) -> None:
    with watching() as watch:
        from harp.experiments.api.run import estimate_resolved, run_resolved

        if flags.dry_run:
            estimate = estimate_resolved(data, settings, flags.store, watch)
        else:
            finished = run_resolved(data, settings, name, flags.store, watch)
    if flags.dry_run:
        (show_json if flags.json else show_estimate)(estimate)
    else:
        show_run(finished, flags.json)


def resume(
    run: o.RunName,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Try failed requests again, as a new run.")
    ] = False,
    rounds: Annotated[
        int | None, Option(metavar="N", help="Give a closed loop more rounds, to this total.")
    ] = None,
    name: o.Name = None,
    assignments: o.Assignments = None,
    base_url: o.BaseUrl = None,
    concurrency: o.Concurrency = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    budget: o.Budget = None,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Carry on a run or a group that stopped, paying for nothing twice."""
    settings = o.overrides(
        assignments,
        base_url=base_url,
        concurrency=concurrency,
        workers=workers,
        cluster=cluster,
        budget=budget,
    )
    settings |= {} if rounds is None else {"loop.rounds": rounds}
    with watching() as watch:
        from harp.experiments.results.groups import Group
        from harp.experiments.studies import resume as resuming
        from harp.experiments.studies.findings import findings_of

        finished = resuming.resume(
            run, settings, store=store, retry_failed=retry_failed, name=name, watch=watch
        )
    if isinstance(finished, Group):
        (show_trials_json if json else show_findings)(findings_of(finished))
    else:
        show_run(finished, json)
