"""Homophily by meaning, so that "sushi" matches "japanese". It needs the `semantic` extra."""

from harp.graph.gates import HomophilyGate
from harp.graph.homophily import ChannelScores, channel_scores
from harp.graph.text.encoder import encoder
from harp.graph.text.phrases import echoed
from harp.protocols import Offer, Profile, Unit, UserProfile, Weight

MODEL = "Xenova/all-MiniLM-L6-v2"
THRESHOLD = 0.5


def semantic_scores(
    me: UserProfile, other: Profile | None, model: str, threshold: float
) -> ChannelScores:
    """The channel scores, where a phrase also echoes one whose meaning is near enough."""

    def near(mine: tuple[str, ...], theirs: tuple[str, ...]) -> list[str]:
        cosines = encoder(model).vectors(mine) @ encoder(model).vectors(theirs).T
        literal = echoed(mine, theirs)
        best = zip(mine, cosines.max(axis=1), strict=True)
        return [phrase for phrase, cosine in best if cosine >= threshold or phrase in literal]

    return channel_scores(me, other, near)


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
