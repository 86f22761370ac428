"""The two methods that know nothing of the map."""

import numpy as np

from mlflow_bym2.models.challengers.training import Training


def flat(training: Training) -> np.ndarray:
    return np.full(len(training.whole.claims), training.whole.level)


def credibility(training: Training) -> np.ndarray:
    """Bühlmann-Straub, with its unbiased variance estimators. With one period the within variance is Poisson's."""
    age = np.arange(len(training.experience.claims))[::-1, None]
    claims, expected = (training.decay**age * x for x in (training.experience.claims, training.experience.expected))
    weight, level = expected.sum(axis=0), claims.sum() / expected.sum()
    seen = weight > 0
    own = np.divide(claims.sum(axis=0), weight, out=np.zeros(len(weight)), where=seen)
    cells = expected > 0
    freedom = cells.sum() - seen.sum()
    within = np.sum((claims - expected * own)[cells] ** 2 / expected[cells]) / freedom if freedom else level
    spread = weight.sum() - weight @ weight / weight.sum()
    between = (weight @ (own - level) ** 2 - (seen.sum() - 1) * within) / spread if seen.sum() > 1 else 0.0
    if between <= 0:
        return flat(training)
    z = np.divide(weight, weight + within / between, out=np.zeros(len(weight)), where=seen)
    return z * own + (1 - z) * (z @ own / z.sum())
