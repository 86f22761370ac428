"""Whether the data look like what the fitted model would simulate, and whether neighbours' residuals are alike."""

import numpy as np

from mlflow_bym2.evidence.intervals import BOUNDS, LogFactor
from mlflow_bym2.geography.moran import moran, moran_of_residuals
from mlflow_bym2.models.parts import PartData
from mlflow_bym2.schema.fit import PredictiveCheck
from mlflow_bym2.schema.geography import Moran

_REPLICATES = 200
_MOST_CELLS = 25_000


def predictive_checks(part: PartData, effect: LogFactor, seed: int) -> tuple[PredictiveCheck, ...]:
    """Over cells of one area and one period; in a larger book, over a seeded sample of 25,000 of them."""
    rng, shape = np.random.default_rng(seed), part.problem.likelihood.shape
    period, area = np.nonzero(part.scale if shape is None else part.claims)
    chosen = np.sort(rng.permutation(len(area))[:_MOST_CELLS])
    at = period[chosen], area[chosen]
    claims, scale, draws = part.claims[at], part.scale[at], effect.thinned(_REPLICATES)[at[1]].T

    def statistics(factor: np.ndarray | None) -> dict[str, float]:
        if shape is None:
            counts = claims if factor is None else rng.poisson(np.minimum(scale * factor, 1e15))
            return {
                "dispersion": np.mean((counts - scale) ** 2 / scale),
                "share with no claim": np.mean(counts == 0),
                "most claims": counts.max(),
            }
        cost = scale / claims if factor is None else factor * rng.gamma(shape * claims) / (shape * claims)
        return {
            "dispersion": np.mean(claims * (cost - 1) ** 2),
            "share under half the mean cost": np.mean(cost < 0.5),
            "highest mean cost": cost.max(),
        }

    simulated = np.array([list(statistics(np.exp(draw.astype(float))).values()) for draw in draws])
    return tuple(
        PredictiveCheck(statistic=name, observed=observed, lower=lower, upper=upper, p=np.mean(values >= observed))
        for (name, observed), values, lower, upper in zip(
            statistics(None).items(), simulated.T, *np.quantile(simulated, BOUNDS, axis=0), strict=True
        )
    )


def residual_moran(part: PartData, factor: np.ndarray | float, seed: int) -> Moran:
    """Moran's I of what `factor` leaves unexplained. A factor of 1 gives the test before the fit."""
    graph, claims, scale = part.problem.graph, part.claims.sum(axis=0), part.scale.sum(axis=0)
    if part.measure == "frequency":
        return moran(graph, claims, scale * factor, seed=seed)
    relative = scale / factor
    with np.errstate(invalid="ignore", divide="ignore"):
        residuals = (relative * claims.sum() / relative.sum() - claims) / np.sqrt(claims)
    return moran_of_residuals(graph, residuals, seed=seed)
