"""Low-rank summaries of a sparse table."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from harp.graph.matrix import Floats, Matrix

_SPARE_DIRECTIONS = 16
_PASSES = 4


def directions(table: csr_array, size: int) -> Floats:
    """Each row as a unit vector in the table's `size` strongest directions.

    This is randomised SVD with a fixed start. SciPy's `svds` needs more rows and columns than
    directions, and does not give the same bytes twice on a table with tied singular values.
    """
    start = np.random.default_rng(0).standard_normal((table.shape[1], size + _SPARE_DIRECTIONS))
    basis = np.linalg.qr(table @ start)[0]
    for _ in range(_PASSES):
        basis = np.linalg.qr(table @ (table.T @ basis))[0]
    projected = table.T @ basis
    strengths, turns = np.linalg.eigh(projected.T @ projected)
    vectors = basis @ turns[:, -size:] * np.sqrt(np.maximum(strengths[-size:], 0))
    return unit(vectors * (np.diff(table.indptr) > 0)[:, None])


def unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = vectors / np.maximum(lengths, 1e-9)
    return scaled


def item_factors(matrix: Matrix, size: int) -> Floats:
    """Items with like audiences point the same way. A last row of zeros serves column -1."""
    by_item = diags_array(np.maximum(matrix.counts, 1) ** -0.5)
    by_user = diags_array(np.maximum(matrix.degrees, 1) ** -0.5)
    factors = directions(csr_array(by_item @ matrix.sparse.T @ by_user), size)
    return np.vstack([factors, np.zeros(factors.shape[1])])
