"""The posterior of each scalar and the health of the sampler, by ArviZ."""

import numpy as np
import polars as pl
from arviz_stats.base import array_stats

from mlflow_bym2.evidence.intervals import BOUNDS
from mlflow_bym2.models.sampler import Fit
from mlflow_bym2.schema.fit import Parameter, Rung


def parameters(fit: Fit) -> dict[str, Parameter]:
    return {name: parameter(draws) for name, draws in fit.scalars.items()}


def parameter(draws: np.ndarray) -> Parameter:
    """From (chains, draws). ArviZ gives constant draws a full sample size; here they have no diagnostics."""
    lower, upper = np.quantile(draws, BOUNDS)
    found = {"mean": draws.mean(), "sd": draws.std(ddof=1), "lower": lower, "upper": upper}
    if np.ptp(draws) > 0:
        with np.errstate(all="ignore"):
            found |= {
                "r_hat": array_stats.rhat(draws),
                "ess_bulk": array_stats.ess(draws),
                "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
                "mcse": array_stats.mcse(draws),
            }
    return Parameter(**{name: _finite(value) for name, value in found.items()})


def rung(fit: Fit) -> Rung:
    sampling, statistics = fit.sampling, fit.statistics
    return Rung(
        **sampling.model_dump(include={"chains", "draws", "tune", "target_accept"}),
        divergences=int(statistics["diverging"].sum()),
        bfmi=_finite(np.min(array_stats.bfmi(statistics["energy"]))),
        gradients_per_draw=statistics["n_steps"].mean(),
    )


def traces(part: str, fit: Fit) -> pl.DataFrame:
    chain, draw = np.indices(fit.statistics["energy"].shape, np.int32).reshape(2, -1)
    return pl.concat(
        pl.DataFrame({"part": part, "parameter": name, "chain": chain, "draw": draw, "value": values.ravel()})
        for name, values in (fit.scalars | {"energy": fit.statistics["energy"]}).items()
    )


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
