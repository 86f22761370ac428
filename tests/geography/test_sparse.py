import numpy as np
import pytest
import scipy.sparse as sp

from mlflow_bym2.geography.sparse import Factor

ROOT = sp.random_array((150, 150), density=0.02, rng=0, data_sampler=np.random.default_rng(0).standard_normal)
MATRIX = ROOT @ ROOT.T + 0.1 * sp.eye_array(150)


def test_the_diagonal_equals_that_of_the_dense_inverse():
    assert Factor(MATRIX).inverse_diagonal() == pytest.approx(np.diag(np.linalg.inv(MATRIX.toarray())))


def test_a_new_diagonal_gives_the_solutions_and_the_determinant_of_the_new_matrix():
    factor, changed, right = Factor(MATRIX), MATRIX.toarray() + np.diag(np.arange(150)), ROOT.toarray()[:, :3]
    factor.set_diagonal(np.diag(changed))
    assert factor.solve(right) == pytest.approx(np.linalg.solve(changed, right))
    assert np.log(factor.triangle().pivots).sum() == pytest.approx(np.linalg.slogdet(changed)[1])


def test_an_entry_of_the_factor_that_cancels_to_zero_is_still_used():
    order = Factor(sp.csr_array(np.eye(4) + 1)).triangle().order
    lower = np.array([[1, 0, 0, 0], [0.5, 1, 0, 0], [0.5, 0, 1, 0], [0.5, 0.5, 0.5, 1]])[np.argsort(order)]
    factor = Factor(sp.csr_array(matrix := lower @ lower.T))
    assert 0 in factor.triangle().lower.data
    assert factor.inverse_diagonal() == pytest.approx(np.diag(np.linalg.inv(matrix)))
