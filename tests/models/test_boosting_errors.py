import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from mlflow_bym2.models.boosting_errors import estimate_errors, whitened
from mlflow_bym2.models.boosting_panel import neighbour_weights
from mlflow_bym2.schema.screening import SpatialErrors


def weights_of(graph):
    return neighbour_weights(graph, np.ones(len(graph.ids), bool), None)


@pytest.mark.parametrize(
    ("periods", "sigma2_mu", "fixed"), [(3, 0.7, False), (3, 0, False), (1, 0, False), (3, 0, True)]
)
def test_the_sparse_transform_gives_the_dense_precision(grid_of, periods, sigma2_mu, fixed):
    weights = weights_of(grid_of(4).with_lone_areas(["lone"]))
    z = np.random.default_rng(0).standard_normal((periods, 17, 3))
    first, second = (np.linalg.inv(np.eye(17) - rho * weights.toarray()) for rho in (0.6, -0.3))
    omega = np.kron(np.ones((periods, periods)), sigma2_mu * first @ first.T)
    omega += np.kron(np.eye(periods), 0.2 * second @ second.T)
    flat = (z - fixed * z.mean(axis=0)).reshape(-1, 3)
    errors = SpatialErrors(rho1=0.6, rho2=-0.3, sigma2_mu=sigma2_mu, sigma2_v=0.2)
    gram = sum(rows.T @ rows for rows in whitened(z, weights, errors, fixed=fixed))
    np.testing.assert_allclose(gram, flat.T @ np.linalg.solve(omega, flat))


def test_the_moments_recover_simulated_errors(grid_of):
    weights, rng = weights_of(grid_of(70)), np.random.default_rng(0)

    def spread(rho, variance):
        return spsolve((sp.eye_array(4900) - rho * weights).tocsc(), np.sqrt(variance) * rng.standard_normal(4900))

    passing = np.array([spread(-0.4, 0.5) for _ in range(4)])
    u = spread(0.7, 1.0) + passing
    truth = {"rho1": 0.7, "rho2": -0.4, "sigma2_mu": 1.0, "sigma2_v": 0.5}
    assert estimate_errors(u, weights, fixed=False).model_dump() == pytest.approx(truth, abs=0.05)
    for residuals, fixed in (u, True), (passing[:1], False):
        found = estimate_errors(residuals, weights, fixed=fixed).model_dump()
        assert found == pytest.approx(truth | {"rho1": None, "sigma2_mu": None}, abs=0.05)
