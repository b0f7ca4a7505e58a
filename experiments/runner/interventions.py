"""What an intervention does to the catalogue and the population."""

from collections.abc import Iterator, Sequence

from harp.agents.pipeline import Pipeline
from harp.agents.visits.loop import Loop
from harp.experiments.config.loop import Intervention
from harp.experiments.config.settings import Settings
from harp.graph.world import GraphWorld
from harp.protocols import (
    ENVIRONMENT,
    Act,
    Address,
    Edited,
    InputError,
    Listed,
    Refusal,
    Restored,
    SentAct,
    Withdrawn,
)
from harp.protocols.base import is_shipped
from harp.protocols.errors import unknown


def intervene(loop: Loop, intervention: Intervention) -> None:
    newcomers = intervention.add_users
    try:
        for act in _acts_of(intervention):
            loop.acts.check(sent := SentAct(ENVIRONMENT, (), act))
            loop.apply(sent)
        for id in [""] * newcomers if isinstance(newcomers, int) else newcomers:
            loop.admit(id=id)
    except Refusal as refusal:
        raise InputError(
            f"The intervention in round {intervention.round} cannot be made: {refusal}."
        ) from None


def check_interventions(settings: Settings, world: GraphWorld) -> None:
    """So that a mistyped id shows before the run. One that an agent may yet list must wait."""
    added: set[str] = set()
    may_be_listed = bool(settings.agents) or settings.environment["use"] != "slates"
    for each in sorted(settings.loop.interventions, key=lambda each: each.round):
        added.update(item.id for item in each.add_items)
        may_be_listed |= bool(each.set)
        edited = [str(edit["id"]) for edit in each.edit_items]
        for id in (*edited, *each.withdraw_items, *each.restore_items):
            if not (may_be_listed or id in added or world.knows(Address.item(id))):
                raise unknown(f"item in round {each.round}'s intervention:", id, world.listings)


def check_later_agents(pipelines: Sequence[Pipeline], world: GraphWorld) -> None:
    """Likewise for the settings of HARP's own agents, which they check as they join."""
    for pipeline in pipelines:
        for agent in filter(is_shipped, pipeline.agents.values()):
            list(agent.join(world.view))


def _acts_of(intervention: Intervention) -> Iterator[Act]:
    for item in intervention.add_items:
        yield Listed(item=item)
    for edit in intervention.edit_items:
        changes = {name: value for name, value in edit.items() if name != "id"}
        yield Edited(item=Address.item(str(edit["id"])), changes=changes)
    yield Withdrawn(items=tuple(map(Address.item, intervention.withdraw_items)))
    yield Restored(items=tuple(map(Address.item, intervention.restore_items)))
