"""Homophily by meaning, so that "sushi" matches "japanese". It needs the `semantic` extra."""

from collections.abc import Callable
from operator import or_

from harp.graph.gates import HomophilyGate
from harp.graph.homophily import ChannelScores, Matcher, Phrases, by_words
from harp.graph.text.encoder import encoder
from harp.protocols import Offer, Profile, Unit, UserProfile, Weight

MODEL = "Xenova/all-MiniLM-L6-v2"
THRESHOLD = 0.5


def semantic_scores(
    me: UserProfile, other: Profile | None, model: str, threshold: float
) -> ChannelScores:
    """The channel scores, where a phrase also echoes one whose meaning is near enough."""

    def by_meaning(mine: Phrases) -> Callable[[Phrases], list[int]]:
        def echoes(theirs: Phrases) -> list[int]:
            is_near = encoder(model).vectors(theirs) @ encoder(model).vectors(mine).T >= threshold
            near = [sum(1 << at for at, hit in enumerate(row) if hit) for row in is_near]
            return list(map(or_, near, by_words(mine)(theirs)))

        return echoes

    return Matcher(me, by_meaning).scores(other)


class SemanticGate(HomophilyGate):
    """The homophily gate, matching phrases by meaning as well as by their words."""

    model: str = MODEL
    """A name on the Hugging Face hub, or a folder with `tokenizer.json` and `model.onnx`."""
    threshold: Unit = THRESHOLD
    """The cosine from which two phrases match."""

    @property
    def extra(self) -> str:
        return "semantic"

    def weigh(self, me: UserProfile, offer: Offer) -> Weight:
        channels = semantic_scores(me, offer.profile, self.model, self.threshold)
        match = self.weights.combine(channels)
        return Weight(self.scale(offer, match), match, channels)
