"""`harp run`, `harp simulate` and `harp resume`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.ablate import carry_out, parse_grid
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
    seeds: o.Seeds = None,
    replicates: o.Replicates = 1,
    name: o.Name = None,
    check: o.Check = False,
) -> None:
    """Run a population on a dataset, and score it."""
    from harp.experiments.api.settings import resolve

    _start(data, resolve(flags.settings(), flags.config), flags, seeds, replicates, name, check)


@o.with_run_flags
def simulate(
    data: o.Data,
    flags: o.RunFlags,
    rounds: o.Rounds = None,
    seeds: o.Seeds = None,
    replicates: o.Replicates = 1,
    name: o.Name = None,
    check: o.Check = False,
) -> None:
    """Close the loop: a recommender offers, simulated users choose, and the graph grows."""
    from harp.experiments.api.simulate import loop_settings

    settings = loop_settings(flags.settings(), rounds, None, flags.config)
    _start(data, settings, flags, seeds, replicates, name, check)


def _start(
    data: str,
    settings: "Settings",
    flags: o.RunFlags,
    seeds: str | None,
    replicates: int,
    name: str | None,
    check: bool,
) -> None:
    if check and flags.dry_run:
        raise InputError("--check makes real calls, and --dry-run makes none. Give one of them.")
    if check and (seeds is not None or replicates != 1):
        raise InputError(
            "--check projects the cost of one run. Leave out the seeds and replicates."
        )
    if check:
        return _check(data, settings, flags)
    if seeds is None and replicates == 1:
        return _run_or_estimate(data, settings, name, flags)
    from harp.experiments.studies.simulate import plan_seeds

    repeats: dict[str, Any] = {} if seeds is None else parse_grid([f"seed={seeds}"])
    repeats |= {} if replicates == 1 else {"replicate": range(replicates)}
    with watching():
        plan = plan_seeds(data, settings, repeats, name, flags.store)
    return carry_out(plan, flags)


def _check(data: str, settings: "Settings", flags: o.RunFlags) -> None:
    with watching() as watch:
        from harp.experiments.api.run import check_resolved

        trial = check_resolved(data, settings, flags.store, watch)
    (show_json if flags.json else show_trial)(trial)
    if failed := [call.operation for call in trial.calls if call.failure]:
        raise Stopped(f"The check failed for {', '.join(failed)}. Mend that before the run.")


def _run_or_estimate(data: str, settings: "Settings", name: str | None, flags: o.RunFlags) -> None:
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
