"""A check behind every guess about a log: do its test items look like the rest of it?"""

import math
from collections.abc import Iterator

import numpy as np

from harp.experiments.config.wording import counted
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.split import Layout, Mask, Split
from harp.experiments.datasets.values import Numbers, encoded, id_ranks

FEWEST_USERS = 20
STANDARD_ERRORS = 3.3
"""One sound log in two thousand is this far off by chance."""


def warnings_about(dataset: Dataset, split: Split) -> Iterator[str]:
    layout, table, about = split.layout(), dataset.interactions, dataset.about
    if not layout.target.any():
        return
    layout = layout._replace(target=_last_targets(layout))
    if not about.repeats and (share := _beyond_chance(_by_popularity(layout), 0.02)) < 0.5:
        cause = _likely_cause(dataset)
        if (counts := np.bincount(layout.item)).var() < counts.mean():
            cause = (
                "The likely cause is that all items have about as many users, as in some samples, "
                "so that holding one out leaves its item behind."
            )
        yield (
            "Popularity does worse than chance: a test item is better known than only "
            f"{share:.0%} of the items that its user lacks. {cause}"
        )
    if about.format == "synthetic" or (about.unordered and "split" not in table):
        return
    codes, ids = encoded(table["item"])
    for what, values, margin in (
        ("id", id_ranks(ids).astype(float)[codes], 0.4),
        ("rating", table["rating"].to_numpy(float), 0.2),
    ):
        share = _beyond_chance(_in_own_history(layout, values[layout.row]), margin)
        if share != 0.5:
            way = "higher" if share > 0.5 else "lower"
            yield (
                f"Test items are unlike the history: one has a {way} {what} than "
                f"{max(share, 1 - share):.0%} of its user's other items. {_likely_cause(dataset)}"
            )


def notes_about(dataset: Dataset, split: Split) -> Iterator[str]:
    """What became of the rows that share a test item's order or moment."""
    if dataset.about.unordered:
        return
    layout = split.layout()
    times = dataset.interactions["time"].to_numpy()[layout.row]
    last_known = np.full(layout.user.max(initial=0) + 1, np.iinfo(np.int64).min)
    np.maximum.at(last_known, layout.user[layout.known], times[layout.known])
    targets = layout.target
    if shared := int((times[targets] == last_known[layout.user[targets]]).sum()):
        yield (
            f"In {shared:,} of {counted(int(targets.sum()), 'case')} "
            f"({shared / targets.sum():.0%}), the history has an item of the test item's own order "
            f"or moment. {_why_shared(dataset)}"
        ).strip()
    elif "split" not in dataset.interactions and (aside := (~layout.known & ~targets).sum()):
        yield (
            f"Held out with the test items, for sharing their order or moment: "
            f"{counted(int(aside), 'row')}. To count them as history: --set data.hold_out=item."
        )


def _why_shared(dataset: Dataset) -> str:
    if "split" in dataset.interactions:
        return "The data's own split puts it there."
    if dataset.about.format == "tables":
        return ""
    return "That is the published protocol. To hold such items out: --set data.hold_out=basket."


def _likely_cause(dataset: Dataset) -> str:
    about = dataset.about
    if about.test_from is not None:
        return "The likely cause is that the items changed at data.test_from."
    if "split" in dataset.interactions:
        return "The likely cause is the way in which the data's own split chose them."
    if about.unordered:
        return "The likely cause is that few users share an item."
    if column := about.columns.get("time") or about.columns.get("sequence"):
        return (
            f"Either new items keep replacing old ones, or {column!r} is not when an item was "
            "chosen. To draw the test items by the seed: --set data.columns.time=none "
            "--set data.row_order=none."
        )
    return (
        "The likely cause is that the order of the rows is no order in time. To draw the test "
        "items by the seed: --set data.row_order=none."
    )


def _last_targets(layout: Layout) -> Mask:
    """One for each user, who is the unit of any test."""
    ends_a_user = np.append(layout.user[1:] != layout.user[:-1], True)
    return np.asarray(layout.target & ends_a_user)


def _by_popularity(layout: Layout) -> Numbers:
    """For each target, the share of the items that its user lacks which fewer users have."""
    # As an agent sees them: an item that nobody is known to have counts as having one user.
    counts = np.bincount(layout.item[layout.known], minlength=layout.item.max() + 1).clip(1)
    in_order, theirs = np.sort(counts), counts[layout.item[layout.target]]
    below = (np.searchsorted(in_order, theirs) + np.searchsorted(in_order, theirs, "right")) / 2
    own_below, own = _below_target(layout, counts[layout.item].astype(float), slice(None))
    lacking = len(counts) - own
    shares: Numbers = (below - own_below)[lacking > 0] / lacking[lacking > 0]
    return shares


def _in_own_history(layout: Layout, values: Numbers) -> Numbers:
    """For each target, the share of its user's history that has a lower value."""
    below, compared = _below_target(layout, values, layout.known)
    shares: Numbers = below[compared > 0] / compared[compared > 0]
    return shares


def _below_target(layout: Layout, values: Numbers, among: Mask | slice) -> tuple[Numbers, Numbers]:
    """For each target, how many of its user's rows are lower (a tie is half), and of how many."""
    tested = layout.user[layout.target]
    of_target = np.full(layout.user.max() + 1, np.nan)
    of_target[tested] = values[layout.target]
    users = layout.user[among]
    lower = (np.sign(of_target[users] - values[among]) + 1) / 2
    comparable = ~np.isnan(lower)
    below = np.bincount(users[comparable], lower[comparable], len(of_target))
    compared = np.bincount(users[comparable], minlength=len(of_target))
    return below[tested].astype(float), compared[tested].astype(float)


def _beyond_chance(shares: Numbers, margin: float) -> float:
    """Their mean, if it is significantly and by a margin off one half, and otherwise one half."""
    if len(shares) < FEWEST_USERS:
        return 0.5
    mean, error = float(shares.mean()), float(shares.std(ddof=1)) / math.sqrt(len(shares))
    return mean if abs(mean - 0.5) > max(margin, STANDARD_ERRORS * error) else 0.5
