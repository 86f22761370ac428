"""Gradient-boosted trees on the area's position and its target encoding."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from mlflow_bym2.models.challengers.layout import coordinates, districts
from mlflow_bym2.models.challengers.training import Counts, Training

_MOST_TREES = 250
_PRIOR_CLAIMS = 10
_DISTRICT_SIZE = 8


def gbm(training: Training) -> np.ndarray:
    """An area is encoded by its own A/E and its district's. Each fold is fitted from the other folds' encoding.

    The number of trees is chosen on folds that are in neither the fit nor the encoding.
    """
    graph, seen = training.experience.graph, training.whole.expected > 0
    points, district = coordinates(graph), districts(graph, _DISTRICT_SIZE)
    # Trees cut along axes, so they are given the diagonals as well.
    fixed = np.c_[points, points @ [[1, 1], [1, -1]], training.covariates, np.log1p(training.whole.expected)]

    def features(counts: Counts) -> np.ndarray:
        by_district = (np.bincount(district, each)[district] for each in (counts.claims, counts.expected))
        encodings = [
            (claims + _PRIOR_CLAIMS) / (expected * counts.level + _PRIOR_CLAIMS)
            for claims, expected in ((counts.claims, counts.expected), by_district)
        ]
        return np.c_[*encodings, fixed]

    def fit(folds: list[Counts], trees: int) -> tuple[HistGradientBoostingRegressor, np.ndarray]:
        """The model, and the features to which it is applied: each fold's, one under another."""
        total = sum(folds[1:], folds[0])
        rows, used = np.concatenate([features(total - fold) for fold in folds]), np.tile(seen, len(folds))
        weight = np.concatenate([fold.expected[seen] for fold in folds])
        model = HistGradientBoostingRegressor(
            loss="poisson",
            learning_rate=0.05,
            max_iter=trees,
            max_leaf_nodes=12,
            min_samples_leaf=max(seen.sum() // 100, 20),
            l2_regularization=_PRIOR_CLAIMS,
            monotonic_cst=[1, 1] + [0] * fixed.shape[1],
            early_stopping=False,
            random_state=0,
        )
        return model.fit(rows[used], np.concatenate([fold.claims[seen] for fold in folds]) / weight, weight), rows

    if sum(fold.claims.any() for fold in training.folds) < 2:
        return np.full(len(seen), training.whole.level)
    losses = np.zeros(_MOST_TREES)
    for held in training.held_in_turn:
        model, rows = fit([fold for fold in training.folds if fold is not held], _MOST_TREES)
        losses += [held.loss(each.reshape(-1, len(seen)).mean(axis=0)) for each in model.staged_predict(rows)]
    model, rows = fit(training.folds, int(np.argmin(losses)) + 1)
    return model.predict(rows).reshape(len(training.folds), -1).mean(axis=0)
