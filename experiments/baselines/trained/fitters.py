"""The settings of each trained model, as stages for `sync.fit`."""

from collections.abc import Sequence

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from harp.protocols import Artifact, Fitter, WarmupRecord, World


class Trained(Fitter):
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


class LightGcn(Trained):
    """LightGCN (He et al., 2020): embeddings smoothed over the graph, trained by BPR."""

    size: PositiveInt = 64
    layers: PositiveInt = 3
    decay: NonNegativeFloat = 1e-4
    """The weight of the squared embeddings in the loss."""
    batch: PositiveInt = 8192
    learning_rate: PositiveFloat = 0.01
    check_every: PositiveInt = 25

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        from harp.experiments.baselines.trained.lightgcn import fit

        return fit(self, world, records)


class SasRec(Trained):
    """SASRec (Kang and McAuley, 2018): self-attention over the last items of the history."""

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

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        from harp.experiments.baselines.trained.sasrec import fit

        return fit(self, world, records)


class P5(Trained):
    """P5 (Geng et al., 2022): T5 fine-tuned to answer a prompt of item ids with the next one."""

    model: str = "google-t5/t5-small"
    """A name on the Hugging Face hub, or a folder."""
    length: PositiveInt = 8
    steps: PositiveInt = 2000
    learning_rate: PositiveFloat = 0.0003
    patience: PositiveInt = 3

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        from harp.experiments.baselines.trained.p5 import fit

        return fit(self, world, records)
