"""The trained models, as stages for `sync.fit`. Each imports torch only when it is fitted."""

from collections.abc import Sequence

from harp.agents.recommenders.trained.settings import LightGcnSettings, P5Settings, SasRecSettings
from harp.protocols import Artifact, Fitter, WarmupRecord, World


class LightGcn(LightGcnSettings, Fitter):
    """LightGCN (He et al., 2020): embeddings smoothed over the graph, trained by BPR."""

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        from harp.agents.recommenders.trained.lightgcn import fit

        return fit(self, world, records)


class SasRec(SasRecSettings, Fitter):
    """SASRec (Kang and McAuley, 2018): self-attention over the last items of the history."""

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        from harp.agents.recommenders.trained.sasrec import fit

        return fit(self, world, records)


class P5(P5Settings, Fitter):
    """P5 (Geng et al., 2022): T5 fine-tuned to answer a prompt of item ids with the next one."""

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        from harp.agents.recommenders.trained.p5 import fit

        return fit(self, world, records)
