"""Sync: the weight of each signal, learned from the population's warm-up cases."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import JsonValue, PositiveFloat

from harp.agents.stages.sync.softmax import fit_softmax, spreads
from harp.agents.stages.understand.signals import prior
from harp.graph.matrix import Floats
from harp.protocols import Artifact, Fitter, WarmupRecord, World


class SignalWeights(Fitter):
    """Fits one weight to each signal that the ranker went by in warm-up."""

    pull: PositiveFloat = 8
    """How firmly weights are held to the shipped ones, which matters with few users."""

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        cases = [record for record in records if record.signals]
        names = list(
            dict.fromkeys(name for case in cases for each in case.signals for name in each)
        )
        if not names:
            return Artifact({"cases": 0, "weights": {}})
        signals = np.array([[[s.get(n, 0.0) for n in names] for s in c.signals] for c in cases])
        chosen = np.array([case.candidates.index(case.target) for case in cases])

        def weights_for(wanted: list[str]) -> dict[str, float]:
            part = signals[:, :, [names.index(name) for name in wanted]]
            found = fit_softmax(part, chosen, np.array([prior(n) for n in wanted]), self.pull)
            return dict(zip(wanted, found.round(4).tolist(), strict=True))

        weights = weights_for(names)
        importance = dict(zip(names, spreads(signals).tolist(), strict=True))
        summary: dict[str, JsonValue] = {
            "cases": len(cases),
            "weights": {**weights},
            "importance": {name: round(abs(weights[name]) * importance[name], 3) for name in names},
        }
        if "mind" in names and len(names) > 1:
            summary["weights_without_mind"] = {**weights_for([n for n in names if n != "mind"])}
            summary["position_bias"] = _position_bias(signals[:, :, names.index("mind")])
        return Artifact(summary)


def _position_bias(mind: Floats) -> JsonValue:
    """How often the mind's first pick stood at each position, and whether that could be chance."""
    from scipy.special import chdtrc

    asked = mind[np.ptp(mind, axis=1) > 0]
    best = asked == asked.max(axis=1, keepdims=True, initial=-np.inf)
    picks = (best / best.sum(axis=1, keepdims=True)).sum(axis=0)
    even = max(len(asked), 1) / len(picks)
    return {
        "cases": len(asked),
        "first_picks": (picks / max(len(asked), 1)).round(3).tolist(),
        "p": float(f"{chdtrc(len(picks) - 1, ((picks - even) ** 2).sum() / even):.3g}"),
    }


class NoFit(Fitter):
    """Nothing is fitted."""

    off: ClassVar[bool] = True

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        return Artifact()
