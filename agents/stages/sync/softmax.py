"""Fits weights by which the chosen option of each case scores highest: a conditional logit."""

import numpy as np

from harp.graph.matrix import Floats, Ints

MOST_STEPS = 50


def spreads(signals: Floats) -> Floats:
    """How much each signal differs between the options of a case."""
    found: Floats = (signals - signals.mean(axis=1, keepdims=True)).std(axis=(0, 1))
    return found


def fit_softmax(signals: Floats, chosen: Ints, prior: Floats, pull: float | Floats) -> Floats:
    """`signals` is cases × options × signals. One that never differs keeps its prior weight.

    The loss is convex and the signals are few, so Newton's method converges in a few steps.
    """
    from scipy.special import logsumexp, softmax  # slow to import, and most runs fit nothing

    stiffness = 2 * pull * np.maximum(spreads(signals), 1e-3) ** 2
    taken = signals[np.arange(len(chosen)), chosen].sum(axis=0)

    def loss(weights: Floats) -> float:
        surprise = np.sum(logsumexp(signals @ weights, axis=1)) - taken @ weights
        return float(surprise + stiffness @ (weights - prior) ** 2 / 2)

    weights = prior.astype(float)
    for _ in range(MOST_STEPS):
        chances = softmax(signals @ weights, axis=1)
        expected = np.einsum("co,cos->cs", chances, signals)
        gradient = expected.sum(axis=0) - taken + stiffness * (weights - prior)
        centred = ((signals - expected[:, None]) * np.sqrt(chances)[..., None]).reshape(
            -1, len(prior)
        )
        step = np.linalg.solve(centred.T @ centred + np.diag(stiffness), gradient)
        before = loss(weights)
        while loss(weights - step) > before and np.abs(step).max() > 1e-9:
            step /= 2
        weights = weights - step
        if np.abs(step).max() < 1e-7:
            break
    return weights
