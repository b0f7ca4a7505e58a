"""Loops that are played for their events alone, in a store that is thrown away."""

from collections.abc import Mapping
from typing import Any

from harp.agents.blocking import wait_for
from harp.experiments.config.resolve import change
from harp.experiments.config.settings import Settings
from harp.experiments.gateway.minds import MindMaker
from harp.experiments.runner.launch import register
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Watcher
from harp.protocols import Environment
from harp.store import Store
from harp.store.log import Log


def set_aside(settings: Settings, rules: Environment, changes: Mapping[str, Any]) -> Settings:
    """The same world and method, under other rules, with no intervention or trace."""
    bare = {"loop.rounds": 1, "loop.interventions": [], "loop.measures": [], "trace_share": 0}
    return change(settings, {**bare, **changes, "environment": rules})


def play_aside(
    population: Population, store: Store, maker: MindMaker, watch: Watcher | None = None
) -> Log:
    assert isinstance(population, LoopPopulation)
    population.is_measured = False
    record = register(store, population, None, population.settings.preset)
    wait_for(play_through(store, record, population, watch, maker))
    return store.log(record.id)
