"""Coordinates in which the posterior is close to a standard normal, chosen from the Laplace approximation.

Nothing here changes the posterior: `models.bym2` samples the exact density with its Jacobian, so poor coordinates cost
speed and never correctness. They must suit every (sigma, rho) that a chain visits, so the conditional means and the
pivots of the triangular factor follow sigma and rho, while the factor's off-diagonal part stays as it is at the mode.
How they follow is fitted to Laplace conditionals on a ring around the mode. As in `models.laplace`,
su = sigma * sqrt(rho) and v = sigma**2 * (1 - rho).
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import scipy.sparse as sp
from scipy.optimize import nnls
from scipy.sparse.linalg import spsolve_triangular
from scipy.special import expit, ndtri

from mlflow_bym2.geography.sparse import Triangle
from mlflow_bym2.models.laplace import Conditional, Laplace

_RADIUS = 1.5  # Of the ring, in posterior standard deviations.
_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)
_NEGLIGIBLE, _STRETCH = 1e-4, 8192
_REACH = 4.0  # In standard deviations. Beyond it the fitted quadratics fade, since they would only mislead.


class Coordinates(NamedTuple):
    """The data of the compiled model. Vectors are in the factor's order, and a matrix has one such vector a row."""

    events: np.ndarray
    rate: np.ndarray
    design: np.ndarray
    prior: np.ndarray
    """The fields of `Priors`: sigma_scale, rho_a, rho_b, coefficient_scale."""
    left: np.ndarray
    right: np.ndarray
    edge_weight: np.ndarray
    lone: np.ndarray
    bounds: np.ndarray
    """Where each component starts, and the last one ends."""
    hyper: np.ndarray
    """Mean of (sigma, probit of the angle of rho), then the lower triangle of the root of their covariance."""
    anchor: np.ndarray
    """The constants of `features`."""
    coef_mean: np.ndarray
    coef_variance: np.ndarray
    """Each coefficient's conditional variance is these three rows times (1, su**2, v)."""
    coef_root: np.ndarray
    degree: np.ndarray
    phi_pull: np.ndarray
    """What each area's neighbours add to its mean: a row for each feature, then for each coefficient."""
    pivot_rest: np.ndarray
    pivot_gain: np.ndarray
    pivot_damping: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    """With `starts` and `rows`, the strict lower triangle of the unit factor, by column."""
    to_sum: np.ndarray
    """Within a component, its dot product with the white noise is the sum of the field."""
    centre: np.ndarray
    """eta at the mode."""
    w: np.ndarray
    pseudo: np.ndarray
    """The likelihood is near exp(pseudo * eta - w * eta**2 / 2)."""


def features(su: Any, v: Any, anchor: Any) -> tuple[Any, list[Any]]:
    """The typical size of phi's mean, and the terms of a quadratic in how much a typical area is shrunk.

    It takes numbers or symbols. Everything is bounded and the size is odd in su, as the true conditional means are.
    """
    size, smooth, rough = _shrinkage(su, v, anchor)
    smooth, rough = smooth - anchor[3], rough - anchor[4]
    a, b = anchor[5] * smooth, anchor[6] * smooth + anchor[7] * rough
    near = 1 / (1 + ((a * a + b * b) / _REACH**2) ** 2)
    slope = near**0.25
    return size, [1 + 0 * a, slope * a, slope * b, near * a * a, near * a * b, near * b * b]


def whiten(laplace: Laplace) -> tuple[Coordinates, np.ndarray]:
    """The coordinates, and the position in the graph of each of their areas."""
    mode = laplace.mode()
    ring = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    points = mode + _RADIUS * np.r_[ring, [[0, 0]]] @ _spread(laplace, mode).T
    fits = [laplace.conditional(point) for point in points]
    centre = fits[-1]
    su, v = np.array([(fit.su, fit.v) for fit in fits]).T
    anchor = _anchor(laplace, centre, su, v)
    size, terms = features(su, v, anchor)
    basis = np.column_stack(terms)

    w, degree = centre.w, laplace.degree
    pseudo = w * centre.eta + laplace.events - w

    def pull(fit: Conditional, phi: np.ndarray, response: np.ndarray) -> np.ndarray:
        shrink = 1 / (1 + fit.v * w)
        return (degree + fit.su**2 * shrink * w) * phi - fit.su * shrink * response

    by_feature = np.linalg.pinv(size[:, None] * basis) @ [
        pull(fit, fit.phi, pseudo - w * (laplace.design @ fit.coef)) for fit in fits
    ]
    by_coefficient = pull(centre, centre.phi_on_coef.T, -w * laplace.design.T) / size[-1]

    roots = [np.linalg.inv(np.linalg.cholesky(fit.coef_precision)).T for fit in fits]
    causes = np.column_stack([np.ones(len(fits)), su**2, v])
    variances = np.array([np.diag(root) ** 2 for root in roots]).T
    coef_variance = [nnls(causes / variance[:, None], np.ones(len(fits)))[0] for variance in variances]

    natural = np.column_stack([np.exp(points[:, 0]), ndtri(np.arcsin(np.sqrt(expit(points[:, 1]))) * 2 / np.pi)])
    lower, order = _pruned(laplace.factor.triangle(), laplace.component)
    upper = sp.triu(laplace.precision[order][:, order], 1, "csr").tocoo()
    by_area = {
        "events": laplace.events,
        "rate": laplace.rate,
        "design": laplace.design.T,
        "lone": 1 - laplace.constrained,
        "degree": degree,
        "phi_pull": np.r_[by_feature, by_coefficient].astype(np.float32),
        "centre": centre.eta,
        "w": w,
        "pseudo": pseudo,
    } | _pivots(laplace, centre)
    priors, index = laplace.priors, np.uint32
    coordinates = Coordinates(
        prior=np.array([priors.sigma_scale, priors.rho_a, priors.rho_b, priors.coefficient_scale]),
        left=upper.row.astype(index),
        right=upper.col.astype(index),
        edge_weight=-upper.data,
        bounds=np.r_[0, np.cumsum(np.bincount(laplace.component))].astype(index),
        hyper=np.r_[natural[-1], _ring_root(natural[:-1] - natural[:-1].mean(axis=0))[np.tril_indices(2)]],
        anchor=anchor,
        coef_mean=np.linalg.pinv(basis) @ [fit.coef for fit in fits],
        coef_variance=np.transpose(coef_variance),
        coef_root=roots[-1] / np.diag(roots[-1]),
        starts=lower.indptr.astype(index),
        rows=lower.indices.astype(index),
        values=lower.data,
        to_sum=spsolve_triangular(lower.astype(float), laplace.constrained[order], unit_diagonal=True),
        **{name: values[..., order] for name, values in by_area.items()},
    )
    # One memory layout, so that numba compiles one version.
    return Coordinates(*(np.array(array, order="C") for array in coordinates)), order


