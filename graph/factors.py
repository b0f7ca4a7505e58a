"""Low-rank summaries of a sparse table."""

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from harp.graph.matrix import Floats, Matrix
from harp.graph.threads import one_blas_thread

_OVERSAMPLES = 16
_PASSES = 4


def svd_factors(table: csr_array, size: int) -> Floats:
    """Each row as a unit vector in the table's `size` strongest directions."""
    vectors, strengths = _spectrum(table, size, _PASSES)
    return unit(vectors * np.sqrt(strengths))


def truncated_svd(
    table: csr_array, size: int, passes: int, oversamples: int = 10
) -> tuple[Floats, Floats, Floats]:
    """The rows' singular vectors, the singular values, and the columns' singular vectors."""
    from sklearn.utils.extmath import randomized_svd

    with one_blas_thread():
        left, values, right = randomized_svd(
            table,
            size,
            n_oversamples=oversamples,
            n_iter=passes,
            power_iteration_normalizer="none",  # so few passes lose no precision that matters
            random_state=0,
        )
    return left, values, right.T


def _spectrum(table: csr_array, size: int, passes: int) -> tuple[Floats, Floats]:
    """The left singular vectors, and the squares of the singular values."""
    vectors, values, _ = truncated_svd(table, size, passes, _OVERSAMPLES)
    return vectors * (np.diff(table.indptr) > 0)[:, None], values**2


def unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = vectors / np.maximum(lengths, 1e-9)
    return scaled


def item_factors(matrix: Matrix, size: int) -> Floats:
    """Items with like audiences point the same way. A last row of zeros serves column -1."""
    by_item = diags_array(np.maximum(matrix.counts, 1) ** -0.5)
    by_user = diags_array(np.maximum(matrix.degrees, 1) ** -0.5)
    factors = svd_factors(csr_array(by_item @ matrix.sparse.T @ by_user), size)
    return np.vstack([factors, np.zeros(factors.shape[1])])


def ridge_factors(matrix: Matrix, size: int, stretch: int, penalty: float) -> Floats:
    """Two items' product is how well one predicts the other, by ridge regression of low rank.

    It learns from overlapping stretches of histories, so that the two ends of a long one are not
    taken to go together. A last row of zeros serves column -1.
    """
    position, halves = np.arange(len(matrix.rows)) - matrix.starts[matrix.rows], []
    for shift in (0, stretch // 2):
        group = np.cumsum((position == 0) | ((position + shift) % stretch == 0)) - 1
        shape = len(matrix.items) + 1, int(group.max(initial=0)) + 1
        halves.append(csr_array((np.ones(len(group)), (matrix.columns, group)), shape))
    vectors, strengths = _spectrum(csr_array(hstack(halves)), size, _PASSES // 2)
    factors: Floats = vectors * np.sqrt(strengths / (strengths + penalty))
    return factors
