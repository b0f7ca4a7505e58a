"""An approximation of RecBot (Tang et al., 2025), for a single request."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from harp.agents.minds.embedded.terms import card_stems, share_in, stems
from harp.agents.recommenders.model import model_in
from harp.agents.recommenders.papers.common import observations, prompt
from harp.agents.stages.understand.scored import by_score, scaled
from harp.graph.text.encoder import encoder
from harp.graph.text.phrases import terms
from harp.protocols import (
    Facets,
    ItemCard,
    Observation,
    Payload,
    Pitch,
    Ranker,
    Ranking,
    Request,
    Turn,
    Understand,
    Unit,
)


class Preferences(Payload):
    must_have: tuple[str, ...] = Field(max_length=3)
    must_not_have: tuple[str, ...] = Field(max_length=3)
    likes: tuple[str, ...] = Field(max_length=8)
    dislikes: tuple[str, ...] = Field(max_length=5)


class ParseRequest(Request[Preferences]):
    template: ClassVar[str | None] = prompt("parse")

    instruction: str
    history: tuple[Observation, ...]


class RecBot(Ranker):
    """Parses the request into preferences, filters by the hard ones and scores by the soft."""

    needs_chat: ClassVar[bool] = True

    history: PositiveInt = 10
    match_share: Unit = 0.5
    """The weight of matching the likes. The collaborative score has the rest."""
    dislike_weight: NonNegativeFloat = 0.5
    encoder: str = ""
    """A sentence encoder, to match likes and dislikes by meaning. Without one, words match."""

    @property
    def extra(self) -> str:
        return "semantic" if self.encoder else ""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        recent = observations(turn.me.history[-self.history :])
        wanted = await turn.ask(ParseRequest(instruction=turn.instruction, history=recent))
        turn.send(Understand, wanted)
        items = [pitch.sender for pitch in pitches]
        collaborative = scaled(turn.scores(model_in(turn.artifact), items).tolist())
        scores, reasons = [], []
        for pitch, together in zip(pitches, collaborative, strict=True):
            card, broken = pitch.card, _broken(wanted, pitch.card)
            liked, disliked = self._match(wanted.likes, card), self._match(wanted.dislikes, card)
            soft = self.match_share * liked + (1 - self.match_share) * together
            # More than the soft scores can span, so that a broken constraint always goes last.
            penalty = (2 + self.dislike_weight) * len(broken)
            scores.append(soft - self.dislike_weight * disliked - penalty)
            figures = f"Likes {liked:.2f}, collaborative {together:.2f}, dislikes {disliked:.2f}"
            reasons.append("; ".join([figures, *broken]) + ".")
        return by_score(pitches, scores, reasons)

    def _match(self, phrases: Sequence[str], card: ItemCard) -> float:
        """From 0 to 1."""
        if not phrases:
            return 0.0
        if not self.encoder:
            known = _stems(card)
            return sum(share_in(phrase, known) for phrase in phrases) / len(phrases)
        texts = ", ".join(phrases), ". ".join((card.title, *card.categories, card.blurb))
        wish, item = encoder(self.encoder).vectors(texts)
        return max(0.0, float(wish @ item))


def _stems(card: ItemCard) -> set[str]:
    return card_stems(card) | stems([card.blurb])


def _broken(wanted: Preferences, card: ItemCard) -> list[str]:
    known = _stems(card)
    lacked = [each for each in wanted.must_have if not known.issuperset(terms(each))]
    had = [each for each in wanted.must_not_have if share_in(each, known) == 1]
    return [*(f"lacks {each}" for each in lacked), *(f"has {each}" for each in had)]
