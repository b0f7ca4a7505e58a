"""The settings of each trained model."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from harp.protocols import Frozen


class Trained(Frozen):
    steps: PositiveInt = 5000
    """The most that training takes."""
    check_every: PositiveInt = 50
    """Steps between two scorings of the warm-up cases."""
    patience: PositiveInt = 6
    """How many checks in a row may bring no gain."""
    batch: PositiveInt = 64
    learning_rate: PositiveFloat = 0.002
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")

    @property
    def extra(self) -> str:
        return "torch"


class LightGcnSettings(Trained):
    size: PositiveInt = 64
    layers: PositiveInt = 3
    decay: NonNegativeFloat = 1e-4
    """The weight of the squared embeddings in the loss."""
    batch: PositiveInt = 8192
    learning_rate: PositiveFloat = 0.01
    check_every: PositiveInt = 25


class SasRecSettings(Trained):
    size: PositiveInt = 64
    layers: PositiveInt = 2
    length: PositiveInt = 30
    dropout: float = Field(default=0.3, ge=0, lt=1)
    negatives: PositiveInt = 256
    """Items drawn for each step's softmax."""
    batch: PositiveInt = 32
    learning_rate: PositiveFloat = 0.004
    check_every: PositiveInt = 100
    patience: PositiveInt = 4


class P5Settings(Trained):
    model: str = "google-t5/t5-small"
    """A name on the Hugging Face hub, or a folder."""
    length: PositiveInt = 8
    steps: PositiveInt = 2000
    learning_rate: PositiveFloat = 0.0003
    patience: PositiveInt = 3
