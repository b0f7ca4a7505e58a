"""Makes a population from all that it needs, as a worker does too."""

import pyarrow as pa

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.limits import BYTES_A_PROCESS, BYTES_A_ROW, check_memory
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.given_lists import suited
from harp.experiments.environments.replay import Replay
from harp.experiments.environments.users.impressions import Slates
from harp.experiments.runner.assembly import Built
from harp.experiments.runner.heap import settled_heap
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.population import Population
from harp.protocols import InputError


def make_population(
    dataset: Dataset, settings: Settings, built: Built | None = None, measured: Slates | None = None
) -> Population:
    """`measured` are the first slates of the recommender `loop.acceptance_of`."""
    pa.default_memory_pool().release_unused()  # what reading left, which Python cannot reuse
    settings = suited(settings, dataset)
    if not settings.loop.rounds and settings.environment["use"] != "slates":
        raise InputError("An environment needs a closed loop. Use `harp simulate`, with --rounds.")
    if built is None:
        others = 0 if settings.cluster else settings.workers - 1
        needed = len(dataset.interactions) * BYTES_A_ROW + (1 + others) * BYTES_A_PROCESS
        remedy = "Use fewer --workers" if others else "Set data.sample_users"
        check_memory(f"A run on {dataset.about.name}", needed, remedy)
    split = built.split if built else None
    with settled_heap():
        if not settings.loop.rounds:
            return Population(Replay(dataset, settings, split), settings, built)
        return LoopPopulation(ClosedLoop(dataset, settings, split, measured), settings, built)
