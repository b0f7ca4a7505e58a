"""Fits the wish to skip, and position bias, to what was measured."""

import math
from collections.abc import Sequence

from harp.experiments.config.loop import LoopSettings
from harp.experiments.config.wording import counted
from harp.experiments.environments.users.impressions import Slates, logged_in
from harp.experiments.environments.users.recorded import RecordedUser
from harp.experiments.environments.users.simulator import Calibration, UserSimulator
from harp.protocols import InputError

FEWEST_DRAWS = 1000


def calibrate(people: UserSimulator, loop: LoopSettings, offered: Slates | None) -> None:
    """`offered` is the first round of the recommender whose acceptance was measured, if any."""
    logged = people.past.derived(logged_in)
    bias = logged.position_bias if loop.position_bias is None else None
    people.calibration = Calibration(position_bias=bias)
    can_be_fitted = not (people.reads or isinstance(people.model, RecordedUser))
    if offered is not None:
        if not can_be_fitted:
            raise InputError(
                "loop.acceptance cannot be fitted for people who read, or who take what a table "
                "says. Leave it out, or use loop.user=fitted."
            )
        if (rate := loop.acceptance or logged.acceptance) is None:
            raise InputError(
                "loop.acceptance_of needs a rate, and the log has no impressions to learn it from. "
                "Give it as loop.acceptance=RATE."
            )
        keenness = [people.keenness(user, slate, 1) for user, slate in offered]
        _check_reach(keenness, rate)
    elif logged.slates and logged.acceptance and loop.pickiness is None and can_be_fitted:
        rate, slates = logged.acceptance, logged.slates * -(-FEWEST_DRAWS // len(logged.slates))
        keenness = [people.keenness(*each, round) for round, each in enumerate(slates, 1)]
    else:
        return
    people.calibration = Calibration(_bar_for(keenness, rate), rate, bias)


def _bar_for(keenness: Sequence[float], rate: float) -> float:
    """The one that this share of the slates clears."""
    ordered = sorted(keenness, reverse=True)
    taken = max(round(rate * len(ordered)), 1)
    last, after = ordered[taken - 1], max(ordered[taken:], default=-math.inf)
    return max((last + after) / 2, last - 1)


def _check_reach(keenness: Sequence[float], rate: float) -> None:
    slates, filled = len(keenness), sum(map(math.isfinite, keenness))
    if round(rate * slates) > filled:
        raise InputError(
            f"An acceptance of {rate:g} cannot be reached: the recommender has nothing to offer "
            f"{slates - filled:,} of {counted(slates, 'user')}. Give a rate of {filled / slates:g} "
            "or less."
        )
    if not round(rate * slates):
        raise InputError(
            f"An acceptance of {rate:g} cannot be reached with {counted(slates, 'user')}, of whom "
            f"it is less than one. It takes {math.ceil(1 / rate):,} users or more."
        )
