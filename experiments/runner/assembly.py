"""The world in which a run begins."""

from itertools import repeat
from typing import NamedTuple

from harp.agents import barrier
from harp.agents.domains import Domain, load_domain
from harp.agents.pipeline import Pipeline
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.exposures import Exposures
from harp.experiments.datasets.split import Split
from harp.experiments.environments.replay import Replay
from harp.graph.edges import Edges
from harp.graph.neighbours import Friends
from harp.graph.world import FRIEND, GraphWorld
from harp.protocols import Address, InputError, Link


class Built(NamedTuple):
    """What takes long to make and much room to hold, so that a worker shares the driver's."""

    split: Split
    edges: Edges
    domain: Domain


def build(data: Replay, settings: Settings) -> Built:
    domain = load_domain(settings.domain or data.dataset.about.domain, data.listings.values())
    edges = Edges(repeats=data.split.repeats)
    edges.add(data.split.known(), round=0)
    return Built(data.split, edges, domain)


def first_world(data: Replay, built: Built, pipeline: Pipeline, seed: int) -> GraphWorld:
    world = GraphWorld(data.listings, built.domain, seed, built.edges)
    world.reserved = data.reserved
    exposures, links = data.dataset.training_exposures(), data.dataset.links
    if exposures is not None:
        world.exposures = Exposures(exposures, seed).before
    if links is not None:
        ends = (map(Address.user, links[end].tolist()) for end in ("source", "target"))
        world.link(map(Link, *ends, repeat(FRIEND), links["weight"].tolist()))
    elif isinstance(pipeline.neighbours, Friends):
        raise InputError(
            "transmit.neighbours=friends needs a table of links between users. "
            "Run with --set data.files.links=FILE."
        )
    barrier.join_agents(world, pipeline)
    return world
