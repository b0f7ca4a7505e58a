"""Makes the population that a run's settings describe."""

import pyarrow as pa

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.given_lists import suited
from harp.experiments.environments.replay import Environment
from harp.experiments.runner.heap import settled_heap
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.population import Population


def populate(dataset: Dataset, settings: Settings) -> Population:
    pa.default_memory_pool().release_unused()  # what reading left, which Python cannot reuse
    settings = suited(settings, dataset)
    with settled_heap():
        if not settings.loop.rounds:
            return Population(Environment(dataset, settings), settings)
        return LoopPopulation(ClosedLoop(dataset, settings), settings)
