"""Which users a method serves: by history, by the target's popularity, and by profile."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harp.experiments.results.analysis.misses import last_profiles
from harp.experiments.results.stored_run import Run
from harp.graph.text.phrases import split, words
from harp.protocols import Address, Result, UserProfile

Slices = dict[str, list[int]]
"""Positions in a list of results or of users, by the slice's name."""

BANDS = 4
CLUSTERS = 8
PHRASES_CLUSTERED = 400
RAREST = 0.01
"""A phrase that a smaller share of users holds would make a cluster of its own."""


class Correlation(NamedTuple):
    r: float
    p: float
    users: int


def by_history(results: Sequence[Result]) -> Slices:
    return bands([len(result.history) for result in results])


def by_popularity(results: Sequence[Result]) -> Slices:
    """By how many users the target was known to have."""
    return bands([result.target_count for result in results])


def bands(values: Sequence[float]) -> Slices:
    """Quartiles, named by their ranges. Equal values stay together, so there may be fewer."""
    given = np.array(values)
    band = np.searchsorted(np.quantile(given, np.arange(1, BANDS) / BANDS, method="lower"), given)
    found = {}
    for each in np.unique(band):
        low, high = given[band == each].min(), given[band == each].max()
        found[f"{low:.10g}" if low == high else f"{low:.10g}–{high:.10g}"] = np.flatnonzero(
            band == each
        ).tolist()
    return found


def user_profiles(run: Run, results: Sequence[Result]) -> dict[int, UserProfile]:
    """By position among the users of `results`, for those who had one at test time."""
    users = list(dict.fromkeys(Address.user(result.user) for result in results))
    known = last_profiles(run, users)
    profiles = ((at, known.get(user)) for at, user in enumerate(users))
    return {at: profile for at, profile in profiles if isinstance(profile, UserProfile)}


def by_phrases(profiles: Mapping[int, UserProfile], clusters: int = CLUSTERS) -> Slices:
    """Ward clusters of the commonest interests, alike in their words and in who holds them.

    A user goes to the cluster in which it has most interests beyond the average user's.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    counts = Counter(phrase for profile in profiles.values() for phrase in profile.interests)
    common = [p for p, n in counts.most_common(PHRASES_CLUSTERED) if n >= RAREST * len(profiles)]
    row = {phrase: at for at, phrase in enumerate(common)}
    if len(row) < 2:
        return {}
    together = np.zeros((len(row), len(row)))
    for profile in profiles.values():
        held = [row[phrase] for phrase in profile.interests if phrase in row]
        together[np.ix_(held, held)] += 1
    # Less what chance gives, or the commonest phrases would all seem alike.
    together -= np.outer(together.diagonal(), together.diagonal()) / (len(profiles) + 1)
    sizes = np.sqrt(together.diagonal())
    shared = [[bool({*words(a)} & {*words(b)}) and a != b for a in row] for b in row]
    likeness = together / np.outer(sizes, sizes) + 0.5 * np.array(shared)
    tree = linkage(likeness / np.linalg.norm(likeness, axis=1, keepdims=True), "ward")
    cluster = dict(zip(row, fcluster(tree, clusters, "maxclust").tolist(), strict=True))
    usual: Counter[int] = Counter()
    for phrase, each in cluster.items():
        usual[each] += counts[phrase]
    members: dict[int, list[int]] = {}
    for at, profile in profiles.items():
        if votes := Counter(cluster[phrase] for phrase in profile.interests if phrase in row):
            home = max(votes, key=lambda each: votes[each] - usual[each] / len(profiles))
            members.setdefault(home, []).append(at)
    return {
        ", ".join([phrase for phrase in row if cluster[phrase] == each][:3]): members[each]
        for each in sorted(members, key=lambda each: -len(members[each]))
    }


def profile_words(profile: UserProfile) -> int:
    fields = (value if isinstance(value, tuple) else [value or ""] for _, value in profile)
    return sum(len(split(text)) for texts in fields for text in texts)


def length_and_gain(
    profiles: Mapping[int, UserProfile], before: Sequence[float], after: Sequence[float]
) -> Correlation | None:
    """Pearson's r between a profile's words and its user's gain in Hit@1, where both vary."""
    from scipy.stats import pearsonr

    lengths = [profile_words(profile) for profile in profiles.values()]
    gains = [after[at] - before[at] for at in profiles]
    if len(set(lengths)) < 2 or len(set(gains)) < 2:
        return None
    found = pearsonr(lengths, gains)
    return Correlation(float(found.statistic), float(found.pvalue), len(lengths))
