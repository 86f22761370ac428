"""Coordinates in which the posterior is close to a standard normal, chosen from the Laplace approximation.

Nothing here changes the posterior: `models.bym2` samples the exact density with its Jacobian, so poor coordinates cost
speed and never correctness. They must suit every (sigma, rho) that a chain visits, so the conditional means and the
pivots of the triangular factor follow sigma and rho, while the factor's off-diagonal part stays as it is at the mode.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve_triangular
from scipy.special import expit, ndtri
from scipy.optimize import nnls

from mlflow_bym2.models.laplace import Conditional, Laplace
import os
K=lambda k,d: float(os.environ.get(k,d))


class Coordinates(NamedTuple):
    """The data of the compiled model. Vectors are in the Laplace fit's order; a matrix has one such vector a row."""

    events: np.ndarray
    rate: np.ndarray
    design: np.ndarray
    prior: np.ndarray
    left: np.ndarray
    right: np.ndarray
    edge_weight: np.ndarray
    lone: np.ndarray
    bounds: np.ndarray
    hyper: np.ndarray
    anchor: np.ndarray
    coef_mean: np.ndarray
    degree: np.ndarray
    coef_variance: np.ndarray
    coef_root: np.ndarray
    phi_mean: np.ndarray
    pivot_rest: np.ndarray
    pivot_gain: np.ndarray
    pivot_damping: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    to_sum: np.ndarray
    w: np.ndarray
    pseudo: np.ndarray


def information(su, v, anchor):
    su0, w = anchor[0], anchor[1]
    shrink = 1 / (1 + v * w)
    t = (su / su0) ** 2 * shrink
    return su * shrink / (1 + t), 1 / (1 + t), 1 / (1 + v / anchor[-1])


def features(su: Any, v: Any, anchor: Any) -> tuple[Any, list[Any]]:
    odd, x, y = information(su, v, anchor)
    x, y = x - anchor[2], y - anchor[3]
    a, b = anchor[4] * x, anchor[5] * x + anchor[6] * y
    near = 1 / (1 + ((a * a + b * b) / anchor[7]) ** 2)
    lin = 1 / (1 + ((a * a + b * b) / anchor[8]) ** 2) ** 0.25
    return odd, [1 + 0 * a, lin * a, lin * b, near * a * a, near * a * b, near * b * b]


def whiten(laplace: Laplace) -> Coordinates:
    mode = laplace.mode()
    root = _spread(laplace, mode)
    ring = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    R = K('R', 1.5)
    points = mode + R * np.r_[np.column_stack([np.cos(ring), np.sin(ring)]), [[0, 0]]] @ root.T
    *around, centre = fits = [laplace.conditional(point) for point in points]
    shrink = 1 / (1 + centre.v * centre.w)
    a = centre.w * shrink
    su, v = np.array([(f.su, f.v) for f in fits]).T
    anchor = np.array([0, wb := a.sum() / shrink[centre.w > 0].sum(), vb := centre.v + 1 / wb])
    anchor[0] = K('A',1) * np.sqrt(centre.phi @ (laplace.precision @ centre.phi) / (centre.phi**2 @ a) / (1 + centre.v * anchor[1]))
    xy = np.array(information(su, v, anchor)[1:])
    d = xy[:, :-1] - xy[:, -1:]
    white = np.linalg.inv(np.linalg.cholesky(d @ d.T / 4 / R**2))
    anchor = np.r_[anchor[:2], xy[:, -1], white[np.tril_indices(2)], K('N',3)**2, K('L',100)**2, vb]
    odd, terms = features(su, v, anchor)
    odd0 = odd[-1]
    basis = np.column_stack(terms)
    solve = np.linalg.pinv(basis)
    info = centre.su**2 * a
    pivot = centre.factor.U.diagonal()
    gain, own = ((laplace.factor(info * (1 + 1e-4 * part)).U.diagonal() - laplace.factor(info).U.diagonal()) / 1e-4 for part in (1, shrink))
    gain = np.clip(gain, 1e-12, pivot * (1 - 1e-6)); own = np.clip(own / gain, 1e-12, 1)
    lower = sp.tril(centre.factor.L, -1).tocsc().astype(np.float32)
    upper = sp.triu(laplace.precision, 1).tocoo()
    natural = np.column_stack([np.exp(points[:, 0]), ndtri(np.arcsin(np.sqrt(expit(points[:, 1]))) * 2 / np.pi)])
    priors = laplace.priors
    degree = laplace.precision.diagonal()
    pseudo = centre.w * centre.eta + laplace.events - centre.w
    def pull(f):
        c = 1 / (1 + f.v * centre.w)
        return (degree + f.su**2 * c * centre.w) * f.phi - f.su * c * (pseudo - centre.w * (laplace.design @ f.coef))
    index = np.uint32
    return Coordinates(
        events=laplace.events,
        rate=laplace.rate,
        design=laplace.design.T.copy(),
        prior=np.array([priors.sigma_scale, priors.rho_a, priors.rho_b, priors.coefficient_scale]),
        hyper=np.r_[natural[-1], np.linalg.cholesky(np.cov(natural[:-1].T, bias=True) * 2 / R**2)[np.tril_indices(2)]],
        anchor=anchor,
        coef_mean=solve @ np.array([f.coef for f in fits]),
        degree=degree,
        coef_variance=np.array([nnls(np.column_stack([np.ones(9), su**2, v]) / c[:, None], np.ones(9))[0] for c in np.array([np.diag(_root(f)) ** 2 for f in fits]).T]).T.copy(),
        coef_root=_root(centre) / np.diag(_root(centre)),
        phi_mean=np.r_[np.linalg.pinv(odd[:, None] * basis) @ np.array([pull(f) for f in fits]), ((degree + info)[:, None] * centre.phi_on_coef + centre.su * a[:, None] * laplace.design).T / odd0],
        pivot_rest=pivot - gain,
        pivot_gain=gain / own / centre.su**2,
        pivot_damping=(1 - own) / own / centre.v,
        starts=lower.indptr.astype(index),
        rows=lower.indices.astype(index),
        values=lower.data,
        bounds=np.r_[0, np.cumsum(np.bincount(laplace.component))].astype(index),
        to_sum=spsolve_triangular(lower.astype(float), laplace.constrained, unit_diagonal=True),
        left=upper.row.astype(index),
        right=upper.col.astype(index),
        edge_weight=-upper.data,
        lone=1 - laplace.constrained,
        w=centre.w,
        pseudo=centre.w * centre.eta + laplace.events - centre.w,
    )


def _root(fit: Conditional) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(fit.coef_precision)).T


def _spread(laplace: Laplace, mode: np.ndarray) -> np.ndarray:
    """A square root of the posterior covariance of (log sigma, logit rho), from the curvature at the mode."""
    steps = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1]]) * [0.05, 0.2]
    a, b = steps.T
    terms = np.column_stack([a * a / 2, a * b, b * b / 2, a, b, np.ones(len(a))])
    aa, ab, bb = np.linalg.lstsq(terms, [-laplace.log_posterior(mode + step) for step in steps])[0][:3]
    curvature, axes = np.linalg.eigh([[aa, ab], [ab, bb]])
    return axes / np.sqrt(np.maximum(curvature, 0.5))
