"""Understand: what the kept neighbours say about the user's taste."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from harp.agents.stages import wording
from harp.protocols import Address, Facet, FacetFinder, Facets, FacetsRequest, Kept, Turn
from harp.protocols.catalogue import is_low


class MindFacets(FacetFinder):
    """Asks the mind for facets of taste, from the user's memory and the kept neighbours."""

    count: int = Field(default=7, ge=1, le=12)
    support: bool = False
    """Whether the mind also weighs each neighbour's support, for a ranker of your own to read."""

    async def find(self, turn: Turn, kept: Sequence[Kept]) -> Facets:
        if not (kept or turn.me.memory):
            return Facets()
        reply = await turn.ask(
            FacetsRequest(
                count=self.count,
                memory=wording.texts(turn.me.memory),
                neighbours=wording.neighbours(turn, kept),
                with_support=self.support,
            )
        )
        # A label that was never shown supports nothing, but does not spoil the rest.
        who = wording.label_neighbours(kept)
        # Small models repeat a facet, or give a neighbour's label as one.
        distinct = {found.text.strip().lower(): found for found in reversed(reply.facets)}
        telling = [
            f for f in reply.facets if distinct[f.text.strip().lower()] is f and f.text not in who
        ]
        return Facets(
            facets=tuple(
                Facet(
                    text=found.text,
                    confidence=found.confidence,
                    supporters=tuple(dict.fromkeys(filter(None, map(who.get, found.supporters)))),
                )
                for found in telling[: self.count]
            ),
            support={who[e.neighbour]: e.weight for e in reply.support if e.neighbour in who},
        )


class CountedFacets(FacetFinder):
    """Takes the categories with most weight among the kept neighbours, with no model call."""

    count: int = Field(default=7, ge=1, le=12)

    async def find(self, turn: Turn, kept: Sequence[Kept]) -> Facets:
        votes: defaultdict[str, dict[Address, float]] = defaultdict(dict)
        against: defaultdict[str, float] = defaultdict(float)
        for (offer, score), rating in zip(kept, wording.own_ratings(turn, kept), strict=True):
            said = offer.description
            for topic in (*said.topics, *(said.card.categories if said.card else ())):
                if is_low(rating):
                    against[topic] += score
                elif score > 0:
                    votes[topic][offer.sender] = score
        totals = {topic: sum(each.values()) - against[topic] for topic, each in votes.items()}
        for topic in against:  # other users' liking does not outvote this one's dislike
            if topic in totals and (totals[topic] <= 0 or not any(v.is_item for v in votes[topic])):
                del totals[topic]
        chosen = sorted(totals, key=lambda topic: -totals[topic])[: self.count]
        return Facets(
            facets=tuple(
                Facet(
                    text=topic,
                    confidence=round(totals[topic] / totals[chosen[0]], 2),
                    supporters=tuple(votes[topic]),
                )
                for topic in chosen
            )
        )


class NoFacets(FacetFinder):
    """Forms no facets, so nothing that neighbours say reaches the ranking."""

    off: ClassVar[bool] = True

    async def find(self, turn: Turn, kept: Sequence[Kept]) -> Facets:
        return Facets()
