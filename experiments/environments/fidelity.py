"""The short form of a user model's fidelity, which every loop carries."""

import heapq
import math
from collections.abc import Sequence
from statistics import fmean

from pydantic import JsonValue

from harp.agents.guards import stage_errors
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.users.simulator import UserSimulator
from harp.graph.world import edges_of
from harp.protocols import Address, Asker, Pitch
from harp.protocols.keyed import keyed_order
from harp.protocols.simulated import USER_SLOT

MOST_USERS = 5000


def in_brief(
    environment: ClosedLoop, people: UserSimulator, read: tuple[int, float] | None
) -> dict[str, JsonValue]:
    """On the real test cases. `read` is how many of them a model that reads has tried, and how."""
    world, test = people.past.before_warmup, environment.test_round
    users = environment.tested if read else environment.split.evaluable
    hits, popular, chances, errors, plain = [], [], [], [], []
    with stage_errors(USER_SLOT, people.model, "the real test cases"):
        for user in heapq.nsmallest(MOST_USERS, users, keyed_order(world.seed, "fidelity")):
            candidates = environment.drawn_case(user, test).candidates
            held = environment.split.held_out[user][test - 1]
            at = candidates.index(environment.target(user, test))
            chances.append(1 / len(candidates))
            hits.append(not read and _is_first(people.appeal(user, candidates), at))
            popular.append(_is_first([len(world.interactions(item)) for item in candidates], at))
            if held.rating is not None and (expected := people.rating(user, [held.item])):
                own = edges_of(people.past.world).of(user).ratings()
                errors.append((expected[0] - held.rating) ** 2)
                plain.append((fmean(own or [3]) - held.rating) ** 2)
    cases, agreement = read or (len(hits), fmean(hits))
    figures = {"agreement": agreement, "agreement_of_popularity": fmean(popular)}
    if errors:
        figures["rating_error"] = math.sqrt(fmean(errors))
        figures["rating_error_of_mean"] = math.sqrt(fmean(plain))
    reluctance, acceptance, bias = people.calibration
    fitted = {"fitted_acceptance": acceptance, "learnt_position_bias": bias}
    fitted["reluctance"] = acceptance and reluctance
    figures |= {name: value for name, value in fitted.items() if value is not None}
    if environment.split.repeats:  # a case may then be as small as the catalogue
        figures["chance"] = fmean(chances)
    figures |= _of_prices(environment, people)
    return {"cases": cases, **{name: round(value, 5) for name, value in figures.items()}}


def _of_prices(environment: ClosedLoop, people: UserSimulator) -> dict[str, float]:
    if all(item.price is None for item in environment.listings.values()):
        return {}
    if (learnt := people.prices.learnt()) is None:
        return {"has_prices": 1}
    value, low, high = learnt.per_unit if learnt.is_per_unit else learnt.relative
    found = {"price_response": value, "price_response_low": low, "price_response_high": high}
    return {"has_prices": 1, "price_response_is_per_unit": learnt.is_per_unit, **found}


async def agreed(
    environment: ClosedLoop, people: UserSimulator, user: Address, mind: Asker
) -> dict[str, float]:
    """Whether a model that reads puts first what the real user chose, if it has a test case."""
    if not environment.held_out(user):
        return {}
    test = environment.test_round
    candidates = environment.drawn_case(user, test).candidates
    appeal = await plain_appeal(people, user, candidates, mind)
    return {"agreed": _is_first(appeal, candidates.index(environment.target(user, test)))}


async def plain_appeal(
    people: UserSimulator, user: Address, items: Sequence[Address], mind: Asker
) -> list[float]:
    """Of items that say nothing for themselves, and that nobody recommends."""

    def about(item: Address) -> tuple[Pitch, str]:
        return Pitch(sender=item, card=people.past.world.item(item).card), ""

    with stage_errors(USER_SLOT, people.model, f"user {user.id}"):
        if people.reads:
            visit = people.visit(user, 1, items, about, mind)
            if read := await people.impressions(visit):
                return [each.appeal for each in read]
        return people.appeal(user, items)


def _is_first(scores: Sequence[float], at: int) -> float:
    return float(scores.index(max(scores)) == at)
