import pytest

from harp.experiments import load_dataset
from tests.support.data import write_movielens
from tests.support.extras import need

TRAINED = {
    "lightgcn": {"size": 16, "batch": 256, "learning_rate": 0.03},
    "sasrec": {"size": 16, "layers": 1, "length": 6, "negatives": 32, "learning_rate": 0.01},
    "p5": {"length": 4, "learning_rate": 0.001},
}


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """160 users, each keen on one of 8 genres, and 96 films that are about equally popular."""
    return load_dataset(write_movielens(tmp_path_factory.mktemp("crowd"), 160, 96, (6, 9)))


@pytest.fixture(scope="session")
def needs_torch():
    need("torch", "torch")
    need("transformers", "torch")
    import torch

    # A second thread gains nothing at this size, and spins when other tests have the cores.
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny_t5(needs_torch, tmp_path_factory):
    """A folder with a T5 of random weights and a tokenizer of five words."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder = tmp_path_factory.mktemp("t5")
    words = {word: at for at, word in enumerate(["<pad>", "<unk>", "Next", "item", "after"])}
    tokenizer = Tokenizer(models.WordLevel(words, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=5, **sizes))
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def small(request):
    """`small(preset)` gives a preset's settings, with a model small enough to train at once."""

    def settings(preset, **fit):
        if preset not in TRAINED:
            return {"preset": preset}
        request.getfixturevalue("needs_torch")
        fit = {**TRAINED[preset], "steps": 10, "check_every": 20, "device": "cpu", **fit}
        if preset == "p5" and "model" not in fit:
            fit["model"] = str(request.getfixturevalue("tiny_t5"))
        return {"preset": preset, **{f"sync.fit.{name}": value for name, value in fit.items()}}

    return settings
