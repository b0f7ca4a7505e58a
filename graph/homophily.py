"""How well two profiles match, channel by channel."""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from operator import or_
from typing import Self, cast

from pydantic import model_validator

from harp.graph.text.phrases import Echoes, echoed
from harp.protocols import Channel, Frozen, ItemProfile, Profile, Quality, Unit, UserProfile

NEUTRAL = 0.5
MATCHERS_KEPT = 16

ChannelScores = tuple[float | None, ...]
"""One for each channel compared, in the order of `CHANNELS`; `None` where a side is empty."""

Phrases = tuple[str, ...]
Echo = Callable[[Phrases], Callable[[Phrases], list[int]]]
"""Given my phrases and then theirs: for each of theirs, which of mine it echoes, as bits."""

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


_USUAL_WEIGHTS = ChannelWeights()


def by_words(mine: Phrases) -> Callable[[Phrases], list[int]]:
    echoes = Echoes(mine).__getitem__
    return lambda theirs: list(map(echoes, theirs))


class _Mine:
    """Some of a user's phrases, to be set against others'. A score is `None` if either has none."""

    def __init__(self, phrases: Phrases, echo: Echo) -> None:
        self._size, self._echoes = len(phrases), echo(phrases)

    def coverage(self, theirs: Phrases) -> float | None:
        if not (self._size and theirs):
            return None
        return reduce(or_, self._echoes(theirs)).bit_count() / self._size

    def any_hit(self, theirs: Phrases) -> float | None:
        return float(any(self._echoes(theirs))) if self._size and theirs else None

    def overlap(self, theirs: Phrases) -> float | None:
        if not (self._size and theirs):
            return None
        bits = self._echoes(theirs)
        mine_echoed, theirs_echoed = reduce(or_, bits).bit_count(), len(bits) - bits.count(0)
        return (mine_echoed + theirs_echoed) / (self._size + len(bits))


class Matcher:
    """One user against many, whose phrases recur."""

    def __init__(self, me: UserProfile, echo: Echo = by_words) -> None:
        self._bar, self._names_a_city = me.quality_bar, bool(me.city_preference)
        self._interests, self._habits = _Mine(me.interests, echo), _Mine(me.behavior_pattern, echo)
        self._settings = _Mine(me.context + me.city_preference, echo)
        self._cities = _Mine(me.city_preference, by_words)

    def scores(self, other: Profile | None) -> ChannelScores:
        """Four against an item, one against a user, and none against a missing profile."""
        if other is None:
            return ()
        if UserProfile in type(other).__mro__:
            return (self._interests.overlap(cast(UserProfile, other).interests),)
        item = cast(ItemProfile, other)
        return (
            self._interests.coverage(item.serves),
            level(self._bar, item.quality_signal),
            self.setting(item),
            self._habits.coverage(item.audience),
        )

    def setting(self, item: ItemProfile) -> float | None:
        """Where both name a city, the city decides, and by its words alone."""
        if self._names_a_city and item.city:
            return self._cities.any_hit((item.city,))
        return self._settings.any_hit(item.context)


_matcher = lru_cache(MATCHERS_KEPT)(Matcher)


def channel_scores(me: UserProfile, other: Profile | None) -> ChannelScores:
    return _matcher(me).scores(other)


def coverage(mine: Phrases, theirs: Phrases) -> float | None:
    return _Mine(mine, by_words).coverage(theirs)


def level(bar: Quality | None, signal: Quality | None) -> float | None:
    if bar is None or signal is None:
        return None
    return 1 - max(0, _LEVELS[bar] - _LEVELS[signal]) / 2


def homophily(
    me: UserProfile, other: Profile | None, weights: ChannelWeights | None = None
) -> float:
    """How well `other` matches `me`, from 0 to 1."""
    return (weights or _USUAL_WEIGHTS).combine(channel_scores(me, other))


def matched_phrases(me: UserProfile, other: Profile | None) -> dict[Channel, list[str]]:
    """The phrases of `me` that `other` echoes, for showing why a channel scored as it did."""
    if other is None:
        return {}
    if isinstance(other, UserProfile):
        return {"preference": echoed(me.interests, other.interests)}
    settings = echoed(me.city_preference + me.context, other.context)
    return {
        "preference": echoed(me.interests, other.serves),
        "context": settings if _matcher(me).setting(other) else [],
        "audience": echoed(me.behavior_pattern, other.audience),
    }
