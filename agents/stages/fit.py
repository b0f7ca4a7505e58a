"""Sync: the step for the whole population."""

from collections.abc import Sequence
from typing import ClassVar

from harp.protocols import Artifact, Fitter, WarmupRecord, World


class NoFit(Fitter):
    """Nothing is fitted."""

    off: ClassVar[bool] = True

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        return Artifact()
