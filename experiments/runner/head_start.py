"""Users who wait for a model may begin while the items still build their profiles by rule."""

from harp.agents.stages import RuleProfile
from harp.experiments.runner.population import Population
from harp.protocols import Address, ItemProfile


def rule_built_phase(population: Population) -> int | None:
    """That in which the items first build their profiles, if they do it by HARP's rules."""
    phases = population.phases
    first = next((at for at, each in enumerate(phases) if each.kind != "join"), 0)
    is_by_rule = type(population.pipeline.item) is RuleProfile
    return first if is_by_rule and phases[first].name == "build items" else None


def give_head_start(population: Population, index: int) -> bool:
    """To the users of the next phase, where that changes nothing. It says whether it did.

    An item that is asked before its turn then builds its profile on the spot.
    """
    if index != rule_built_phase(population) or population.phases[index + 1].who != "user":
        return False
    if population.settings.without or population.roster.recommenders:
        return False  # those withhold profiles, and these are prepared at the barrier
    builder, world, items = (
        population.pipeline.item,
        population.world,
        set(population.agents(index)),
    )
    assert isinstance(builder, RuleProfile)

    def build(item: Address) -> ItemProfile | None:
        if item not in items:
            return None
        dossier = world.dossier(item)
        return builder.assemble(dossier, dossier.phrases)

    world.ahead = build
    return True
