"""`harp simulate`."""

from typing import Any

from harp.experiments.cli import options as o
from harp.experiments.cli.ablate import carry_out, parse_grid
from harp.experiments.cli.progress import watching
from harp.experiments.cli.run import run_or_estimate


@o.with_run_flags
def simulate(
    data: o.Data,
    flags: o.RunFlags,
    rounds: o.Rounds = None,
    seeds: o.Seeds = None,
    replicates: o.Replicates = 1,
    name: o.Name = None,
) -> None:
    """Close the loop: a recommender offers, simulated users choose, and the graph grows."""
    from harp.experiments.api.simulate import loop_settings

    settings = loop_settings(flags.settings(), rounds, None, flags.config)
    if seeds is None and replicates == 1:
        return run_or_estimate(data, settings, name, flags)
    from harp.experiments.studies.simulate import plan_seeds

    repeats: dict[str, Any] = {} if seeds is None else parse_grid([f"seed={seeds}"])
    repeats |= {} if replicates == 1 else {"replicate": range(replicates)}
    with watching():
        plan = plan_seeds(data, settings, repeats, name, flags.store)
    return carry_out(plan, flags)
