"""The compiled loop of `Factor.inverse_diagonal`, kept apart so that numba loads only when it runs."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, fastmath=True)
def selected_inverse_diagonal(start: np.ndarray, rows: np.ndarray, values: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Takahashi's recursion for Z = (L D L')^-1, from the last column to the first.

    With I the rows of column j:  Z[I, j] = -Z[I, I] L[I, j]  and  Z[j, j] = 1 / d[j] - L[I, j]' Z[I, j].
    """
    n = len(d)
    inverse, diagonal = np.empty(len(values)), 1 / d
    column, product = np.zeros(n), np.zeros(n)
    for j in range(n - 1, -1, -1):
        for p in range(start[j], start[j + 1]):
            column[rows[p]] = values[p]
            product[rows[p]] = 0.0
        for p in range(start[j], start[j + 1]):
            k, value = rows[p], values[p]
            total = diagonal[k] * value
            for q in range(np.uint64(start[k]), np.uint64(start[k + 1])):
                product[rows[q]] += inverse[q] * value
                total += inverse[q] * column[rows[q]]
            product[k] += total
        for p in range(start[j], start[j + 1]):
            inverse[p] = -product[rows[p]]
            diagonal[j] -= values[p] * inverse[p]
            column[rows[p]] = 0.0
    return diagonal
