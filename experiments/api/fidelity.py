"""Scoring a user model from Python."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import numpy as np
import pandas as pd

from harp.agents.blocking import wait_for
from harp.agents.guards import stage_errors
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.recommenders.classics import Ease, ItemKnn
from harp.agents.recommenders.model import model_in
from harp.experiments.api.run import Data
from harp.experiments.api.settings import resolve
from harp.experiments.api.truth import Shown, read_truth, true_sample
from harp.experiments.config.metrics import label
from harp.experiments.config.settings import Settings
from harp.experiments.config.wording import counted
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.datasets.split import interactions_in, ordered
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.fidelity import MOST_USERS, plain_appeal
from harp.experiments.environments.users.liking import Means, opinions_in
from harp.experiments.environments.users.past import RealPast
from harp.experiments.environments.users.simulator import UserSimulator
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import check_mind, make_mind
from harp.experiments.results.analysis import fidelity as scoring
from harp.experiments.results.analysis.fidelity import MODEL, Fidelity, Judged, Opined
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.results.summary import describe_mind
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.populate import populate
from harp.graph.edges import Floats
from harp.protocols import Address, InputError, Mind, MindFailure, keyed_hash
from harp.protocols.errors import Unavailable
from harp.protocols.keyed import keyed_order
from harp.protocols.simulated import LIKED, USER_SLOT
from harp.store import Store

_MEANS = "user and item means"


def fidelity(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    truth: str | Path | pd.DataFrame | None = None,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    **more: Any,
) -> Fidelity:
    """Scores the model `loop.user` on what it has not seen.

    With `truth`, a table of randomly shown and rated items, it learns from the whole log, and its
    liking is scored. Otherwise its taking is, on each user's held-out item.
    """
    plain = {
        "preset": "random",
        "loop.rounds": 1,
        "loop.interventions": [],
        "environment": "slates",
    }
    resolved = resolve({**(settings or {}), **more, **plain}, config)
    check_mind(resolved)
    population = populate(load_dataset(data, resolved.data, resolved.seed), resolved)
    assert isinstance(population, LoopPopulation)
    environment, people = cast(ClosedLoop, population.data), population.people
    dataset, notes = environment.dataset, list[str]()
    if truth is None and dataset.truth is None:
        with ExitStack() as stack:
            mind: Mind = EmbeddedMind()
            if people.reads and (resolved.uses_chat or resolved.mind):
                calls = stack.enter_context(Store(store, create=True)).calls
                mind = make_mind(
                    resolved, stack.enter_context(closing(Ledger(calls, None, resolved)))
                )
            scorer = _Scorer(people, resolved)
            wait_for(scorer.held_out(environment, mind, notes))
        source = ""
    else:
        whole = interactions_in(ordered(dataset.interactions, resolved.seed))
        past = RealPast(environment, population.world, whole)
        people = UserSimulator(past, environment, resolved.loop, resolved.seed)
        scorer, world = _Scorer(people, resolved), people.past.world
        shown = (
            true_sample(people.past) if truth is None else read_truth(truth, resolved, world, notes)
        )
        chosen = environment.tested if resolved.users else shown
        scorer.at_random({user: shown[user] for user in chosen if user in shown})
        source = (
            "true utilities"
            if truth is None
            else "a table"
            if isinstance(truth, pd.DataFrame)
            else str(truth)
        )
        notes += ["Liking does not come from reading, so no mind was asked."] * people.reads
    users, held_out = scorer.users, not source
    if not (users and np.ptp(np.concatenate([each.real for each in users]))):
        raise InputError(f"{source or 'No case'} has no likes, or nothing else, to tell apart.")
    figures = {name: scoring.discrimination(users, name, held_out) for name in users[0].scores}
    return Fidelity(
        **figures.pop(MODEL).model_dump(),
        user_model=label(str(resolved.loop.user["use"])),
        mind=describe_mind(resolved) if people.reads and held_out else "",
        dataset=dataset.about.name,
        truth=source,
        users=len(users),
        pairs=sum(len(each.real) for each in users),
        baselines=figures,
        rating_error=scoring.errors(scorer.ratings),
        like_rate=scorer.like_rate(),
        order=scoring.order(users),
        notes=(*notes, *dataset.about.warnings),
    )


class _Scorer:
    """Gathers what the model, the baselines and a few recommenders make of each user's items."""

    def __init__(self, people: UserSimulator, settings: Settings) -> None:
        self._people, self._settings, self._world = people, settings, people.past.world
        self._opinions = opinions_in(people.past)
        self._means = Means(self._opinions) if self._opinions else None
        self._recommenders = {"itemknn": ItemKnn().fit(self._world, ())}
        with suppress(Unavailable):
            self._recommenders["ease"] = Ease(largest=4000).fit(self._world, ())
        self.users: list[Judged] = []
        self.ratings = Opined([], defaultdict(list))
        self._likes = Opined([], defaultdict(list))

    async def held_out(self, environment: ClosedLoop, mind: Mind, notes: list[str]) -> None:
        test, seed = environment.test_round, self._settings.seed
        users = heapq.nsmallest(MOST_USERS, environment.tested, keyed_order(seed, "fidelity"))

        async def try_one(user: Address) -> tuple[list[Address], list[float]] | None:
            shown, target = (
                environment.drawn_case(user, test).candidates,
                environment.target(user, test),
            )
            with suppress(MindFailure):
                appeal = await plain_appeal(self._people, user, shown, mind)
                places = sorted(range(len(shown)), key=lambda at: shown[at] != target)
                return [shown[at] for at in places], [appeal[at] for at in places]
            return None

        try:
            tried = await asyncio.gather(*map(try_one, users))
        finally:
            await mind.aclose()
        if failed := tried.count(None):
            notes.append(f"The mind gave no usable reply for {counted(failed, 'user')}, left out.")
        for user, found in zip(users, tried, strict=True):
            if found:
                items, weights = found[0], np.exp(np.subtract(found[1], max(found[1])))
                chances = weights / weights.sum()
                self._add(user, items, np.eye(len(items))[0], chances)
                held = environment.split.held_out[user][test - 1]
                if held.rating is not None:
                    self._opine(user, [Shown(held.item, held.rating >= LIKED, held.rating)])

    def at_random(self, shown: Mapping[Address, Sequence[Shown]]) -> None:
        for user, rows in shown.items():
            chances = np.array(self._opine(user, rows))
            real = np.array([row.liked for row in rows], float)
            self._add(user, [row.item for row in rows], real, chances)

    def like_rate(self) -> dict[str, float]:
        if not self._likes.real:
            return {}
        log = {"log": float(np.mean(self._opinions.value >= LIKED))} if self._opinions else {}
        return {"real": fmean(self._likes.real), MODEL: fmean(self._likes.predicted[MODEL]), **log}

    def _opine(self, user: Address, rows: Sequence[Shown]) -> list[float]:
        """Notes the model's liking and ratings of some items, and returns the first."""
        people, items = self._people, [row.item for row in rows]
        with stage_errors(USER_SLOT, people.model, f"user {user.id}"):
            chances = people.person(user).liking(items)
            rated = [row for row in rows if row.rating is not None]
            expected = people.rating(user, [row.item for row in rated]) if rated else None
        self._likes.real.extend(float(row.liked) for row in rows)
        self._likes.predicted[MODEL] += chances
        self.ratings.real.extend(row.rating or 0 for row in rated)
        self.ratings.predicted[MODEL] += expected or []
        if self._opinions and self._opinions.rated and self._means:
            means = self._means.predict(*self._opinions.places(user, [row.item for row in rated]))
            self.ratings.predicted[_MEANS] += means.tolist()
            self.ratings.predicted["the mean"] += [self._means.mean] * len(rated)
        return chances

    def _add(self, user: Address, items: list[Address], real: Floats, chances: Floats) -> None:
        world = self._world
        counts = np.array([len(world.interactions(item)) for item in items], float)
        scores = {MODEL: chances, "popularity": counts}
        lots = np.array([keyed_hash(world.seed, "pick", user, item) / 2**64 for item in items])
        ranked = {"random": lots, "popularity": counts}
        if self._opinions and self._means:
            means = self._means.predict(*self._opinions.places(user, items))
            scores[_MEANS] = ranked["best rated"] = means
        for name, artifact in self._recommenders.items():
            ranked[name] = model_in(artifact).score(world, [user], items)[0]
        picks = {name: int(np.lexsort((lots, each))[-1]) for name, each in ranked.items()}
        self.users.append(Judged(real, scores, picks))
