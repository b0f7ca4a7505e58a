"""Refuses, as a signal, scores that were trained on the very cases that would set their weight."""

import asyncio
from statistics import fmean

import numpy as np

from harp.agents.blocking import wait_for
from harp.agents.pipeline import Pipeline, blame
from harp.experiments.environments.replay import Environment
from harp.experiments.results.statistics.significance import t_test
from harp.experiments.runner.own_recommender.recommender import Recommender
from harp.experiments.runner.own_recommender.stages import EvidenceAndScores
from harp.protocols import Address, InputError, MindFailure, World

MOST_USERS = 1000
LEAST_GAP = 0.08
"""In Hit@1. An honest model is also a little better at the next item than at the one after."""
LEVEL = 0.01


def check_unseen_warmup(environment: Environment, pipeline: Pipeline, world: World) -> None:
    """It only decides whether the run goes ahead: no agent learns anything of a test case here."""
    ranker, test = pipeline.rank, environment.test_round
    if not isinstance(ranker, EvidenceAndScores) or ranker.before_warmup or test == 1:
        return
    recommender = ranker.recommender(world)
    if recommender.fits or pipeline.fit.off:
        return
    evaluable = environment.split.evaluable
    users = evaluable[:: max(1, len(evaluable) // MOST_USERS)]

    async def hits_in(round: int) -> list[float | None]:
        return await asyncio.gather(*(_hit(environment, recommender, u, round) for u in users))

    with blame("recommender", recommender, "a warm-up case"):
        hits = zip(wait_for(hits_in(test - 1)), wait_for(hits_in(test)), strict=True)
    pairs = [(warm, later) for warm, later in hits if warm is not None and later is not None]
    if len(pairs) < 2:
        return
    gap = t_test([warm - later for warm, later in pairs])
    if gap.mean >= LEAST_GAP and (gap.p or 0) < LEVEL:
        warm, later = map(fmean, zip(*pairs, strict=True))
        raise InputError(
            f"{recommender.name} seems to have been trained on the warm-up items: its Hit@1 is "
            f"{warm:.2f} there, and {later:.2f} on the test items. As a signal it would get too "
            "much weight. Train it on `--known FILE --before-warmup`, or give an object with fit. "
            "If you did, add --set understand.rank.before_warmup=true."
        )


async def _hit(
    environment: Environment, recommender: Recommender, user: Address, round: int
) -> float | None:
    """`None` for a case with an unscored candidate, which does not count towards the weight."""
    candidates = environment.drawn_case(user, round).candidates
    try:
        scores = await recommender.scores(user, round, candidates)
    except MindFailure:
        return None
    if np.isnan(scores).any():
        return None
    best = scores == scores.max()
    return float(best[candidates.index(environment.target(user, round))] / best.sum())
