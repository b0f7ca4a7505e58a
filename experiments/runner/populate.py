"""Makes the population that a run's settings describe, after any pilot that they ask for."""

from typing import Any

from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments.config.loop import USUAL_PICKINESS
from harp.experiments.config.resolve import with_method
from harp.experiments.config.settings import EMBEDDED, Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.trials import Showing
from harp.experiments.environments.users.impressions import Slates
from harp.experiments.runner.aside import play_aside, set_aside
from harp.experiments.runner.making import make_population
from harp.experiments.runner.population import Population
from harp.experiments.runner.temporary import scratch_store
from harp.protocols import InputError
from harp.protocols.events import steps_in

_OF_A_PILOT: dict[str, Any] = {
    **{"loop.acceptance": None, "loop.acceptance_of": None, "loop.pickiness": USUAL_PICKINESS},
    **{"model": EMBEDDED, "mind": ""},
}


def populate(dataset: Dataset, settings: Settings) -> Population:
    needs_pilot = settings.loop.rounds and settings.loop.acceptance_of
    measured = _first_slates(dataset, settings) if needs_pilot else None
    return make_population(dataset, settings, measured=measured)


def _first_slates(dataset: Dataset, settings: Settings) -> Slates:
    """Those of the recommender `loop.acceptance_of`, which the embedded mind plays."""
    method, size = (
        settings.loop.acceptance_of,
        settings.loop.acceptance_slate or settings.loop.slate,
    )
    pilot = set_aside(settings, Showing(slate=size), _OF_A_PILOT)
    if not isinstance(method, dict):
        pilot = with_method(pilot, method)
    elif settings.uses_chat or settings.mind:
        raise InputError(
            "loop.acceptance is fitted without your model. Name the recommender whose rate it is, "
            "as in loop.acceptance_of=popularity."
        )
    else:
        pilot = Settings.model_validate(pilot.model_dump() | method)
    population = make_population(dataset, pilot)
    with scratch_store() as store:
        events = list(play_aside(population, store, lambda *_: EmbeddedMind()).events())
    shown = {step.user: list(step.shown) for step in steps_in(events)}
    return [(user, shown.get(user, [])) for user in population.data.users]
