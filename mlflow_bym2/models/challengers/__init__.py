"""The methods that BYM2 must beat. Each tunes itself on the claims that it is given, and sees no others."""

from collections.abc import Callable

import numpy as np

from mlflow_bym2.models.challengers.boosted import gbm
from mlflow_bym2.models.challengers.kernel import kernel
from mlflow_bym2.models.challengers.regression import district_glm, gam
from mlflow_bym2.models.challengers.simple import credibility, flat
from mlflow_bym2.models.challengers.training import Training
from mlflow_bym2.models.protocol import Estimate, Experience, Smoother

CHALLENGERS: dict[str, Callable[[Training], np.ndarray]] = {
    method.__name__: method for method in (flat, credibility, district_glm, gam, gbm, kernel)
}


def challenger(name: str, *, decay: float = 1.0, seed: int = 0) -> Smoother:
    """Old periods are weighted by `decay`, as BYM2's are, so that a comparison is of the smoothing alone."""

    def smoother(experience: Experience, /) -> Estimate:
        return Estimate(CHALLENGERS[name](Training(experience, decay, seed)))

    return smoother
