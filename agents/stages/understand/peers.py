"""Understand: a ranking that follows a poll of the users whom the gate kept."""

import math
from collections.abc import Sequence

from pydantic import PositiveInt

from harp.agents.stages.understand.rank_by_evidence import EvidenceRanker
from harp.protocols import (
    CHANNELS,
    Address,
    Facets,
    Opinion,
    Pitch,
    Poll,
    Ranking,
    Turn,
    Understand,
    Unit,
    Votes,
)

LEAST_LIKED, LEAST_NEAR = 0.01, 0.002
"""Added to each share before its logarithm is taken."""


class PeerRanker(EvidenceRanker):
    """Asks the kept users about the candidates, and weighs their votes beside the mind's order."""

    ignore: tuple[str, ...] = ("vouched", *CHANNELS)
    """Signals to leave out."""
    history: PositiveInt = 20
    """How many of its latest items the user tells its peers of."""
    fade: Unit = 0.9
    """What each of those counts for, against the one after it."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        votes, told = await self.poll(turn, [pitch.sender for pitch in pitches]), []
        for pitch in pitches:
            evidence = {
                "peers_liked": math.log(votes.liked.get(pitch.sender, 0) + LEAST_LIKED),
                "peers_near": math.log(votes.near.get(pitch.sender, 0) + LEAST_NEAR),
            }
            told.append(pitch.model_copy(update={"evidence": pitch.evidence | evidence}))
        return await super().rank(turn, told, facets)

    async def poll(self, turn: Turn, candidates: Sequence[Address]) -> Votes:
        """A peer's voice is the square of its gated score."""
        kept = ((offer.sender, score) for offer, score in turn.kept)
        voices = {peer: score**2 for peer, score in kept if peer.is_user and score > 0}
        latest = reversed(list(turn.world.interactions(turn.address))[-self.history :])
        lately = {item: round(self.fade**age, 3) for age, item in enumerate(latest)}
        replies = await turn.enquire(voices, Poll(candidates=tuple(candidates), lately=lately))

        # Each peer has one vote, however often it answers.
        opinions = {m.sender: m.payload for m in replies if isinstance(m.payload, Opinion)}
        liked, near = dict.fromkeys(candidates, 0.0), dict.fromkeys(candidates, 0.0)
        total = sum(voices.values())
        for peer, opinion in opinions.items():
            share = voices.get(peer, 0) / total
            for item in filter(liked.__contains__, opinion.liked):
                liked[item] += share
                near[item] += share * opinion.liked[item]
        votes = Votes(liked=_rounded(liked), near=_rounded(near))
        turn.send(Understand, votes, parents=[message.id for message in replies] or None)
        return votes


def _rounded(shares: dict[Address, float]) -> dict[Address, float]:
    return {item: round(share, 5) for item, share in shares.items() if share}
