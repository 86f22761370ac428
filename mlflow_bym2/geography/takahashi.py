"""The compiled loops of `sparse.inverse_diagonal`, kept apart so that numba loads only when they run."""

import numba
import numpy as np


@numba.njit(cache=True)
def filled_columns(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, ...]:
    """The strict lower triangle of a CSR factor, as CSC on its whole symbolic pattern.

    SciPy leaves out the entries that cancel or underflow to zero, but the inverse is needed at those places too.
    Row i's pattern is the union of the paths from its entries up the elimination tree to i.
    """
    n = len(indptr) - 1
    parent, seen = np.full(n, -1), np.full(n, -1)
    start = np.zeros(n + 1, np.int64)
    for i in range(n):
        seen[i] = i
        for p in range(indptr[i], indptr[i + 1]):
            j = indices[p]
            while seen[j] != i:
                seen[j] = i
                start[j + 1] += 1
                if parent[j] < 0:
                    parent[j] = i
                j = parent[j]
    start = np.cumsum(start)
    rows, values, cursor = np.empty(start[n], np.uint32), np.zeros(start[n]), start.copy()
    seen[:] = -1
    for i in range(n):
        seen[i] = i
        for p in range(indptr[i], indptr[i + 1]):
            j = indices[p]
            while seen[j] != i:
                seen[j] = i
                rows[cursor[j]] = i
                cursor[j] += 1
                j = parent[j]
            if indices[p] != i:
                values[cursor[indices[p]] - 1] = data[p]
    return start, rows, values


@numba.njit(cache=True, fastmath=True)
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
