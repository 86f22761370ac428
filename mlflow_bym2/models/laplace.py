"""The sparse Laplace approximation of BYM2. It chooses the sampler's coordinates, and stands in for NUTS in refits.

    eta = design @ coef + su * phi + sqrt(v) * theta,    su = sigma * sqrt(rho),    v = sigma**2 * (1 - rho)

Given (su, v), theta is eliminated area by area and coef by its Schur complement. That leaves phi with the precision
Q + diag(su**2 * w / (1 + v * w)), where w is the likelihood's curvature. It is block diagonal by component, so a single
kriging vector meets every sum-to-zero constraint, however many components there are.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit

from mlflow_bym2.geography.sparse import Factor
from mlflow_bym2.models.likelihood import Likelihood
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.protocol import Estimate, Experience
from mlflow_bym2.schema.fit import Priors

_JITTER = 1e-8  # Keeps the precision of a component with no exposure definite.
_BOUNDS = [(-7.0, 2.5), (-9.0, 9.0)]


@dataclass(frozen=True)
class Conditional:
    """The Gaussian approximation of (phi, coef) at one (su, v)."""

    su: float
    v: float
    eta: np.ndarray
    w: np.ndarray
    phi: np.ndarray
    coef: np.ndarray
    coef_precision: np.ndarray
    phi_on_coef: np.ndarray
    """How the mean of phi moves with each coefficient."""
    krige: np.ndarray
    """Takes a component's sum out of its areas. It adds up to 1 in each component, and is 0 in a lone area."""
    sum_variance: np.ndarray
    """The variance that each component's sum would have without its constraint."""
    log_height: float
    """The log marginal likelihood, but for the determinant of phi's precision, which `log_posterior` adds."""


