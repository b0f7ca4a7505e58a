"""Refuses, as a signal, scores that were trained on the very cases that would set their weight."""

import asyncio
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from harp.agents.blocking import wait_for
from harp.agents.guards import stage_errors
from harp.agents.pipeline import Pipeline
from harp.experiments.environments.replay import Replay
from harp.experiments.results.statistics.significance import t_test
from harp.experiments.runner.own_recommender.recommender import Recommender
from harp.experiments.runner.own_recommender.stages import EvidenceAndScores
from harp.protocols import Address, InputError, MindFailure, World

MOST_USERS = 1000
LEAST_GAP = 0.06
"""In Hit@1. An honest model is also a little better at the next item than at the one after."""
LEVEL = 0.01
FEWEST_SCORED = 8
"""Test targets with a score, beside which it is no chance that no warm-up target has one."""


def check_unseen_warmup(environment: Replay, pipeline: Pipeline, world: World) -> None:
    """It only decides whether the run goes ahead: no agent learns anything of a test case here."""
    ranker, test = pipeline.rank, environment.test_round
    if not isinstance(ranker, EvidenceAndScores) or ranker.before_warmup or test == 1:
        return
    recommender = ranker.recommender(world)
    if recommender.fits or pipeline.fit.off:
        return
    evaluable = environment.split.evaluable
    users = evaluable[:: max(1, len(evaluable) // MOST_USERS)]

    async def trials_in(round: int) -> list[_Trial]:
        return await asyncio.gather(*(_try(environment, recommender, u, round) for u in users))

    with stage_errors("recommender", recommender, "a warm-up case"):
        warm, later = wait_for(trials_in(test - 1)), wait_for(trials_in(test))
    if sign := _leaves_out(warm, later) or _does_better(warm, later):
        raise InputError(
            f"{recommender.name} seems to have been trained on the warm-up items: {sign}. As a "
            "signal it would get the wrong weight. Train it on `--known FILE --before-warmup`, or "
            "give an object with fit. If you did, add --set understand.rank.before_warmup=true."
        )


class _Trial(NamedTuple):
    scores_target: bool = False
    hit: float | None = None
    """`None` for a case with an unscored candidate, which does not count towards the weight."""


def _leaves_out(warm: Sequence[_Trial], later: Sequence[_Trial]) -> str:
    """As a table does with the items that a user already has."""
    scored = sum(each.scores_target for each in later)
    if scored < FEWEST_SCORED or any(each.scores_target for each in warm):
        return ""
    return f"it scores none of them, and {scored:,} of the test items"


def _does_better(warm: Sequence[_Trial], later: Sequence[_Trial]) -> str:
    hits = ((one.hit, other.hit) for one, other in zip(warm, later, strict=True))
    pairs = [(one, other) for one, other in hits if one is not None and other is not None]
    if len(pairs) < 2:
        return ""
    gap = t_test([one - other for one, other in pairs])
    if gap.mean < LEAST_GAP or (gap.p or 0) >= LEVEL:
        return ""
    there, here = map(fmean, zip(*pairs, strict=True))
    return f"its Hit@1 is {there:.2f} there, and {here:.2f} on the test items"


async def _try(environment: Replay, recommender: Recommender, user: Address, round: int) -> _Trial:
    candidates = environment.drawn_case(user, round).candidates
    target = candidates.index(environment.target(user, round))
    try:
        scores = await recommender.scores(user, round, candidates)
    except MindFailure:
        return _Trial()
    if np.isnan(scores).any():
        return _Trial(not np.isnan(scores[target]))
    best = scores == scores.max()
    return _Trial(True, float(best[target] / best.sum()))
