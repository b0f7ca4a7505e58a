"""What users thought of items that were shown to them at random."""

import heapq
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from harp.experiments.config.data import DataSettings
from harp.experiments.config.settings import Settings
from harp.experiments.config.wording import counted
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.datasets.split import interactions_in
from harp.experiments.datasets.synthetic import expected_rating
from harp.experiments.environments.fidelity import MOST_USERS
from harp.experiments.environments.users.simulator import rated
from harp.experiments.environments.users.truth import truth_in
from harp.protocols import Address, InputError, Past, World, keyed_random
from harp.protocols.keyed import keyed_order
from harp.protocols.simulated import LIKED

DEALT = 16
_HOW_IT_IS_READ = {"separator", "encoding", "rating_scale", "rating_floor", "unrated", "positive"}
_PARTS = {"user", "item", "rating", "label", "event"}


class Shown(NamedTuple):
    item: Address
    liked: bool
    rating: float | None


def read_truth(
    source: str | Path | pd.DataFrame, settings: Settings, log: World, notes: list[str]
) -> dict[Address, list[Shown]]:
    """It is read as the log is. Pairs that the log has, and users that it lacks, are left out."""
    reading = settings.data.model_dump(include=_HOW_IT_IS_READ)
    columns = settings.data.columns.model_dump(include=_PARTS)
    table = load_dataset(source, DataSettings.model_validate({**reading, "columns": columns}))
    name, has_ratings = table.about.name, table.interactions["rating"].notna().any()
    if not has_ratings and table.exposures is None:
        raise InputError(
            f"{name} does not say what was liked. It needs ratings that vary, or a label of 1 or 0."
        )
    rows = [
        (each.user, Shown(each.item, each.rating is None or each.rating >= LIKED, each.rating))
        for each in interactions_in(table.interactions)
        if each.rating is not None or not has_ratings
    ]
    if table.exposures is not None:
        passed = table.exposures[["user", "item"]].drop_duplicates().to_numpy().tolist()
        rows += [
            (Address.user(user), Shown(Address.item(item), False, None)) for user, item in passed
        ]
    found: dict[Address, list[Shown]] = {}
    strangers = seen = 0
    for user, shown in rows:
        if not (own := log.interactions(user)):
            strangers += 1
        elif shown.item in own:
            seen += 1
        else:
            found.setdefault(user, []).append(shown)
    if not found:
        raise InputError(
            f"{name} has nothing to score: {seen:,} pairs are in the log, and {strangers:,} are "
            "of users who are not. Give randomly shown items, under the log's own ids."
        )
    notes += [f"Left out: {counted(seen, 'pair')} that the log has too."] * bool(seen)
    notes += [f"Left out: {counted(strangers, 'pair')} whose user is unknown."] * bool(strangers)
    if new := sum(not log.interactions(each.item) for own in found.values() for each in own):
        notes.append(f"Scored all the same: {counted(new, 'pair')} whose item is not in the log.")
    notes += table.about.warnings
    return found


def true_sample(past: Past) -> dict[Address, list[Shown]]:
    """Such a table, for a made-up population."""
    truth, world, found = past.derived(truth_in), past.world, dict[Address, list[Shown]]()
    assert truth is not None
    items = world.agents("item")
    for user in heapq.nsmallest(MOST_USERS, world.agents("user"), keyed_order(world.seed, "dealt")):
        draw, own = keyed_random(world.seed, "dealt", user), world.interactions(user)
        dealt = [i for i in draw.sample(items, min(DEALT, len(items))) if i not in own]
        for item, mean in zip(
            dealt, expected_rating(truth.utilities(user, truth.rows(dealt))), strict=True
        ):
            stars = rated(mean, draw.uniform(1e-9, 1 - 1e-9))
            found.setdefault(user, []).append(Shown(item, stars >= LIKED, stars))
    return found
