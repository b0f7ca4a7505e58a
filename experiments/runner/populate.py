"""Makes the population that a run's settings describe."""

import pyarrow as pa

from harp.experiments.datasets.dataset import Dataset
from harp.experiments.runner.environment import Environment
from harp.experiments.runner.memory import settled_heap
from harp.experiments.runner.population import Population
from harp.experiments.settings.model import Settings


def populate(dataset: Dataset, settings: Settings) -> Population:
    pa.default_memory_pool().release_unused()  # what reading left, which Python cannot reuse
    with settled_heap():
        if not settings.loop.rounds:
            return Population(Environment(dataset, settings), settings)
        from harp.experiments.loop.market import Market
        from harp.experiments.loop.population import LoopPopulation

        return LoopPopulation(Market(dataset, settings), settings)
