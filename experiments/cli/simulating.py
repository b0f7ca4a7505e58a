"""`harp simulate`."""

from typing import Annotated

from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show_json
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import show_estimate, show_run


def simulate(
    data: o.Data,
    rounds: Annotated[
        int | None, Option(metavar="N", help="How many slates each user gets.")
    ] = None,
    preset: o.Preset = None,
    recommender: Annotated[
        str | None,
        Option(metavar="FILE.py:NAME", help="Your own function (user, world, count) -> item ids."),
    ] = None,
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
    """Close the loop: a recommender offers, simulated users choose, and the graph grows."""
    given = o.overrides(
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
        from harp.experiments.loop.simulating import loop_settings

        settings = loop_settings(given, rounds, recommender, config)
        if dry_run:
            estimate = running.estimate_resolved(data, settings, store, watch)
        else:
            finished = running.run_resolved(data, settings, name, store, watch)
    if dry_run:
        (show_json if json else show_estimate)(estimate)
    else:
        show_run(finished, json)
