"""The sentence encoder. It needs the `semantic` extra."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from harp.graph.matrix import Floats
from harp.protocols.base import shorten
from harp.protocols.errors import Unavailable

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
