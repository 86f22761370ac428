"""Penalised Poisson regressions: a level for each district, and a smooth surface."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from sklearn.cluster import kmeans_plusplus
from sklearn.linear_model import PoissonRegressor

from mlflow_bym2.models.challengers.layout import coordinates, districts, has_districts
from mlflow_bym2.models.challengers.training import Counts, Training

_KNOTS = 600
_BLOCK_SIZES = (3, 8, 20, 60)


def district_glm(training: Training) -> np.ndarray:
    """A ridge-penalised level for each district. On a map without districts, the size of the blocks is tuned too."""
    graph = training.experience.graph
    designs = []
    for size in _BLOCK_SIZES[: 1 if has_districts(graph) else None]:
        district = districts(graph, size)
        designs.append(sp.csr_array((np.ones(len(district)), (np.arange(len(district)), district))))
    return _tuned(designs, training, np.geomspace(0.02, 2, 9))


def gam(training: Training) -> np.ndarray:
    """A low-rank thin-plate spline (Ruppert, Wand and Carroll, 2003), with knots that are dense where the areas are."""
    points = coordinates(training.experience.graph)
    distinct = np.unique(points[training.whole.expected > 0], axis=0)
    knots = kmeans_plusplus(distinct, min(_KNOTS, max(len(distinct) // 3, 1)), n_local_trials=1, random_state=0)[0]
    squares, between = cdist(points, knots, "sqeuclidean"), cdist(knots, knots, "sqeuclidean")
    # Taking out the plane makes the bending energy positive, and its inverse root then makes that a ridge penalty.
    free = np.linalg.svd(np.c_[np.ones(len(knots)), knots])[0][:, 3:]
    energy, shapes = np.linalg.eigh(free.T @ xlogy(between, between) @ free)
    kept = energy > 1e-12 * energy.max(initial=0)
    basis = xlogy(squares, squares, out=squares) @ (free @ shapes[:, kept] / np.sqrt(energy[kept]))
    return _tuned([np.c_[points, basis]], training, np.geomspace(0.01, 100, 11))


def covariate_glm(training: Training) -> np.ndarray:
    if not training.covariates.size:
        return np.full(len(training.whole.claims), training.whole.level)
    return next(_path(np.zeros((len(training.covariates), 0)), training, training.whole, [1.0]))


def _tuned(designs: Sequence[Any], training: Training, scales: np.ndarray) -> np.ndarray:
    """The design and the prior scale of its coefficients that best predict each fold from the others."""
    folds, tried = training.held_in_turn, []
    for at, design in enumerate(designs):
        losses: list[float] = []
        paths = [_path(design, training, training.whole - held, scales) for held in folds]
        for scale in scales:
            losses.append(sum(held.loss(next(path)) for held, path in zip(folds, paths, strict=True)))
            tried.append((losses[-1], at, scale))
            if len(losses) > 2 and losses[-1] > losses[-2] > losses[-3]:
                break
    _, at, scale = min(tried)
    return next(_path(designs[at], training, training.whole, [scale]))


def _path(design: Any, training: Training, counts: Counts, scales: Any) -> Iterator[np.ndarray]:
    """Each area's factor under each scale. Covariates are linear, with a scale of 1."""
    seen, sparse = counts.expected > 0, sp.issparse(design)
    if not counts.claims.any():
        yield from (np.full(len(seen), counts.level) for _ in scales)
        return
    weight = counts.expected[seen]
    model = PoissonRegressor(solver="lbfgs" if sparse else "newton-cholesky", max_iter=1000, tol=1e-6, warm_start=True)
    for scale in scales:
        # The library minimises half the mean deviance plus alpha |coef|^2 / 2.
        model.set_params(alpha=1 / (scale**2 * weight.sum()))
        covariates = training.covariates / scale
        whole = sp.hstack([covariates, design], format="csr") if sparse else np.c_[covariates, design]
        yield model.fit(whole[seen], counts.claims[seen] / weight, sample_weight=weight).predict(whole)
