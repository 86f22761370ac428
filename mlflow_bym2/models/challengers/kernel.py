"""Distance smoothing of the residuals of a GLM, after it is estimated, as rating software does it."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from mlflow_bym2.models.challengers.layout import coordinates
from mlflow_bym2.models.challengers.regression import covariate_glm
from mlflow_bym2.models.challengers.training import Counts, Training

_NEIGHBOURS = 100
_POWERS = (0, 1, 2, 3, 4, 6)
_CLAIMS_FOR_HALF = np.geomspace(1, 4096, 13)


def kernel(training: Training) -> np.ndarray:
    """Z x own A/E + (1 - Z) x the A/E of the nearest areas, weighted by size and an inverse power of distance.

    Z = E / (E + k). The neighbours' A/E is itself shrunk towards 1. The power and both constants are cross-validated.
    """
    base, points = covariate_glm(training), coordinates(training.experience.graph)
    seen = np.flatnonzero(training.whole.expected > 0)
    distance, found = KDTree(points[seen]).query(points, k=np.arange(min(_NEIGHBOURS + 1, len(seen))) + 1)
    near = seen[found]
    others = near != np.arange(len(points))[:, None]
    # In units of the gap to the third nearest, so that one power suits both a city and a moor.
    gap = np.maximum(distance[:, min(3, len(seen) - 1), None], 1e-12)
    closeness = 2 / (1 + distance / gap)

    def around(counts: Counts, power: int) -> Counts:
        weight = others * closeness**power
        return Counts((weight * counts.claims[near]).sum(1), (weight * (counts.expected * base)[near]).sum(1))

    def smoothed(counts: Counts, nearby: Counts, k_own: float, k_near: float) -> np.ndarray:
        local = (nearby.claims + k_near) / (nearby.expected + k_near)
        return base * (counts.claims + k_own * local) / (counts.expected * base + k_own)

    losses = {}
    for power in _POWERS:
        whole = around(training.whole, power)
        splits = [(held, training.whole - held, whole - around(held, power)) for held in training.folds]
        for ks in product(_CLAIMS_FOR_HALF, _CLAIMS_FOR_HALF[::2]):
            losses[power, *ks] = sum(held.loss(smoothed(rest, nearby, *ks)) for held, rest, nearby in splits)
    power, k_own, k_near = min(losses, key=losses.__getitem__)
    return smoothed(training.whole, around(training.whole, power), k_own, k_near)
