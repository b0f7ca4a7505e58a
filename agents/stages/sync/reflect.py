"""Sync: the rewrite of a user's profile after warm-up, and the critic that may refuse it."""

from typing import ClassVar

from pydantic import NonNegativeInt

from harp.graph.homophily import channel_scores, coverage
from harp.protocols import (
    Critic,
    Reflector,
    Turn,
    Unit,
    UserBuilder,
    UserProfile,
    UserState,
    Verdict,
)


class Reflection(Reflector):
    """Rebuilds the profile, showing the mind the warm-up hits and misses."""

    async def reflect(
        self, turn: Turn, builder: UserBuilder, steps_back: int
    ) -> UserProfile | None:
        history = turn.me.history
        return await builder.build(
            turn, history[: max(1, len(history) - steps_back)], turn.me.warmups
        )


class ReflectionOnMiss(Reflection):
    """Reflects only after a warm-up miss. After hits, a profile stays, or is built from history."""

    async def reflect(
        self, turn: Turn, builder: UserBuilder, steps_back: int
    ) -> UserProfile | None:
        if not all(warmup.hit for warmup in turn.me.warmups):
            return await super().reflect(turn, builder, steps_back)
        return None if turn.me.profile else await builder.build(turn, turn.me.history)


class NoReflection(Reflector):
    """A profile is built once, from the history alone."""

    off: ClassVar[bool] = True

    async def reflect(self, turn: Turn, builder: UserBuilder, steps_back: int) -> None:
        return None


class CoverageCritic(Critic):
    """Refuses a rewrite that covers the warm-up targets clearly worse, with no model call."""

    tolerance: NonNegativeInt = 1
    """How many covered channels a rewrite may lose."""

    def judge(self, me: UserState, proposal: UserProfile) -> Verdict:
        if me.profile is None:
            return Verdict(accepted=True, reason="It is the first profile.")
        before, after = _cover(me.profile, me), _cover(proposal, me)
        return Verdict(
            accepted=after >= before - self.tolerance,
            reason=f"Channels on which the warm-up targets are covered: {before} → {after}.",
        )


class DriftCritic(Critic):
    """Refuses a rewrite that drops too many of the user's interests, with no model call."""

    least_kept: Unit = 0.5
    """The share of the old interests that the new ones must echo."""

    def judge(self, me: UserState, proposal: UserProfile) -> Verdict:
        if me.profile is None or not me.profile.interests:
            return Verdict(accepted=True, reason="There are no earlier interests.")
        kept = coverage(me.profile.interests, proposal.interests) or 0.0
        return Verdict(accepted=kept >= self.least_kept, reason=f"Interests kept: {kept:.0%}.")


class NoCritic(Critic):
    """Every rewrite stands."""

    off: ClassVar[bool] = True

    def judge(self, me: UserState, proposal: UserProfile) -> Verdict:
        return Verdict(accepted=True)


def _cover(profile: UserProfile, me: UserState) -> int:
    scores = (channel_scores(profile, warmup.target_profile) for warmup in me.warmups)
    return sum(bool(score) for channels in scores for score in channels)
