"""The recommenders of one run, which live as long as it does."""

from collections.abc import Iterable, Sequence

from harp.agents.pipeline import Pipeline
from harp.experiments.config.settings import Settings
from harp.experiments.environments.replay import Replay
from harp.experiments.runner.own_recommender.ids import KnownIds
from harp.experiments.runner.own_recommender.recommender import Feedback, Recommender
from harp.graph.world import GraphWorld, roster_of
from harp.protocols import Address, Stage, World


class UsesRecommender(Stage):
    """A stage that the user's recommender stands behind."""

    @property
    def source(self) -> str:
        raise NotImplementedError

    def recommender(self, world: World) -> Recommender:
        return Roster.of(world).recommenders[self.source]


class Roster:
    def __init__(
        self,
        environment: Replay,
        world: GraphWorld,
        pipelines: Iterable[Pipeline],
        settings: Settings,
    ) -> None:
        """`pipelines` are all that the run will use, so that a later one misses no round."""
        self._environment, self._is_loop = environment, bool(settings.loop.rounds)
        ids = self._ids = KnownIds(environment, world)
        sources = dict.fromkeys(source for each in pipelines for source in _sources(each))
        if sources and not self._is_loop:
            dataset = environment.dataset
            tables = [t for t in (dataset.interactions, dataset.candidates) if t is not None]
            world.unlisted = {Address.item(id) for each in tables for id in each["item"].unique()}
        self.recommenders = {
            source: Recommender(source, world.view, ids, settings) for source in sources
        }
        world.roster = self

    @staticmethod
    def of(world: World) -> "Roster":
        roster = roster_of(world)
        assert isinstance(roster, Roster)
        return roster

    @property
    def has_service(self) -> bool:
        return any(each.is_service for each in self.recommenders.values())

    def hear(self, slates: Sequence[Feedback]) -> None:
        for each in self.recommenders.values():
            each.hear(slates)

    def prepare(self, pipeline: Pipeline, *, refit: bool) -> None:
        for source in _sources(pipeline):
            self.recommenders[source].prepare(refit=refit)

    def on_offer(self, world: World) -> list[Address]:
        """What scores choose among. A test item may be one that nobody is yet known to have."""
        if self._is_loop:
            return list(world.agents("item"))
        items = {*world.agents("item"), *self._environment.split.catalogue}
        if self._environment.split.dated:  # whose catalogue ends at the date
            tables = [each.table or {} for each in self.recommenders.values()]
            scored = {id for table in tables for scores in table.values() for id in scores}
            items.update(Address.item(id) for id in scored if self._ids.has_item(id))
        return sorted(items)  # so that the order does not tell which those are


def _sources(pipeline: Pipeline) -> list[str]:
    stages: list[Stage] = [pipeline.retrieve, pipeline.rank]
    return list(dict.fromkeys(each.source for each in stages if isinstance(each, UsesRecommender)))
