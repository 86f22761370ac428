"""Sparse LDL' factors, the diagonal of their inverse, and the ICAR scaling factors that follow from it."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import SuperLU, splu


def ldl(matrix: sp.sparray, order: str = "MMD_AT_PLUS_A") -> SuperLU:
    """Factor a positive definite matrix. Without pivoting, SuperLU's U is D L', and `perm_r` equals `perm_c`."""
    return splu(sp.csc_array(matrix), permc_spec=order, diag_pivot_thresh=0, options={"SymmetricMode": True})


def inverse_diagonal(factor: SuperLU) -> np.ndarray:
    """The exact diagonal of the inverse of the matrix given to `ldl`, in that matrix's order."""
    from mlflow_bym2.geography.takahashi import filled_columns, selected_inverse_diagonal

    rows = factor.L.tocsr()
    columns = filled_columns(rows.indptr, rows.indices, rows.data)
    return selected_inverse_diagonal(*columns, factor.U.diagonal())[factor.perm_c]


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
    factor = ldl(laplacian[free][:, free])
    diagonal, row_mean = np.zeros((2, len(component)))
    diagonal[free] = inverse_diagonal(factor)
    row_mean[free] = factor.solve(1 / size[component[free]])
    variance = diagonal - 2 * row_mean + (np.bincount(component, row_mean) / size)[component]
    return np.exp(np.bincount(component, np.log(np.where(size[component] > 1, variance, 1))) / size)
