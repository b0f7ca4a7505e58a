"""Scoring a user model from Python."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import numpy as np
import pandas as pd

from harp.agents.blocking import wait_for
from harp.agents.environments.shop import Shop
from harp.agents.guards import stage_errors
from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.recommenders.classics import Ease, ItemKnn
from harp.agents.recommenders.model import model_in
from harp.experiments.api.run import Data
from harp.experiments.api.settings import resolve
from harp.experiments.config.metrics import label
from harp.experiments.config.resolve import change
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints, make_environment
from harp.experiments.config.wording import counted
from harp.experiments.datasets.dataset import REPEATED, Dataset
from harp.experiments.datasets.judged import matched_to_the_log
from harp.experiments.datasets.loading import load_dataset, with_truth
from harp.experiments.datasets.split import interactions_in, ordered
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.fidelity import MOST_USERS, plain_appeal
from harp.experiments.environments.users.liking import Means, opinions_in
from harp.experiments.environments.users.past import RealPast
from harp.experiments.environments.users.recorded import Judgement, Judgements, judgements_in
from harp.experiments.environments.users.simulator import UserSimulator
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import check_mind, make_mind
from harp.experiments.results.analysis import fidelity as scoring
from harp.experiments.results.analysis.credentials import user_model_key
from harp.experiments.results.analysis.fidelity import MODEL, Fidelity, Judged, Opined
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.results.summary import describe_mind
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.choice_check import check_choices
from harp.experiments.studies.trade_check import check_trade
from harp.experiments.studies.true_sample import true_sample
from harp.experiments.studies.verdict_check import check_verdicts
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
    verdicts: bool = False,
    recommenders: Sequence[Any] = (),
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Fidelity:
    """Scores the model `loop.user` on what it has not seen.

    With `truth`, a table of randomly shown and rated items, it learns from the whole log, and its
    liking is scored. Otherwise its taking is, on each user's held-out item.

    With `verdicts`, a panel of recommenders goes through the loop, and their order there is
    compared with their real order. `recommenders`, which may be presets, join the panel. The
    result is kept in the store, and shown with verdicts on the same data and user model.
    """
    given = {**(settings or {}), **more}
    named = [given.pop(key) for key in ("preset", "recommender") if key in given]
    plain = {"loop.rounds": 1, "loop.interventions": [], "preset": "random"}
    as_given = resolve({**given, **plain}, config)
    rules, resolved = make_environment(as_given), change(as_given, {"environment": "slates"})
    check_mind(resolved)
    if recommenders and not verdicts:
        raise InputError("Recommenders are tried only in the check of verdicts. Add --verdicts.")
    if verdicts and isinstance(resolved.loop.acceptance_of, dict):
        raise InputError("Name the recommender that has that acceptance, as loop.acceptance_of.")
    dataset = load_dataset(data, resolved.data, resolved.seed)
    notes = []
    if _needs_repeats(dataset, resolved) and not isinstance(data, Dataset):
        resolved = change(resolved, {"data.repeats": True})
        dataset = load_dataset(data, resolved.data, resolved.seed)
        notes.append("People choose again and again among a few items, so data.repeats is on.")
    if truth is not None:
        dataset = matched_to_the_log(with_truth(dataset, truth, resolved.data))
    is_dated = dataset.about.test_from is not None
    if verdicts and dataset.judged is None and dataset.truth is None and not is_dated:
        raise InputError(
            "The check of verdicts needs a truth. Give a table of randomly shown items as --truth "
            "FILE, or a date as --set data.test_from=DATE."
        )
    with ExitStack() as stack:
        ledger = None
        if resolved.uses_chat or resolved.mind:
            calls = stack.enter_context(Store(store, create=True)).calls
            ledger = stack.enter_context(closing(Ledger(calls, None, resolved)))

        def maker(each: Settings, *_: object) -> Mind:
            """All the loops share one ledger, and so one budget."""
            return make_mind(each, ledger) if ledger else EmbeddedMind()

        found, dataset = _scored(dataset, resolved, maker)
        more_found = check_choices(dataset, resolved)
        if isinstance(rules, Shop) and is_dated:
            more_found["shop"] = check_trade(dataset, resolved, rules, watch)
        elif isinstance(rules, Shop):
            notes.append("To set the shop's trade beside the real one: --set data.test_from=DATE.")
        found = found.model_copy(update={**more_found, "notes": (*notes, *found.notes)})
        if not verdicts:
            return found
        check = check_verdicts(dataset, resolved, [*named, *recommenders], maker, watch)
    if check.passed is not None:
        with Store(store, create=True) as opened:
            key = user_model_key(resolved, fingerprints(resolved))
            opened.checks.keep(dataset.log_content, key, check.model_dump(mode="json"))
    return found.model_copy(update={"verdicts": check})


def _needs_repeats(dataset: Dataset, settings: Settings) -> bool:
    """Whether it has too few items for a test case without them."""
    is_tiny = dataset.interactions["item"].nunique() < settings.candidates + 2
    return is_tiny and REPEATED in dataset.about.skipped


def _scored(
    dataset: Dataset, resolved: Settings, maker: Callable[[Settings], Mind]
) -> tuple[Fidelity, Dataset]:
    """With the dataset, to which a made-up population adds its truth."""
    population = populate(dataset, resolved)
    assert isinstance(population, LoopPopulation)
    environment, people = cast(ClosedLoop, population.data), population.people
    notes = [each for each in dataset.about.notes if each.startswith("Left out: ")]
    if dataset.judged is None and dataset.truth is None:
        scorer, source = _Scorer(people, resolved), ""
        mind = maker(resolved) if people.reads else EmbeddedMind()
        wait_for(scorer.held_out(environment, mind, notes))
    else:
        whole = interactions_in(ordered(dataset.interactions, resolved.seed))
        past = RealPast(environment, population.world, whole)
        people = UserSimulator(past, environment, resolved.loop, resolved.seed)
        if (judged := dataset.judged) is None:
            judged = true_sample(past)
            about = dataset.about.model_copy(update={"files": {"truth": "true utilities"}})
            dataset = replace(dataset, about=about, judged=judged)
        scorer, shown = _Scorer(people, resolved), judgements_in(judged)
        chosen = environment.tested if resolved.users else shown
        scorer.at_random({user: shown[user] for user in chosen if user in shown})
        source = dataset.about.files["truth"]
        if new := int((~judged["item"].isin(dataset.interactions["item"])).sum()):
            notes.append(
                f"Scored all the same: {counted(new, 'pair')} whose item is not in the log."
            )
        notes += ["Liking does not come from reading, so no mind was asked."] * people.reads
    users, held_out = scorer.users, not source
    if not (users and np.ptp(np.concatenate([each.real for each in users]))):
        raise InputError(f"{source or 'No case'} has no likes, or nothing else, to tell apart.")
    figures = {name: scoring.discrimination(users, name, held_out) for name in users[0].scores}
    found = Fidelity(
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
    return found, dataset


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
                    self._opine(user, {held.item: Judgement(held.rating >= LIKED, held.rating)})

    def at_random(self, shown: Judgements) -> None:
        for user, rows in shown.items():
            chances = np.array(self._opine(user, rows))
            real = np.array([row.liked for row in rows.values()], float)
            self._add(user, list(rows), real, chances)

    def like_rate(self) -> dict[str, float]:
        if not self._likes.real:
            return {}
        log = {"log": float(np.mean(self._opinions.value >= LIKED))} if self._opinions else {}
        return {"real": fmean(self._likes.real), MODEL: fmean(self._likes.predicted[MODEL]), **log}

    def _opine(self, user: Address, rows: Mapping[Address, Judgement]) -> list[float]:
        """Notes the model's liking and ratings of some items, and returns the first."""
        people = self._people
        rated = {item: row.rating for item, row in rows.items() if row.rating is not None}
        with stage_errors(USER_SLOT, people.model, f"user {user.id}"):
            chances = people.person(user).liking(list(rows))
            expected = people.rating(user, list(rated)) if rated else None
        self._likes.real.extend(float(row.liked) for row in rows.values())
        self._likes.predicted[MODEL] += chances
        self.ratings.real.extend(rated.values())
        self.ratings.predicted[MODEL] += expected or []
        if self._opinions and self._opinions.rated and self._means:
            means = self._means.predict(*self._opinions.places(user, list(rated)))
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