def _pruned(triangle: Triangle, component: np.ndarray) -> tuple[sp.csc_matrix, np.ndarray]:
    """The factor without its negligible entries, in single precision, in an order that keeps each component together.

    The fill of an exact factor grows faster than the map. Where there are claims, most of it is all but zero.
    Within a stretch that fits the processor's cache, columns go by depth and length: the next one then seldom waits
    for the last, and its length is foreseen.
    """
    lower = triangle.lower.astype(np.float32)
    lower.data[np.abs(lower.data) < _NEGLIGIBLE] = 0
    lower.eliminate_zeros()
    stretch = np.arange(len(component)) // _STRETCH
    keys = np.diff(lower.indptr), _depths(lower.indptr, lower.indices), stretch, component[triangle.order]
    order = np.lexsort(keys)
    return lower[order][:, order].sorted_indices(), triangle.order[order]


@numba.njit(cache=True)
def _depths(starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The longest chain of columns that each must follow."""
    depth = np.zeros(len(starts) - 1, np.int64)
    for j in range(len(depth)):
        for i in rows[starts[j] : starts[j + 1]]:
            depth[i] = max(depth[i], depth[j] + 1)
    return depth


def _shrinkage(su: Any, v: Any, anchor: Any) -> tuple[Any, Any, Any]:
    shrink = 1 / (1 + v * anchor[1])
    smooth = 1 / (1 + (su / anchor[0]) ** 2 * shrink)
    return su * shrink * smooth, smooth, 1 / (1 + v / anchor[2])


def _anchor(laplace: Laplace, centre: Conditional, su: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The su at which the field is half shrunk, a typical w, a typical variance, and what standardises the features."""
    shrink = 1 / (1 + centre.v * centre.w)
    typical = (centre.w * shrink).sum() / shrink[centre.w > 0].sum()
    # The Rayleigh quotient says how rough the fitted field is. With no field at all, any positive value serves.
    tiny = np.finfo(float).tiny ** 0.25
    roughness = (centre.phi @ (laplace.precision @ centre.phi) + tiny) / (centre.phi**2 @ (centre.w * shrink) + tiny)
    scales = np.array([np.sqrt(roughness / (1 + centre.v * typical)), typical, centre.v + 1 / typical])
    shrunk = np.transpose(_shrinkage(su, v, scales)[1:])
    standardise = np.linalg.inv(_ring_root(shrunk[:-1] - shrunk[-1]))
    return np.r_[scales, shrunk[-1], standardise[np.tril_indices(2)]]


def _ring_root(offsets: np.ndarray) -> np.ndarray:
    """The Cholesky root of the covariance that would put the ring's points at these offsets."""
    covariance = 2 * offsets.T @ offsets / (len(offsets) * _RADIUS**2)
    return np.linalg.cholesky(covariance + np.diag(1e-9 * np.diag(covariance) + 1e-30))


def _pivots(laplace: Laplace, centre: Conditional) -> dict[str, np.ndarray]:
    """Each pivot is taken as rest + su**2 * gain / (1 + v * damping), with its value and slopes right at the mode."""
    shrink, step = 1 / (1 + centre.v * centre.w), 1e-4
    information = centre.su**2 * centre.w * shrink
    triangles = (laplace.refactor(information * (1 + step * part)).triangle() for part in (0, 1, shrink))
    pivot, by_su, by_v = (triangle.pivots[np.argsort(triangle.order)] for triangle in triangles)
    gain = np.clip((by_su - pivot) / step, 1e-12, pivot * (1 - 1e-6))
    kept = np.clip((by_v - pivot) / step / gain, 1e-12, 1)
    return {
        "pivot_rest": pivot - gain,
        "pivot_gain": gain / kept / centre.su**2,
        "pivot_damping": (1 - kept) / kept / centre.v,
    }


def _spread(laplace: Laplace, mode: np.ndarray) -> np.ndarray:
    """A square root of the posterior covariance of (log sigma, logit rho), from the curvature at the mode."""
    steps = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1]]) * [0.05, 0.2]
    a, b = steps.T
    terms = np.column_stack([a * a / 2, a * b, b * b / 2, a, b, np.ones(len(a))])
    aa, ab, bb = np.linalg.lstsq(terms, [-laplace.log_posterior(mode + step) for step in steps])[0][:3]
    curvature, axes = np.linalg.eigh([[aa, ab], [ab, bb]])
    return axes / np.sqrt(np.maximum(curvature, 0.5))
