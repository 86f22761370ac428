"""How a posterior moves under other priors: by Pareto-smoothed importance sampling, or by sampling it again."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import xlog1py, xlogy

from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.schema.assessment import Sensitivity
from mlflow_bym2.schema.fit import Priors

if TYPE_CHECKING:
    from mlflow_bym2.models.sampler import Fit

PARETO_K = 0.7
"""Above this, importance weights cannot be trusted (Vehtari, Simpson, Gelman, Yao and Gabry, 2024)."""

_FEWEST_EFFECTIVE = 0.1


def alternatives(priors: Priors) -> dict[str, Priors]:
    """Half the scale for sigma. A uniform rho or, where that is the prior already, Jeffreys'."""
    scale = priors.sigma_scale / 2
    name, shape = ("Beta(0.5, 0.5)", 0.5) if priors.rho_a == priors.rho_b == 1 else ("Uniform(0, 1)", 1.0)
    return {
        f"sigma ~ HalfNormal({scale:g})": priors.model_copy(update={"sigma_scale": scale}),
        f"rho ~ {name}": priors.model_copy(update={"rho_a": shape, "rho_b": shape}),
    }


def sensitivities(part: str, fit: "Fit", exposure: np.ndarray) -> Iterator[Sensitivity]:
    sigma, rho, effect = _means(fit)
    for name, priors in alternatives(fit.problem.priors).items():
        weights, k = smoothed_weights(_log_prior(fit, priors) - _log_prior(fit, fit.problem.priors))
        if weights is None:
            from mlflow_bym2.models.sampler import sample

            new_sigma, new_rho, new_effect = _means(sample(replace(fit.problem, priors=priors), fit.sampling))
        else:
            new_sigma, new_rho, new_effect = _means(fit, weights)
        moved = new_effect - effect
        yield Sensitivity(
            part=part,
            prior=name,
            method="refitted" if weights is None else "reweighted",
            pareto_k=k,
            sigma_change=new_sigma / sigma - 1,
            rho_change=new_rho - rho,
            table_change=np.average(np.abs(moved - np.average(moved, weights=exposure)), weights=exposure),
        )


def smoothed_weights(log_ratio: np.ndarray) -> tuple[np.ndarray | None, float | None]:
    """Normalised weights, or None where they cannot be trusted, and Pareto's k."""
    from arviz_stats.base import array_stats

    try:
        log_weights, k = array_stats.psislw(-log_ratio.ravel())  # psislw negates its input.
    except ValueError:  # Too few draws, or constant ones, have no tail to fit.
        return None, None
    weights = np.exp(log_weights)
    trusted = k <= PARETO_K and 1 / (weights @ weights) >= _FEWEST_EFFECTIVE * len(weights)
    return weights if trusted else None, float(k) if np.isfinite(k) else None


def _log_prior(fit: "Fit", priors: Priors) -> np.ndarray:
    sigma, rho = fit.scalars["sigma"], np.clip(fit.scalars["rho"].astype(float), 1e-15, 1 - 1e-15)
    return -0.5 * (sigma / priors.sigma_scale) ** 2 + xlogy(priors.rho_a - 1, rho) + xlog1py(priors.rho_b - 1, -rho)


def _means(fit: "Fit", weights: np.ndarray | None = None) -> tuple[float, float, np.ndarray]:
    """Of sigma, rho and each area's log effect."""
    count = fit.scalars["sigma"].size
    weights = np.full(count, 1 / count) if weights is None else weights
    effect = LogFactor.of(fit.effect).means(weights)
    return weights @ fit.scalars["sigma"].ravel(), weights @ fit.scalars["rho"].ravel(), effect
