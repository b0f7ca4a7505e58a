"""Puts a panel of recommenders through the loop, where the truth about their slates is known."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any

import numpy as np

from harp.experiments.config.own_code.held import name_in_words
from harp.experiments.config.recommender import is_preset
from harp.experiments.config.resolve import change, with_method
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.trials import WOULD_TAKE, Recalling, Trial, held_out_likes
from harp.experiments.environments.users.recorded import judgements_in
from harp.experiments.gateway.minds import MindMaker, check_mind
from harp.experiments.results.analysis.verdict_check import Tried, Verdicts, verdicts_on
from harp.experiments.runner.aside import play_aside, set_aside
from harp.experiments.runner.own_recommender.stages import MOSTLY_UNSCORED
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.runner.temporary import scratch_store
from harp.experiments.studies.panel import panel_for
from harp.protocols import Address, Environment, Event, InputError
from harp.store import Store

CHOICES_A_PLACE = 6
"""A slate is at most this many times smaller than a user's judged items, so that slates differ."""
ENOUGH_VISITS, MOST_ROUNDS = 1400, 5
RECALL_DEPTH = 10

_OF_A_TABLE = (
    "This checks one slate, of the items that the table has, and neither levels nor what builds up "
    "over rounds. It holds only if people did not choose which of those items to judge."
)
_OF_A_LOG = (
    "A log records only what was offered, so an item that nobody was shown counts as unwanted. "
    "This truth favours recommenders like the one that was running, and cannot show what a "
    "recommendation adds. Randomly shown items, given as --truth, do not favour any."
)


def check_verdicts(
    dataset: Dataset,
    settings: Settings,
    own: Sequence[Any],
    maker: MindMaker,
    watch: Watcher | None,
) -> Verdicts:
    """`own` are presets or recommenders, which join the panel."""
    panel = {name: change(settings, each) for name, each in panel_for(dataset).items()}
    methods: dict[str, Settings] = {}  # the user's come first, so that a fault shows at once
    for each in own:
        name = str(each) if isinstance(each, str) else name_in_words(each)
        while name in methods | panel and not is_preset(each):
            name += "'"
        methods[name] = _able_to_rank(with_method(settings, each))
        check_mind(methods[name])
    methods |= panel
    with scratch_store() as store:
        trials = _Trials(dataset, settings, store, maker, watch)
        tried = {name: trials.of(name, each) for name, each in methods.items()}
    if dataset.judged is None:
        truth = f"what people took from {settings.data.test_from} on"
        return verdicts_on(tried, truth, trials.slate, _OF_A_LOG)
    return verdicts_on(tried, dataset.about.files["truth"], trials.slate, _OF_A_TABLE)


class _Trials:
    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        store: Store,
        maker: MindMaker,
        watch: Watcher | None,
    ) -> None:
        self._dataset, self._store, self._maker, self._watch = dataset, store, maker, watch
        self.slate, log = settings.loop.slate, dataset.interactions
        if dataset.judged is None:
            rows = log[log["split"] == "test"].assign(liked=True)
        else:
            rows = dataset.judged
            usual = median(rows["user"].value_counts().tolist())
            self.slate = min(self.slate, max(round(usual / CHOICES_A_PLACE), 1))
        self._truth = judgements_in(rows)
        # Few people are asked several times, so that their luck evens out.
        self._rounds = min(-(-ENOUGH_VISITS // len(self._truth)), MOST_ROUNDS)

    def of(self, name: str, method: Settings) -> Tried:
        afresh = {"loop.rounds": self._rounds, "loop.remembers": False, "loop.patience": 0}
        events, _ = self._play(name, method, Trial(slate=self.slate), afresh)
        users = sorted({event.agent for event in events if event.kind == "visited"})
        if not users:
            raise InputError(
                "Nobody in the truth has enough items, there and in the log, to be offered a slate."
            )
        liked = dict.fromkeys(users, 0)
        for event in events:
            if event.kind == "shown" and event.item in (own := self._truth.get(event.agent, {})):
                liked[event.agent] += own[event.item].liked
        real = np.array(list(liked.values())) / (self._rounds * self.slate)
        pleased = sum(e.values["satisfaction"] for e in events if e.kind == WOULD_TAKE)
        return Tried(real, pleased / (self._rounds * len(users)), self._recall(name, method))

    def _recall(self, name: str, method: Settings) -> float:
        """Under a date the test items are the truth, so the last one before it is held out."""
        split = {"split": "dev"} if self._dataset.judged is None else {}
        events, likes = self._play(name, method, Recalling(slate=RECALL_DEPTH), split)
        shown: defaultdict[Address, set[Address | None]] = defaultdict(set)
        for event in events:
            if event.kind in ("visited", "shown"):
                shown[event.agent].add(event.item)
        return fmean([len(likes[u] & items) / len(likes[u]) for u, items in shown.items()] or [0])

    def _play(
        self, name: str, method: Settings, rules: Environment, changes: Mapping[str, Any]
    ) -> tuple[list[Event], dict[Address, set[Address]]]:
        """Its events, and each user's held-out likes."""
        population = populate(self._dataset, set_aside(method, rules, changes))
        log = play_aside(population, self._store, self._maker, self._watch)
        events = list(log.events())
        unscored = sum(counts.get(MOSTLY_UNSCORED, 0) for _, counts in log.tallies())
        visits = sum(event.kind == "visited" for event in events)
        if self._dataset.judged is not None and isinstance(rules, Trial) and unscored > visits / 2:
            raise InputError(
                f"For {unscored:,.0f} of {visits:,} slates, {name} had no score for most of the "
                "user's items in the truth. It must score, or list, all that it is asked for."
            )
        if failed := [event.values["cause"] for event in events if event.kind == "failed"]:
            raise InputError(f"{len(failed):,} slates of {name} failed, first by {failed[0]}")
        return events, held_out_likes(population.data)


def _able_to_rank(method: Settings) -> Settings:
    """A function that only lists items ranks the truth's in the order of its list."""
    function = method.transmit["retrieve"].get("function")
    if function and method.understand["rank"]["use"] == "off":
        return change(method, {"understand.rank": {"use": "scores", "scores": function}})
    return method
