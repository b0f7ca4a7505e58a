"""The data of a closed loop: its warm-up is replayed, and simulated people take it from there."""

from collections.abc import Sequence

from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_environment
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.repeats import orders_in
from harp.experiments.datasets.split import Split
from harp.experiments.environments.replay import Replay
from harp.experiments.environments.users.calibration import calibrate
from harp.experiments.environments.users.impressions import Slates
from harp.experiments.environments.users.past import RealPast
from harp.experiments.environments.users.recorded import unrecorded
from harp.experiments.environments.users.simulator import UserSimulator
from harp.graph.world import GraphWorld
from harp.protocols import Address, Case, InputError, Order

_RETRIEVE = Case(candidates=(), final=False)


class ClosedLoop(Replay):
    """Round `test_round` is the loop's first. The real test items never join the graph."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        split: Split | None = None,
        measured: Slates | None = None,
    ) -> None:
        self.measured, self._is_recorded = measured, settings.loop.user["use"] == "recorded"
        split = split or Split(dataset, settings)
        if self._is_recorded:
            split.exclude(unrecorded(dataset, split.evaluable), "has judged too few items")
        super().__init__(dataset, settings, split)
        if settings.users is None and make_environment(settings).includes_everyone:
            self.people = [user for user, known in split.trained.items() if known]
        added = [item for each in settings.loop.interventions for item in each.add_items]
        self.reserved: set[str] = {item.id for item in self.split.catalogue}
        for item in added:
            if item.id in self.reserved or dataset.items.get(item.id, item) != item:
                raise InputError(
                    f"Item {item.id!r} is in the data already. Give the new one another id."
                )
            self.reserved.add(item.id)
        # An older store lists the items that a run adds with its data.
        self._late = sorted(item.id for item in added if item.id in dataset.items)
        if self._late:
            self.listings = {id: i for id, i in dataset.items.items() if id not in self._late}
        self._last_times: dict[Address, int] = {}

    def meet(self, world: GraphWorld) -> UserSimulator:
        """Its users, who know only the real log, so are the same whatever the recommender."""
        self._world, settings = world, self._settings
        people = UserSimulator(RealPast(self, world), self, settings.loop, settings.seed)
        calibrate(people, settings.loop, self.measured)
        return people

    def deciding(self) -> str:
        return "".join([super().deciding(), *self._late, str(self._is_recorded)])

    def test_turns(self) -> list[tuple[Address, ...]]:
        return [tuple(self.users)]

    def case(self, user: Address, round: int) -> Case:
        return super().case(user, round) if round < self.test_round else _RETRIEVE

    def instruction(self, user: Address, *, final: bool) -> str:
        return ""

    def character(self, user: Address) -> str:
        """A user model may know the persona, whether or not the recommender does."""
        return self._about(user).persona

    def held_out(self, user: Address) -> Sequence[Address]:
        return self.tests(user) if user in self.split.held_out else ()

    def orders(self) -> list[Order]:
        rows = self.dataset.interactions
        return orders_in(rows[rows["split"] == "train"] if "split" in rows else rows)

    def items_met(self) -> list[Address]:
        if not make_environment(self._settings).offers_every_listing:
            return self.split.catalogue
        # Were they only the catalogue's, a profile would mark an unsold item as someone's target.
        return sorted({*self.split.catalogue, *map(Address.item, self.listings)})

    def time_of(self, user: Address, round: int) -> int:
        """Each user carries on from its own last moment, which keeps "current" meaningful."""
        if user not in self._last_times:
            known = self.split.trained.get(user)
            own, edges = self._world.interactions(user), self._world.edges
            self._last_times[user] = own.details(known - 1)[0] if known else edges.latest_known
        return self._last_times[user] + round
