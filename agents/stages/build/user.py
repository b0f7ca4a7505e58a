"""Build, for users."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from harp.agents.minds.embedded.reflect import reflect
from harp.agents.minds.embedded.terms import share_in, stems
from harp.agents.stages.wording import opening, phrases
from harp.graph.text.phrases import wishes
from harp.graph.world import profile_of
from harp.protocols import (
    Address,
    Attempt,
    Bands,
    Experience,
    ItemCard,
    ItemProfile,
    Observation,
    Quality,
    Recollection,
    ReflectReply,
    ReflectRequest,
    Tally,
    Turn,
    UserBuilder,
    UserProfile,
    UserState,
)
from harp.protocols.catalogue import is_low

RULE_HISTORY = 50
MOST_AGAINST = 5

Weighted = Iterable[tuple[Sequence[str], float]]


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
        seen = history[:]
        request = ReflectRequest(
            history=self.bands(seen, turn.me.passed_over, partial(profile_of, turn.world)),
            profile=turn.me.profile,
            instruction=turn.instruction,
            persona=turn.persona,
            attempts=tuple(
                Attempt(pick=w.pick, target=w.target, hit=w.hit, rating=w.rating) for w in warmups
            ),
            rule_count=self.rules,
        )
        return self._profile(await turn.ask(request), seen, request)

    def by_rule(self, user: UserState) -> UserProfile:
        """A profile with no call, from the embedded mind's rules and the latest items."""
        seen = user.history[-RULE_HISTORY:]
        request = ReflectRequest(history=self.bands(seen, user.passed_over), rule_count=0)
        return self._profile(reflect(request), seen, request)

    def _profile(
        self, reply: ReflectReply, history: Sequence[Experience], request: ReflectRequest
    ) -> UserProfile:
        """Whatever the mind says, what was only ever disliked or passed over is no interest."""
        barred = {tally.name for tally in request.history.passed_categories}
        barred.update(*(seen.card.categories for seen in history if is_low(seen.rating)))
        if barred:
            asked = stems([wishes(request.instruction)[0]])
            barred -= {*_liked(history), *(c for c in barred if share_in(c, asked) == 1)}
        return UserProfile(
            primary_interests=tuple(p for p in phrases(reply.primary_interests) if p not in barred),
            secondary_interests=tuple(
                p for p in phrases(reply.secondary_interests) if p not in barred
            ),
            unlikely_interests=phrases(reply.unlikely_interests),
            quality_bar=None if reply.quality_bar is None else Quality.of_bar(reply.quality_bar),
            behavior_pattern=phrases(reply.behavior_pattern),
            city_preference=phrases(reply.city_preference),
            context=phrases(reply.context),
            summary=reply.summary,
            rules=reply.rules[: self.rules],
        )

    def bands(
        self,
        history: Sequence[Experience],
        passed_over: Sequence[ItemCard] = (),
        profile_of: Callable[[Address], ItemProfile | None] = lambda item: None,
    ) -> Bands:
        history = history[:]
        weighted = list(zip(history, self.weights(len(history)), strict=True))
        older, recent = weighted[: -self.recent], weighted[-self.recent :]
        boundary = max(0, len(older) - self.medium)
        distant, medium = older[:boundary], older[boundary:]
        liked = _liked(history) if passed_over else set()
        passed = (([c for c in card.categories if c not in liked], 1.0) for card in passed_over)
        return Bands(
            recent=tuple(
                Observation(
                    card=seen.card,
                    rating=seen.rating,
                    review=opening(seen.review),
                    weight=round(weight, 2),
                    profile=_beyond(seen.card, profile_of(seen.item)),
                )
                for seen, weight in recent
            ),
            medium_size=len(medium),
            medium_categories=_top(_categories(medium), self.medium_categories),
            medium_cities=_top(
                (([seen.card.city], weight) for seen, weight in medium if seen.card.city),
                self.medium_cities,
            ),
            distant_size=len(distant),
            distant_categories=_top(_categories(distant), self.distant_categories),
            disliked_categories=_top(_categories(older, low=True), MOST_AGAINST),
            passed_categories=_top(passed, MOST_AGAINST),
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


def _liked(history: Sequence[Experience]) -> set[str]:
    return {name for seen in history if not is_low(seen.rating) for name in seen.card.categories}


def _beyond(card: ItemCard, profile: ItemProfile | None) -> ItemProfile | None:
    """The gate matches a user's phrases with these too, so the mind must see them."""
    if profile is None:
        return None
    shown = {*card.categories, *card.facts, *card.audience, profile.city}
    serves, context, audience = (
        tuple([phrase for phrase in listed if phrase not in shown])
        for listed in (profile.serves, profile.context, profile.audience)
    )
    if not (serves or context or audience):
        return None
    return ItemProfile(serves=serves, context=context, audience=audience)


def _categories(band: Sequence[tuple[Experience, float]], *, low: bool = False) -> Weighted:
    return [(seen.card.categories, weight) for seen, weight in band if is_low(seen.rating) == low]


def _top(band: Weighted, most: int) -> tuple[Tally, ...]:
    """Of equals, the latest comes first."""
    totals: defaultdict[str, float] = defaultdict(float)
    for names, weight in reversed(list(band)):
        for name in names:
            totals[name] += weight
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)[:most]
    return tuple([Tally(name=name, weight=round(totals[name], 2)) for name in ranked])
