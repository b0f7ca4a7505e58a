"""`harp run` and `harp resume`."""

from typing import Annotated

from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show_json
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import show_estimate, show_run


def run(
    data: o.Data,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Assignments = None,
    format: o.Format = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    users: o.Users = None,
    seed: o.Seed = None,
    name: o.Name = None,
    concurrency: o.Concurrency = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    budget: o.Budget = None,
    dry_run: o.DryRun = False,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Run a population on a dataset, and score it."""
    settings = o.overrides(
        assignments,
        format,
        preset=preset,
        model=model,
        base_url=base_url,
        users=users,
        seed=seed,
        concurrency=concurrency,
        workers=workers,
        cluster=cluster,
        budget=budget,
    )
    with watching() as watch:
        from harp.experiments import running

        if dry_run:
            estimate = running.estimate(data, settings, store=store, config=config, watch=watch)
        else:
            finished = running.run(
                data, settings, name=name, store=store, config=config, watch=watch
            )
    if not dry_run:
        show_run(finished, json)
    elif json:
        show_json(estimate)
    else:
        show_estimate(estimate)


def resume(
    run: o.RunName,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Try failed requests again, as a new run.")
    ] = False,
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
    """Carry on a run that stopped, paying for nothing twice."""
    settings = o.overrides(
        assignments,
        base_url=base_url,
        concurrency=concurrency,
        workers=workers,
        cluster=cluster,
        budget=budget,
    )
    with watching() as watch:
        from harp.experiments import running

        finished = running.resume(
            run, settings, store=store, retry_failed=retry_failed, name=name, watch=watch
        )
    show_run(finished, json)