class Laplace:
    """`hyper` is always (log sigma, logit rho).

    `factor` is of the precision of phi given coef, without its constraints, as the latest conditional left it.
    """

    def __init__(self, problem: Problem) -> None:
        graph, likelihood, n = problem.graph, problem.likelihood, len(problem.graph.ids)
        lone = 1.0 * (np.bincount(graph.component)[graph.component] == 1)
        self.precision = sp.diags_array(graph.scale[graph.component]) @ graph.laplacian() + sp.diags_array(lone)
        self.degree, self.factor = self.precision.diagonal(), Factor(self.precision + sp.eye_array(n))
        self.component, self.constrained = graph.component, 1 - lone
        self.events, self.rate, self.sign = likelihood.events, likelihood.rate, likelihood.sign
        self.design, self.priors = problem.design, problem.priors
        self._totals = sp.csr_array((np.ones(n), (self.component, np.arange(n))))
        self._eta = np.log((self.events + 1) / (self.rate + self.rate.sum() / max(self.events.sum(), 1)))

    def conditional(self, hyper: np.ndarray) -> Conditional:
        """Newton's method, from where the last call ended."""
        sigma, rho = np.exp(hyper[0]), expit(hyper[1])
        for _ in range(100):
            fit = self._newton_step(sigma * np.sqrt(rho), sigma**2 * (1 - rho))
            step = fit.eta - self._eta
            self._eta = self._eta + np.clip(step, -2, 1)
            if np.abs(step).max() < 1e-3:
                break
        return fit

    def log_prior(self, hyper: np.ndarray) -> float:
        priors = self.priors
        of_sigma = hyper[0] - 0.5 * (np.exp(hyper[0]) / priors.sigma_scale) ** 2
        return of_sigma - priors.rho_a * np.logaddexp(0, -hyper[1]) - priors.rho_b * np.logaddexp(0, hyper[1])

    def log_posterior(self, hyper: np.ndarray) -> float:
        height = self.conditional(hyper).log_height
        return height - 0.5 * np.log(self.factor.triangle().pivots).sum() + self.log_prior(hyper)

    def mode(self) -> np.ndarray:
        options = {"initial_tr_radius": 0.5, "final_tr_radius": 0.01}
        start = [np.log(0.3), 1.0]
        return minimize(lambda h: -self.log_posterior(h), start, method="COBYQA", bounds=_BOUNDS, options=options).x

    def estimate(self, hyper: np.ndarray) -> Estimate:
        """Each area's mean factor, corrected to second order for the likelihood's skew."""
        fit = self.conditional(hyper)
        shrink, covariance = 1 / (1 + fit.v * fit.w), np.linalg.inv(fit.coef_precision)
        loading = self.design + fit.su * fit.phi_on_coef
        of_phi = self.factor.inverse_diagonal() - fit.krige**2 * fit.sum_variance[self.component]
        variance = shrink**2 * (fit.su**2 * of_phi + np.sum(loading @ covariance * loading, axis=1)) + fit.v * shrink
        pull = -0.5 * shrink * fit.w * variance
        smooth = fit.su**2 * self._constrain(self.factor.solve(pull[:, None]), fit.krige)[:, 0]
        mean = fit.eta + shrink * (smooth + loading @ (covariance @ (loading.T @ pull))) + fit.v * pull
        rebased = np.maximum(variance - 1 / (fit.w.sum() + self.priors.coefficient_scale**-2), 0)
        factor = np.exp(self.sign * mean + variance / 2)
        return Estimate(factor, np.sqrt(rebased), float(np.exp(hyper[0])), float(expit(hyper[1])))

    def refactor(self, information: np.ndarray) -> Factor:
        """Make `factor` that of the prior precision of phi plus each area's information about it."""
        self.factor.set_diagonal(self.degree + information + _JITTER)
        return self.factor

    def _constrain(self, columns: np.ndarray, krige: np.ndarray) -> np.ndarray:
        return columns - krige[:, None] * (self._totals @ columns)[self.component]

    def _newton_step(self, su: float, v: float) -> Conditional:
        design, prior = self.design, self.priors.coefficient_scale**-2
        w = self.rate * np.exp(self._eta)
        pseudo = w * self._eta + self.events - w
        shrink = 1 / (1 + v * w)
        weighted = (w * shrink)[:, None] * design
        factor = self.refactor(su**2 * w * shrink)
        solved = factor.solve(np.column_stack([np.ones(len(w)), su * shrink * pseudo, -su * weighted]))
        sum_variance = self._totals @ solved[:, 0]
        krige = self.constrained * solved[:, 0] / sum_variance[self.component]
        solved = self._constrain(solved[:, 1:], krige)
        phi_on_coef = solved[:, 1:]
        loading = design + su * phi_on_coef
        coef_precision = prior * np.eye(design.shape[1]) + weighted.T @ loading
        coef = np.linalg.solve(coef_precision, loading.T @ (shrink * pseudo))
        phi = solved[:, 0] + phi_on_coef @ coef
        smooth = design @ coef + su * phi
        residual = shrink * (pseudo - w * smooth)
        eta = smooth + v * residual
        penalty = phi @ (self.precision @ phi) + prior * coef @ coef + v * residual @ residual
        log_determinant = (
            np.log(sum_variance[self._totals @ self.constrained > 0]).sum()
            + np.linalg.slogdet(coef_precision)[1]
            - np.log(shrink).sum()
        )
        likelihood = self.events @ eta - self.rate @ np.exp(np.minimum(eta, 50))
        log_height = likelihood - 0.5 * (penalty + log_determinant)
        return Conditional(su, v, eta, w, phi, coef, coef_precision, phi_on_coef, krige, sum_variance, log_height)


def approximate(
    experience: Experience, priors: Priors | None = None, decay: float = 1.0, *, at: tuple[float, float] | None = None
) -> Estimate:
    """BYM2 claim frequency by Laplace, with (sigma, rho) at their posterior mode, or at `at`."""
    likelihood = Likelihood(*experience.pooled(decay))
    laplace = Laplace(Problem.of(experience.graph, likelihood, experience.covariates, priors or Priors()))
    return laplace.estimate(laplace.mode() if at is None else hyper_of(*at))


def hyper_of(sigma: float, rho: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.clip(np.log([sigma, np.divide(rho, 1 - rho)]), *np.transpose(_BOUNDS))
