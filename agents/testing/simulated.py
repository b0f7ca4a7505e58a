"""Puts every question of the slot `loop.user` to a model, about the sample population."""

from collections.abc import Sequence

import numpy as np

from harp.agents.guards import InvalidOutput, expect, stage_errors
from harp.agents.testing.sample import SampleCases, SamplePopulation
from harp.agents.user_models import chances, decision_from, numbers, table
from harp.experiments.environments.users.past import RealPast
from harp.protocols import (
    Address,
    Decision,
    Impression,
    Mind,
    Past,
    Pitch,
    UserModel,
    Visit,
)
from harp.protocols.simulated import USER_SLOT


async def answers_of(model: UserModel, mind: Mind, step: int) -> dict[str, list[float]]:
    """By question. With a `step` of -1, users and items come in the other order."""
    sample = SampleCases()
    past = RealPast(sample, SamplePopulation(sample).world)
    items, found = sample.items[::step], dict[str, list[float]]()
    shown = sample.items[-4:]
    pitches = [Pitch(sender=item, card=past.world.item(item).card) for item in shown]
    users = past.world.agents("user")[::step]
    _check_table(model, past, users, items)
    for user in users:
        with stage_errors(USER_SLOT, model, f"user {user.id}"):
            said = {"appeal": numbers(model.appeal(past, user, items), items, "appeal")[::step]}
            if (liking := model.liking(past, user, items)) is not None:
                said["liking"] = chances(liking, items)[::step]
            if (rating := model.rating(past, user, items)) is not None:
                said["rating"] = numbers(rating, items, "rating")[::step]
            if (bar := model.skipping(past, user, 0.9)) is not None:
                said["skipping"] = numbers([bar], [user], "skipping")
            visit = Visit(past, user, 1, pitches, [""] * len(shown), (), "", 0.9, mind)
            if (read := await model.read(visit)) is not None:
                said["read"] = numbers([expect(r, Impression).appeal for r in read], shown, "read")
            said["decide"] = []
            for drawn in (Decision(), Decision(shown[0], 4)):
                take, stars, leave = decision_from(model.decide(visit, drawn), shown)
                said["decide"] += [shown.index(take) if take else -1, stars or 0, leave]
        found |= {f"{method}() for {user}": each for method, each in said.items()}
    return found


def _check_table(
    model: UserModel, past: Past, users: Sequence[Address], items: Sequence[Address]
) -> None:
    with stage_errors(USER_SLOT, model, "several users"):
        together = table(model.appeals(past, users, items), users, items)
        apart = table(UserModel.appeals(model, past, users, items), users, items)
        if not np.allclose(together, apart):
            raise InvalidOutput("other numbers from appeals() than from appeal()")
