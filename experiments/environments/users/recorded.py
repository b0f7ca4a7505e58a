"""People who like what a table says that they liked, with no model of taste."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import pandas as pd

from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.users.past import RealPast
from harp.protocols import Address, Decision, InputError, Past, UserModel, Visit
from harp.protocols.simulated import LIKED

DENSE = 0.9
"""The share of the catalogue that a user must have judged."""
DECISIVE = 10.0
"""In log-odds: so far from taking nothing that luck hardly ever outweighs it."""


class Judgement(NamedTuple):
    liked: bool
    rating: float | None


Judgements = dict[Address, dict[Address, Judgement]]
"""By user and item."""
_UNJUDGED = Judgement(False, None)


class RecordedUser(UserModel):
    """Takes what the table `data.files.truth` says that it liked, and rates as that says."""

    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        return [DECISIVE if each.liked else -DECISIVE for each in _of(past, user, items)]

    def skipping(self, past: Past, user: Address, pickiness: float) -> float:
        return 0.0

    def liking(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        return [float(each.liked) for each in _of(past, user, items)]

    def decide(self, visit: Visit, drawn: Decision) -> Decision:
        if drawn.take is None:
            return drawn
        return drawn._replace(rating=_of(visit.past, visit.user, [drawn.take])[0].rating)


def judgements_in(rows: pd.DataFrame) -> Judgements:
    """Of a table in the shape of `Dataset.judged`."""
    found: Judgements = {}
    columns = (rows[name].tolist() for name in ("user", "item", "liked", "rating"))
    for user, item, liked, rating in zip(*columns, strict=True):
        judgement = Judgement(liked, None if pd.isna(rating) else rating)
        found.setdefault(Address.user(user), {})[Address.item(item)] = judgement
    return found


def unrecorded(dataset: Dataset, users: Iterable[Address]) -> list[Address]:
    """Those of whom too little is known. If that is everyone, it is an error."""
    if dataset.judged is None:
        raise InputError(
            "loop.user=recorded needs a table of what people liked. "
            "Run with --set data.files.truth=FILE."
        )
    log, users = dataset.interactions, list(users)
    of_the_log = dataset.judged[dataset.judged["item"].isin(log["item"])]
    known = pd.concat([log["user"], of_the_log["user"]]).value_counts() / log["item"].nunique()
    lacking = [user for user in users if known[user.id] < DENSE]
    if len(lacking) == len(users):
        raise InputError(
            f"loop.user=recorded needs users who judged {DENSE:.0%} of the items, and in "
            f"{dataset.about.files['truth']} and the log none judged over {known.max():.0%}. "
            "To use a sparse table, run: harp fidelity DATA --truth FILE --verdicts"
        )
    return lacking


def _of(past: Past, user: Address, items: Sequence[Address]) -> list[Judgement]:
    own = past.derived(_all_judgements).get(user, {})
    return [own.get(item, _UNJUDGED) for item in items]


def _all_judgements(past: Past) -> Judgements:
    """With those of the log, whose held-out items can be offered too."""
    dataset = cast(RealPast, past).dataset
    if dataset.judged is None:
        raise InputError("loop.user=recorded needs a table, as data.files.truth.")
    log = dataset.interactions[dataset.interactions["user"].isin(dataset.judged["user"])]
    return judgements_in(pd.concat([dataset.judged, log.assign(liked=~(log["rating"] < LIKED))]))
