"""A mind that ranks by popularity alone, and leaves other requests to the embedded mind.

harp swap RUN mind=examples/custom_mind.py:CrowdMind
"""

from typing import cast

from harp.agents.minds.embedded import EmbeddedMind
from harp.protocols import Place, RankReply, RankRequest, ReplyT, Request


class CrowdMind(EmbeddedMind):
    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        if not isinstance(request, RankRequest):
            return await super().ask(request)
        ordered = sorted(request.candidates, key=lambda candidate: -candidate.card.count)
        most = max(1, ordered[0].card.count)
        places = (
            Place(label=c.label, score=c.card.count / most, reason=f"{c.card.count} users have it.")
            for c in ordered
        )
        return cast(ReplyT, RankReply(places=tuple(places)))
