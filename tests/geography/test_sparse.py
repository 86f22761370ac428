import numpy as np
import pytest
import scipy.sparse as sp

from mlflow_bym2.geography.sparse import inverse_diagonal, ldl


@pytest.mark.parametrize("order", ["MMD_AT_PLUS_A", "NATURAL"])
def test_the_diagonal_equals_that_of_the_dense_inverse(order):
    root = sp.random_array((150, 150), density=0.02, rng=0, data_sampler=np.random.default_rng(0).standard_normal)
    matrix = root @ root.T + 0.1 * sp.eye_array(150)
    assert inverse_diagonal(ldl(matrix, order)) == pytest.approx(np.diag(np.linalg.inv(matrix.toarray())))


def test_an_entry_of_the_factor_that_cancels_to_zero_is_still_used():
    lower = np.array([[1, 0, 0, 0], [0.5, 1, 0, 0], [0.5, 0, 1, 0], [0, 0.5, 0.5, 1]])
    matrix = lower @ lower.T
    assert inverse_diagonal(ldl(sp.csr_array(matrix), "NATURAL")) == pytest.approx(np.diag(np.linalg.inv(matrix)))
