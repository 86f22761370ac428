"""Sparse LDL' factors, the diagonal of their inverse, and the ICAR scaling factors that follow from it."""

from typing import NamedTuple

import numpy as np
import qdldl
import scipy.sparse as sp


class Triangle(NamedTuple):
    """matrix[order][:, order] = (I + lower) diag(pivots) (I + lower)'. `lower` stores its zeros too."""

    lower: sp.csc_matrix
    pivots: np.ndarray
    order: np.ndarray


class Factor:
    """Of a positive definite matrix, by QDLDL. A new diagonal reuses the ordering and the pattern of the first."""

    def __init__(self, matrix: sp.sparray) -> None:
        self._upper = sp.csc_matrix(sp.triu(matrix), dtype=float)
        self._upper.sum_duplicates()
        self._solver = qdldl.Solver(self._upper, upper=True)

    def set_diagonal(self, diagonal: np.ndarray) -> None:
        # `update` takes the pattern on trust, so only values are written. A column's last entry is on the diagonal.
        self._upper.data[self._upper.indptr[1:] - 1] = diagonal
        self._solver.update(self._upper, upper=True)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """For a vector, or for each column of a matrix."""
        return np.apply_along_axis(self._solver.solve, 0, right)

    def triangle(self) -> Triangle:
        return Triangle(*self._solver.factors())

    def inverse_diagonal(self) -> np.ndarray:
        """Exactly, in the matrix's own order."""
        from mlflow_bym2.geography.takahashi import selected_inverse_diagonal

        lower, pivots, order = self.triangle()
        pattern = lower.indptr.astype(np.int64), lower.indices.astype(np.uint32)
        return selected_inverse_diagonal(*pattern, lower.data, pivots)[np.argsort(order)]


def scaling_factors(laplacian: sp.csr_array, component: np.ndarray) -> np.ndarray:
    """For each component, the geometric mean of its ICAR variances under a sum-to-zero constraint; 1 for a lone area.

    Pinning one area of each component at zero leaves a definite matrix, so one factorisation serves them all. With S
    its inverse, the centred field has variance S_ii - 2 mean_j(S_ij) + mean_jk(S_jk), the means within the component.
    """
    size = np.bincount(component)
    free = np.ones(len(component), bool)
    free[np.unique(component, return_index=True)[1]] = False
    if not free.any():
        return np.ones(len(size))
    factor = Factor(laplacian[free][:, free])
    diagonal, row_mean = np.zeros((2, len(component)))
    diagonal[free] = factor.inverse_diagonal()
    row_mean[free] = factor.solve(1 / size[component[free]])
    variance = diagonal - 2 * row_mean + (np.bincount(component, row_mean) / size)[component]
    return np.exp(np.bincount(component, np.log(np.where(size[component] > 1, variance, 1))) / size)
