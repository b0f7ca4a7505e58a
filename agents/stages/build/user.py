"""Build, for users."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from harp.agents.stages.wording import first_sentence, phrases
from harp.protocols import (
    Attempt,
    Bands,
    Experience,
    ItemCard,
    Observation,
    Quality,
    Recollection,
    ReflectRequest,
    Tally,
    Turn,
    UserBuilder,
    UserProfile,
)


class BandedProfile(UserBuilder):
    """Asks the mind for a profile, from a history that is vaguer the further back it goes."""

    recent: PositiveInt = 5
    """How many of the last items are shown in full."""
    medium: NonNegativeInt = 10
    """How many before those are shown as their top categories and cities."""
    medium_categories: NonNegativeInt = 5
    medium_cities: NonNegativeInt = 3
    distant_categories: NonNegativeInt = 8
    rules: NonNegativeInt = 3
    forgetting: bool = False
    """Weighs each observation by `forgetting_floor + exp(-forgetting_rate * age * history)`."""
    forgetting_rate: NonNegativeFloat = 0.1
    forgetting_floor: NonNegativeFloat = 0.5

    async def build(
        self, turn: Turn, history: Sequence[Experience], warmups: Sequence[Recollection] = ()
    ) -> UserProfile:
        reply = await turn.ask(
            ReflectRequest(
                history=self.bands(history),
                profile=turn.me.profile,
                instruction=turn.instruction,
                persona=turn.persona,
                attempts=tuple(Attempt(pick=w.pick, target=w.target, hit=w.hit) for w in warmups),
                rule_count=self.rules,
            )
        )
        return UserProfile(
            primary_interests=phrases(reply.primary_interests),
            secondary_interests=phrases(reply.secondary_interests),
            unlikely_interests=phrases(reply.unlikely_interests),
            quality_bar=None if reply.quality_bar is None else Quality.of_bar(reply.quality_bar),
            behavior_pattern=phrases(reply.behavior_pattern),
            city_preference=phrases(reply.city_preference),
            context=phrases(reply.context),
            summary=reply.summary,
            rules=reply.rules[: self.rules],
        )

    def bands(self, history: Sequence[Experience]) -> Bands:
        weighted = list(zip(history[:], self.weights(len(history)), strict=True))
        older, recent = weighted[: -self.recent], weighted[-self.recent :]
        boundary = max(0, len(older) - self.medium)
        distant, medium = older[:boundary], older[boundary:]
        return Bands(
            recent=tuple(
                Observation(
                    card=seen.card,
                    rating=seen.rating,
                    review=first_sentence(seen.review),
                    weight=round(weight, 2),
                )
                for seen, weight in recent
            ),
            medium_size=len(medium),
            medium_categories=_top(medium, lambda card: card.categories, self.medium_categories),
            medium_cities=_top(medium, lambda card: filter(None, [card.city]), self.medium_cities),
            distant_size=len(distant),
            distant_categories=_top(distant, lambda card: card.categories, self.distant_categories),
        )

    def weights(self, size: int) -> list[float]:
        """For each observation, oldest first. Age runs from 1 for the oldest to 0."""
        if not self.forgetting:
            return [1.0] * size
        ages = ((size - 1 - position) / max(1, size - 1) for position in range(size))
        return [self.forgetting_floor + math.exp(-self.forgetting_rate * a * size) for a in ages]


class FlatProfile(UserBuilder):
    """Asks the mind for a profile from one band: the last items in full, and nothing older."""

    items: PositiveInt = 15
    rules: NonNegativeInt = 3

    async def build(
        self, turn: Turn, history: Sequence[Experience], warmups: Sequence[Recollection] = ()
    ) -> UserProfile:
        one_band = BandedProfile(recent=self.items, rules=self.rules)
        return await one_band.build(turn, history[-self.items :], warmups)


class NoUserProfile(UserBuilder):
    """Users have no profile."""

    off: ClassVar[bool] = True

    async def build(
        self, turn: Turn, history: Sequence[Experience], warmups: Sequence[Recollection] = ()
    ) -> None:
        return None


def _top(
    band: Sequence[tuple[Experience, float]], names: Callable[[ItemCard], Iterable[str]], most: int
) -> tuple[Tally, ...]:
    totals: defaultdict[str, float] = defaultdict(float)
    for seen, weight in reversed(band):
        for name in names(seen.card):
            totals[name] += weight
    ranked = sorted(totals.items(), key=lambda pair: -pair[1])[:most]
    return tuple(Tally(name=name, weight=round(weight, 2)) for name, weight in ranked)
