"""Homophily by meaning, so that "sushi" matches "japanese". It needs the `semantic` extra."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from harp.graph.gate import HomophilyGate
from harp.graph.homophily import Scores, channel_scores
from harp.graph.matrix import Floats
from harp.graph.phrases import echoed
from harp.protocols import Offer, Profile, Unit, UserProfile, Weight
from harp.protocols.base import shorten
from harp.protocols.errors import Unavailable

MODEL = "Xenova/all-MiniLM-L6-v2"
THRESHOLD = 0.5
LONGEST_INPUT = 96


class Encoder:
    """A sentence encoder on ONNX Runtime, from a folder or the Hugging Face hub."""

    def __init__(self, model: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(_file(model, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(LONGEST_INPUT)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        weights = _file(model, "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.vector = lru_cache(1 << 18)(self._encode)
        """A text's unit vector, cached by text."""

    def vectors(self, texts: Sequence[str]) -> Floats:
        return np.array([self.vector(text) for text in texts])

    def _encode(self, text: str) -> Floats:
        # One text at a time: in a padded batch, a vector's last digits depend on its companions.
        encoded = self._tokenizer.encode(text)
        given = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
        }
        feed = {name: np.array([given[name]], np.int64) for name in self._inputs}
        mean: Floats = self._session.run(None, feed)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


@cache
def encoder(model: str) -> Encoder:
    return Encoder(model)


def semantic_scores(me: UserProfile, other: Profile | None, model: str, threshold: float) -> Scores:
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


def _file(model: str, name: str) -> str:
    if (folder := Path(model).expanduser()).is_dir():
        if found := [path for path in (folder / name, folder / Path(name).name) if path.is_file()]:
            return str(found[0])
        raise Unavailable(f"{folder} has no {name}. Name the folder that holds the whole model.")
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(model, name))
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"Cannot fetch {name} of {model}: {shorten(str(error), 160)} Download the model, and "
            "give its folder as the stage's `model` setting."
        ) from error
