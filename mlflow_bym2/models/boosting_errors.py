"""The spatial errors of a panel: their estimates by moments, and the transform that removes them.

    u_t = u1 + u2_t        u1 = rho1 W u1 + mu        u2_t = rho2 W u2_t + v_t

Arrays are (periods, areas) or (periods, areas, columns). W is sparse, and nothing of areas x areas is dense.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
from scipy.optimize import least_squares

from mlflow_bym2.geography.sparse import Factor
from mlflow_bym2.schema.screening import SpatialErrors

NEGLIGIBLE = 1e-8
"""As a variance of the standardised response."""

_MOST_RHO = 0.999


def estimate_errors(residuals: np.ndarray, weights: sp.csr_array, *, fixed: bool) -> SpatialErrors:
    """Variation within areas gives rho2, and what is left between them gives rho1."""
    periods = len(residuals)

    def within(p: np.ndarray, q: np.ndarray) -> float:
        return ((p - p.mean(axis=0)) * q).mean() * periods / (periods - 1)

    def between(p: np.ndarray, q: np.ndarray) -> float:
        return (p.mean(axis=0) * q.mean(axis=0)).mean() - within(p, q) / periods

    rho2, sigma2_v = _moments(residuals, weights, within if periods > 1 else lambda p, q: (p * q).mean())
    if fixed or periods == 1:
        return SpatialErrors(rho2=rho2, sigma2_v=sigma2_v)
    rho1, sigma2_mu = _moments(residuals, weights, between)
    if sigma2_mu < NEGLIGIBLE:
        return SpatialErrors(rho2=rho2, sigma2_mu=0, sigma2_v=sigma2_v)
    return SpatialErrors(rho1=rho1, rho2=rho2, sigma2_mu=sigma2_mu, sigma2_v=sigma2_v)


def whitened(columns: np.ndarray, weights: sp.csr_array, errors: SpatialErrors, *, fixed: bool) -> Iterator[np.ndarray]:
    """The Cochrane-Orcutt transform of Z, as blocks with a row for each area, whose Gram matrices add to Z' Omega^-1 Z.

    With A = I - rho1 W, B = I - rho2 W, a = A'A, b = B'B, s = T sigma2_mu and v = sigma2_v, the areas' means have the
    precision T M, where M = (s a^-1 + v b^-1)^-1 = a K^-1 b and K = s b + v a is sparse. Writing M as M M^-1 M splits
    it into the squares of sqrt(s) A K^-1 b and sqrt(v) B K^-1 a. Unlike a Cholesky factor's, each of their rows
    belongs to one area and does not depend on the areas' order, so a block of areas can be held out.
    """
    first, second = (sp.eye_array(weights.shape[0]) - rho * weights for rho in (errors.rho1 or 0, errors.rho2))
    periods, mean = len(columns), columns.mean(axis=0)
    s, v = periods * (errors.sigma2_mu or 0), errors.sigma2_v
    for period in columns:
        yield second @ (period - mean) / np.sqrt(v)
    if not fixed:
        a, b = first.T @ first, second.T @ second
        factor = Factor(s * b + v * a)
        yield np.sqrt(periods * s) * first @ factor.solve(b @ mean)
        yield np.sqrt(periods * v) * second @ factor.solve(a @ mean)


def _moments(
    u: np.ndarray, weights: sp.csr_array, inner: Callable[[np.ndarray, np.ndarray], float]
) -> tuple[float, float]:
    """With e = u - rho W u and f = W e, least squares of <e, e> = s2, <f, f> = s2 tr(W'W) / n and <f, e> = 0."""
    lagged = u @ weights.T
    powers = u, lagged, lagged @ weights.T
    products = np.array([[inner(p, q) for q in powers] for p in powers])
    size, trace = np.abs(products).max(), (weights.data**2).sum() / weights.shape[0]
    if not products[1:].any():  # With no neighbours, or no residual, rho has no meaning.
        return 0, max(0, products[0, 0])

    def conditions(guess: np.ndarray) -> np.ndarray:
        rho, s2 = guess
        e, f = np.array([[1, -rho, 0], [0, 1, -rho]])
        return np.array([e @ products @ e, f @ products @ f, f @ products @ e]) / size - s2 * np.array([1, trace, 0])

    bounds = [-_MOST_RHO, 0], [_MOST_RHO, np.inf]
    rho, s2 = least_squares(conditions, [0, 0.25], bounds=bounds, ftol=1e-14, xtol=1e-14, gtol=1e-14).x
    return rho, s2 * size
