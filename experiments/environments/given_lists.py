"""Which of the data's own candidate lists each test item is ranked in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.protocols import Address


class Question(NamedTuple):
    """One ranking that a user is asked for at test time."""

    targets: tuple[int, ...]
    """By their places among the user's test items."""
    items: tuple[Address, ...] = ()
    """The candidates, where the data gives them."""


def suited(settings: Settings, dataset: Dataset) -> Settings:
    """A table of candidates is used, unless the setting `negatives` was given."""
    unsaid = "negatives" not in settings.model_fields_set
    is_a_test = settings.split == "test" and not settings.loop.rounds
    if unsaid and is_a_test and "candidates" in dataset.about.files:
        return settings.model_copy(update={"negatives": "shipped"})
    return settings


def questions_in_lists(
    dataset: Dataset, tests: Mapping[Address, Sequence[Address]], since: Mapping[str, int]
) -> dict[Address, list[Question]]:
    """A test item goes to the first list that marks it as chosen, or else that holds it.

    With repeats, only lists count that are no older than the user's first test item, in `since`.
    """
    wanted = pd.DataFrame(
        [(user.id, item.id, at) for user, each in tests.items() for at, item in enumerate(each)],
        columns=["user", "item", "at"],
    )
    lists = _of_users(dataset) if dataset.candidates is None else dataset.candidates
    if "time" in lists:
        lists = lists[lists["user"].isin(since)]
        lists = lists[lists["time"] >= lists["user"].map(since)]
    marked = lists["list"].isin(lists["list"][lists["chosen"]])
    served = lists[lists["chosen"] | ~marked].merge(wanted, on=["user", "item"])
    served = served.sort_values("chosen", ascending=False, kind="stable")
    served = served.drop_duplicates(["user", "item"]).sort_values("at", kind="stable")
    used = lists[lists["list"].isin(served["list"])]
    # Something else that the user chose there is no negative.
    pairs = pd.MultiIndex.from_frame(used[["list", "item"]])
    used = used[~used["chosen"] | pairs.isin(pd.MultiIndex.from_frame(served[["list", "item"]]))]
    members: dict[int, dict[Address, None]] = {}
    for number, item in zip(used["list"].tolist(), used["item"].tolist(), strict=True):
        members.setdefault(number, {})[Address.item(item)] = None
    targets: dict[tuple[str, int], list[int]] = {}
    for user, number, at in served[["user", "list", "at"]].itertuples(index=False):
        targets.setdefault((user, number), []).append(at)
    found: dict[Address, list[Question]] = {}
    for (user, number), places in targets.items():
        if len(members[number]) > len(places):
            question = Question(tuple(places), tuple(members[number]))
            found.setdefault(Address.user(user), []).append(question)
    return found


def _of_users(dataset: Dataset) -> pd.DataFrame:
    rows = [
        (name, number, item, False)
        for number, (name, user) in enumerate(dataset.users.items())
        for item in user.candidates
    ]
    return pd.DataFrame(rows, columns=["user", "list", "item", "chosen"]).astype({"chosen": bool})
