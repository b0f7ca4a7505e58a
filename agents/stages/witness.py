"""Transmit, with no evidence. The stages that give some are in `harp.agents.plus`."""

from collections.abc import Sequence
from typing import ClassVar

from harp.protocols import Address, Witness, World


class NoEvidence(Witness):
    """Agents only describe themselves, as in the paper."""

    off: ClassVar[bool] = True

    def evidence(
        self, asker: Address, candidates: Sequence[Address], world: World
    ) -> Sequence[dict[str, float]]:
        return [{} for _ in candidates]
