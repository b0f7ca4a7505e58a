"""How well a user model predicts what it has not seen, beside simple baselines."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from harp.experiments.results.analysis.trade import TradeCheck
from harp.experiments.results.analysis.verdict_check import Verdicts
from harp.graph.edges import Floats
from harp.protocols import Frozen

RATIOS = (1, 3, 9)
MODEL = "model"


class Judged(NamedTuple):
    """One user's items: what it really did with each, and what was predicted."""

    real: Floats
    """1 for a like, or for the held-out item, which then comes first."""
    scores: Mapping[str, Floats]
    """Each baseline's, and the model's chance of liking each; or in a test case, of taking it."""
    picks: Mapping[str, int]
    """Each recommender's."""


class Opined(NamedTuple):
    """Real opinions, and their predictions by the model and by each baseline."""

    real: list[float]
    predicted: dict[str, list[float]]


class Discrimination(Frozen):
    auc: float
    user_auc: float
    ratios: dict[str, float]
    """How often the held-out item is put first, among 1, 3 and 9 others."""


class Order(Frozen):
    real: dict[str, float]
    """By recommender, the share of its picks that real users liked or chose."""
    simulated: dict[str, float]
    tau: float | None
    """Kendall's, between those; `None` where all tie."""
    tau_of_popularity: float | None
    """The same, for users who go by popularity alone."""


class Interval(Frozen):
    value: float
    low: float
    high: float
    """With `low`, the ends of its 95% interval."""


class LearntResponse(Frozen):
    """What an item loses in log-odds when its price rises, by two forms of the model."""

    per_unit: Interval
    """For each unit of money."""
    relative: Interval
    """For a rise as large as its usual price."""
    used: Literal["per_unit", "relative"]
    """The one that fits better."""


class Fidelity(Discrimination):
    user_model: str
    mind: str
    dataset: str
    truth: str
    """The table of randomly shown items, or `true utilities`; empty for held-out items."""
    users: int
    pairs: int
    baselines: dict[str, Discrimination]
    rating_error: dict[str, float]
    """The root mean square, in stars: of the `model`, and of each baseline."""
    like_rate: dict[str, float]
    """The `real` one, the `model`'s, and that of the `log`."""
    order: Order
    notes: tuple[str, ...]
    choice_log_loss: float | None = None
    """Over the last impression of each user who has three or more, if the log has impressions."""
    choice_log_loss_of_chance: float | None = None
    choices: int = 0
    """How many impressions that is."""
    price_response: LearntResponse | None = None
    """`None` unless the log's impressions tell it."""
    shop: TradeCheck | None = None
    """With `environment=shop` and `data.test_from`, the time from that date on."""
    verdicts: Verdicts | None = None
    """The check of the loop's verdicts, if it was asked for."""


def auc(real: Floats, scores: Floats) -> float:
    """The chance that a positive outscores a negative. A tie counts half."""
    negatives = np.sort(scores[real == 0])
    below, level = (
        np.searchsorted(negatives, scores[real == 1], side) for side in ("left", "right")
    )
    return float((below + level).mean() / 2 / len(negatives))


def discrimination(users: Sequence[Judged], name: str, held_out: bool) -> Discrimination:
    real = np.concatenate([each.real for each in users])
    mixed = [auc(each.real, each.scores[name]) for each in users if np.ptp(each.real)]
    sizes = [size for size in RATIOS if held_out and all(len(u.real) > size for u in users)]
    return Discrimination(
        auc=auc(real, np.concatenate([each.scores[name] for each in users])),
        user_auc=fmean(mixed or [0.5]),
        ratios={f"1:{n}": fmean(_first(u.scores[name][: n + 1]) for u in users) for n in sizes},
    )


def order(users: Sequence[Judged]) -> Order:
    from scipy.stats import kendalltau

    def means(values: Sequence[Floats]) -> dict[str, float]:
        pairs = list(zip(users, values, strict=True))
        return {name: fmean(v[u.picks[name]] for u, v in pairs) for name in users[0].picks}

    def tau(other: Mapping[str, float]) -> float | None:
        if len(set(real.values())) < 2 or len(set(other.values())) < 2:
            return None
        return float(kendalltau(list(real.values()), list(other.values())).statistic)

    real, simulated = means([u.real for u in users]), means([u.scores[MODEL] for u in users])
    popular = means([np.log1p(u.scores["popularity"]) for u in users])
    return Order(real=real, simulated=simulated, tau=tau(simulated), tau_of_popularity=tau(popular))


def errors(ratings: Opined) -> dict[str, float]:
    return {
        name: float(np.sqrt(np.mean(np.square(np.subtract(each, ratings.real)))))
        for name, each in ratings.predicted.items()
        if each
    }


def _first(scores: Floats) -> float:
    """Ties share the credit."""
    return float(scores[0] == scores.max()) / int(np.count_nonzero(scores == scores.max()))
