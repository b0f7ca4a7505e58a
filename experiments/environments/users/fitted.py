"""The default user, learnt from the log. What it takes and what it likes are predicted apart."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from harp.experiments.config.loop import USUAL_PICKINESS
from harp.experiments.environments.users.choosing import panel_in
from harp.experiments.environments.users.liking import Liking, opinions_in
from harp.experiments.environments.users.taking import Taking
from harp.graph.matrix import Floats
from harp.protocols import Address, Past, Unit, UserModel


class FittedUser(UserModel):
    """Takes what the log says that it would, and likes what ratings or exposures say it would."""

    taste: Unit = 0.4
    """The share of an item's pull in the log that is put down to taste, and not to what people
    happened to come across. In a log that does not tell likes, all of it is."""

    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        appeal: list[float] = FittedUser.appeals(self, past, [user], items)[0].tolist()
        return appeal

    def appeals(self, past: Past, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        if panel := panel_in(past):
            return np.array([panel.appeal(user, items) for user in users])
        share = self.taste if past.derived(_liking) else 1
        return share * past.derived(Taking).appeal(users, items)

    def skipping(self, past: Past, user: Address, pickiness: float) -> float | None:
        panel = panel_in(past)
        return panel.nothing if panel and pickiness == USUAL_PICKINESS else None

    def liking(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        if learnt := past.derived(_liking):
            return learnt.chances(user, items)
        # With nothing to say what was liked, half of what people really took is.
        chances: list[float] = expit(past.derived(Taking).fit_to_taste(user, items)).tolist()
        return chances

    def rating(self, past: Past, user: Address, items: Sequence[Address]) -> list[float] | None:
        learnt = past.derived(_liking)
        return learnt.ratings(user, items) if learnt and learnt.rated else None


def _liking(past: Past) -> Liking | None:
    opinions = opinions_in(past)
    return Liking(opinions, past.world.seed) if opinions else None
