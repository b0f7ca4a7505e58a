"""How well two profiles match, channel by channel."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import Self

from pydantic import model_validator

from harp.graph.memo import Memo
from harp.graph.text.phrases import Echoes, echoed
from harp.protocols import Channel, Frozen, ItemProfile, Profile, Quality, Unit, UserProfile

NEUTRAL = 0.5

ChannelScores = tuple[float | None, ...]
"""One for each channel compared, in the order of `CHANNELS`; `None` where a side is empty."""

Phrases = tuple[str, ...]
Echo = Callable[[Phrases, Phrases], list[str]]
"""Those of the first phrases that the second match."""

_LEVELS = {quality: level for level, quality in enumerate(Quality)}


class ChannelWeights(Frozen):
    preference: Unit = 0.7
    quality: Unit = 0.1
    context: Unit = 0.1
    audience: Unit = 0.1

    @model_validator(mode="after")
    def _sum_to_one(self) -> Self:
        total = self.preference + self.quality + self.context + self.audience
        if not math.isclose(total, 1, abs_tol=1e-6):
            raise ValueError(f"the four weights must sum to 1, not {total:g}")
        return self

    def combine(self, scores: ChannelScores) -> float:
        """Homophily, from channel scores. Between users there is one channel, and no weights."""
        filled = [NEUTRAL if score is None else score for score in scores]
        if len(filled) < 4:
            return filled[0] if filled else NEUTRAL
        preference, quality, context, audience = filled
        return min(
            1.0,
            self.preference * preference
            + self.quality * quality
            + self.context * context
            + self.audience * audience,
        )


def coverage(mine: Phrases, theirs: Phrases, echo: Echo = echoed) -> float | None:
    return len(echo(mine, theirs)) / len(mine) if mine and theirs else None


def any_hit(mine: Phrases, theirs: Phrases, echo: Echo = echoed) -> float | None:
    return float(bool(echo(mine, theirs))) if mine and theirs else None


def setting(me: UserProfile, item: ItemProfile, echo: Echo = echoed) -> float | None:
    """Where both name a city, the city decides, and by its words alone."""
    if me.city_preference and item.city:
        return any_hit(me.city_preference, (item.city,))
    return any_hit(me.context + me.city_preference, item.context, echo)


def level(bar: Quality | None, signal: Quality | None) -> float | None:
    if bar is None or signal is None:
        return None
    return 1 - max(0, _LEVELS[bar] - _LEVELS[signal]) / 2


def overlap(mine: Phrases, theirs: Phrases, echo: Echo = echoed) -> float | None:
    if not (mine and theirs):
        return None
    return (len(echo(mine, theirs)) + len(echo(theirs, mine))) / (len(mine) + len(theirs))


def channel_scores(me: UserProfile, other: Profile | None, echo: Echo = echoed) -> ChannelScores:
    """Four scores against an item, one against a user, and none against a missing profile."""
    if other is None:
        return ()
    if isinstance(other, ItemProfile):
        return (
            coverage(me.interests, other.serves, echo),
            level(me.quality_bar, other.quality_signal),
            setting(me, other, echo),
            coverage(me.behavior_pattern, other.audience, echo),
        )
    return (overlap(me.interests, other.interests, echo),)


class Matcher:
    """`channel_scores` of one user against many, whose phrases recur."""

    def __init__(self, me: UserProfile) -> None:
        self._me, self._interests = me, me.interests
        self._echoes = Echoes(self._interests)
        self._settings: dict[tuple[str, Phrases], float | None] = {}
        self._audiences = Memo(partial(coverage, me.behavior_pattern))
        self._levels = Memo(partial(level, me.quality_bar))

    def scores(self, other: Profile | None) -> ChannelScores:
        if other is None:
            return ()
        size, echoes = len(self._interests), self._echoes.__getitem__
        if isinstance(other, UserProfile):
            if not (size and (theirs := other.interests)):
                return (None,)
            bits = list(map(echoes, theirs))
            both = reduce(or_, bits).bit_count() + len(bits) - bits.count(0)
            return (both / (size + len(bits)),)
        serves, place = other.serves, (other.city, other.context)
        if place not in self._settings:
            self._settings[place] = setting(self._me, other)
        return (
            reduce(or_, map(echoes, serves)).bit_count() / size if size and serves else None,
            self._levels[other.quality_signal],
            self._settings[place],
            self._audiences[other.audience],
        )


def homophily(
    me: UserProfile, other: Profile | None, weights: ChannelWeights | None = None
) -> float:
    """How well `other` matches `me`, from 0 to 1."""
    return (weights or ChannelWeights()).combine(channel_scores(me, other))


def matched_phrases(me: UserProfile, other: Profile | None) -> dict[Channel, list[str]]:
    """The phrases of `me` that `other` echoes, for showing why a channel scored as it did."""
    if other is None:
        return {}
    if isinstance(other, UserProfile):
        return {"preference": echoed(me.interests, other.interests)}
    settings = echoed(me.city_preference + me.context, other.context)
    return {
        "preference": echoed(me.interests, other.serves),
        "context": settings if setting(me, other) else [],
        "audience": echoed(me.behavior_pattern, other.audience),
    }
