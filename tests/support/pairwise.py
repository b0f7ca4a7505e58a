"""Neighbours and the gate as the method states them: pair by pair, with no index and no cache."""

from harp.graph.text.phrases import fold, split
from harp.protocols import keyed_hash

LEVELS = ["inconsistent", "average", "high"]


def echoes(first, second):
    short, long = sorted(([fold(w) for w in split(phrase)] for phrase in (first, second)), key=len)
    return bool(short) and any(long[at : at + len(short)] == short for at in range(len(long)))


def echoed(mine, theirs):
    return sum(any(echoes(phrase, other) for other in theirs) for phrase in mine)


def homophily(me, other, is_item):
    if other is None:
        return 0.5
    if not is_item:
        mine, theirs = me.interests, other.interests
        both = echoed(mine, theirs) + echoed(theirs, mine)
        return both / (len(mine) + len(theirs)) if mine and theirs else 0.5

    def coverage(mine, theirs):
        return echoed(mine, theirs) / len(mine) if mine and theirs else 0.5

    setting, quality = me.context + me.city_preference, 0.5
    if me.quality_bar and other.quality_signal:
        below = LEVELS.index(me.quality_bar) - LEVELS.index(other.quality_signal)
        quality = [1, 0.5, 0][max(below, 0)]
    context = min(1, echoed(setting, other.context)) if setting and other.context else 0.5
    if me.city_preference and other.city:
        context = min(1, echoed(me.city_preference, [other.city]))
    audience = coverage(me.behavior_pattern, other.audience)
    return 0.7 * coverage(me.interests, other.serves) + 0.1 * (quality + context + audience)


def gated(world, user, users_per_item=200):
    """Each neighbour's score after the gate."""
    history, seed, shared = list(world.graph[user]), world.seed, {}
    recent = history[-100:]
    for item in recent:
        shown = sorted(world.graph[item], key=lambda other: keyed_hash(seed, "shown", item, other))
        for other in shown[:users_per_item]:
            if other != user:
                shared[other] = shared.get(other, 0) + 1
    ranked = sorted(
        shared, key=lambda other: (-shared[other], keyed_hash(seed, "tie", user, other))
    )
    bases = {item: (at + 1) / len(recent) for at, item in enumerate(recent)}
    bases |= {u: shared[u] / len(history) * (1.8 if shared[u] > 3 else 1) for u in ranked[:50]}
    if (me := world.profile(user)) is None:
        return bases
    scores = {}
    for other, base in bases.items():
        floor = 0.4 if other.is_item else 0.3
        match = homophily(me, world.profile(other), other.is_item)
        scores[other] = base * (floor + (1 - floor) * match)
    return scores
