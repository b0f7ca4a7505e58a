"""Understand: the ranking."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import PositiveInt

from harp.agents.stages import wording
from harp.graph.homophily import ChannelWeights, homophily, matched_phrases
from harp.protocols import (
    Facets,
    Failure,
    Guidance,
    MindFailure,
    Pitch,
    Placing,
    Ranker,
    Ranking,
    RankRequest,
    SummariseRequest,
    Turn,
    Understand,
    UserProfile,
)


class MindRanker(Ranker):
    """Asks the mind to put the candidates in order."""

    profiles: Literal["none", "user", "both"] = "user"
    """Whose profiles the mind is shown."""
    instruction_decides: bool = False
    token_budget: PositiveInt = 6000
    """For the prompt. Facets and memories are cut to fit; candidates never are."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        return wording.ranking(await turn.ask(await self.request(turn, pitches, facets)), pitches)

    async def request(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> RankRequest:
        """All that the mind is shown. Its candidates are labelled C1, C2, … as the pitches come."""
        shown = self.profiles != "none"
        needs_guidance = shown and turn.final and turn.me.profile is None and turn.me.memory
        return RankRequest(
            candidates=wording.candidates(pitches, profiles=self.profiles == "both"),
            instruction=turn.instruction,
            instruction_decides=self.instruction_decides,
            persona=turn.persona,
            profile=turn.me.profile if shown else None,
            guidance=await _summarise(turn) if needs_guidance else None,
            facets=wording.tastes(facets),
            token_budget=self.token_budget,
        )


class HomophilyRanker(Ranker):
    """Orders the candidates by how well their profiles match the user's, with no model call."""

    weights: ChannelWeights = ChannelWeights()
    """Of the four channels. They sum to 1."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        # Until a user has a profile, its facets stand in for its interests.
        tastes = tuple(facet.text for facet in facets.facets)
        me = turn.me.profile or UserProfile(primary_interests=tastes)
        placings = (self._place(me, pitch) for pitch in pitches)
        return Ranking(placings=tuple(sorted(placings, key=lambda placing: -placing.score)))

    def _place(self, me: UserProfile, pitch: Pitch) -> Placing:
        matched = [each for found in matched_phrases(me, pitch.profile).values() for each in found]
        return Placing(
            item=pitch.sender,
            score=round(homophily(me, pitch.profile, self.weights), 6),
            reason=f"Matches {', '.join(matched)}." if matched else "No phrase matches.",
        )


class NoRanker(Ranker):
    """Leaves the candidates in their shuffled order."""

    off: ClassVar[bool] = True

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        reason = "Left where the shuffle put it."
        return Ranking(
            placings=tuple(Placing(item=p.sender, score=0, reason=reason) for p in pitches)
        )


async def _summarise(turn: Turn) -> Guidance | None:
    try:
        reply = await turn.ask(SummariseRequest(memory=wording.texts(turn.me.memory)))
    except MindFailure as failure:
        turn.send(Understand, Failure(slot="summarise", cause=str(failure)))
        return None
    guidance = Guidance(likes=reply.likes, dislikes=reply.dislikes, style=reply.style)
    turn.send(Understand, guidance, parents=[note.message for note in turn.me.memory])
    return guidance
