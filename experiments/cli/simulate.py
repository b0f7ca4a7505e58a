"""`harp simulate`."""

from typing import Annotated

from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.run import run_or_estimate


@o.with_run_flags
def simulate(
    data: o.Data,
    flags: o.RunFlags,
    rounds: Annotated[
        int | None, Option(metavar="N", help="How many slates each user gets.")
    ] = None,
    recommender: Annotated[
        str | None,
        Option(metavar="FILE.py:NAME", help="Your own function (user, world, count) -> item ids."),
    ] = None,
    name: o.Name = None,
) -> None:
    """Close the loop: a recommender offers, simulated users choose, and the graph grows."""
    from harp.experiments.api.simulate import loop_settings

    settings = loop_settings(flags.settings(), rounds, recommender, flags.config)
    run_or_estimate(data, settings, name, flags)
