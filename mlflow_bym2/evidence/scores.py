"""How well tables predict held-out claims. Each is first scaled to those claims' total, so only its shape counts."""

from collections.abc import Mapping

import numpy as np
from scipy.special import betainc, gammaincinv, xlogy

from mlflow_bym2.evidence.splits import Split
from mlflow_bym2.geography.blocks import spatial_blocks
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.governance.gates.finding import MAD_TO_SD
from mlflow_bym2.models.protocol import Estimate
from mlflow_bym2.schema.assessment import Experienced, Interval, Score

# A table may say that an area has no risk at all. One claim there should cost it dearly, but not infinitely.
_LEAST_FACTOR = 1e-6


def error_blocks(graph: AreaGraph) -> np.ndarray:
    """Blocks within which errors may be correlated: enough to estimate a variance, each of several areas."""
    return spatial_blocks(graph, int(np.clip(len(graph.ids) // 10, 16, 64)), seed=0)


def score_tables(
    split: Split, estimates: Mapping[str, Estimate], blocks: np.ndarray, *, reference: str
) -> dict[str, Score]:
    """Score each table, pairing its deviance with that of `reference`. The split must hold out at least one claim."""
    used = split.expected > 0
    claims, expected = split.claims[used], split.expected[used]
    to_beat = deviance(claims, levelled(claims, expected, estimates[reference].factor[used]))

    def score(estimate: Estimate) -> Score:
        factor = estimate.factor[used]
        predicted = levelled(claims, expected, factor)
        own = deviance(claims, predicted)
        excess, excess_se = block_mean(own - to_beat, blocks[used])
        decile = quantile_groups(factor, expected, 10)
        actual, base, fitted = (np.bincount(decile, amount) for amount in (claims, expected, predicted))
        return Score(
            deviance=own.mean(),
            excess=excess,
            excess_se=excess_se,
            gini=gini(claims, expected, factor),
            lift=actual[-1] / base[-1] * base[0] / actual[0] if actual[0] else None,
            coverage=coverage(claims, predicted, 0.0 if estimate.ln_sd is None else estimate.ln_sd[used]),
            deciles=tuple(experienced(str(k + 1), *pair) for k, pair in enumerate(zip(actual, fitted, strict=True))),
        )

    return {name: score(estimate) for name, estimate in estimates.items()}


def levelled(claims: np.ndarray, expected: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The claims that `factor` predicts, at the level of those that happened."""
    predicted = expected * np.maximum(factor, _LEAST_FACTOR)
    return predicted * claims.sum() / predicted.sum()


def deviance(claims: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each area's Poisson deviance, 2 (y log(y / mu) - y + mu)."""
    return 2 * (xlogy(claims, claims / predicted) - claims + predicted)


def block_mean(values: np.ndarray, blocks: np.ndarray) -> tuple[float, float | None]:
    """A mean over areas, and its cluster-robust standard error; None with fewer than two blocks."""
    mean, count = float(values.mean()), len(np.unique(blocks))
    if count < 2:
        return mean, None
    totals = np.bincount(blocks, values - mean)
    return mean, float(np.sqrt(totals @ totals * count / (count - 1)) / len(values))


def robust_spread(residuals: np.ndarray) -> float:
    """The standard deviation of the bulk of standardised residuals (Efron's empirical null), and at least 1."""
    return max(1.0, MAD_TO_SD * float(np.median(np.abs(residuals)))) if len(residuals) >= 30 else 1.0


def gini(claims: np.ndarray, expected: np.ndarray, factor: np.ndarray) -> float:
    """Twice the area between the diagonal and the ordered Lorenz curve. Equal factors make one straight segment."""
    level = np.unique(factor, return_inverse=True)[1]
    x, y = (np.bincount(level, amount) / amount.sum() for amount in (expected, claims))
    return float(1 - x @ (2 * y.cumsum() - y))


def quantile_groups(values: np.ndarray, weight: np.ndarray, groups: int) -> np.ndarray:
    """Groups of about equal weight, numbered from 0 by value. Equal values stay together, so there may be fewer."""
    level = np.unique(values, return_inverse=True)[1]
    share = np.bincount(level, weight) / weight.sum()
    group = np.minimum((share.cumsum() - share / 2) * groups, groups - 1).astype(int)
    return np.unique(group, return_inverse=True)[1][level]


def coverage(claims: np.ndarray, predicted: np.ndarray, ln_sd: np.ndarray | float) -> float:
    """The share of counts inside their central 95% predictive interval.

    The predictive distribution is the negative binomial with the moments of a Poisson-lognormal. A count on a bound is
    counted in part (the non-randomised probability integral transform), so that a right model gives 0.95 even for
    small counts.
    """
    size = 1 / np.expm1(np.maximum(ln_sd, 1e-5) ** 2)
    success = size / (size + predicted)
    below = np.where(claims > 0, betainc(size, np.maximum(claims, 1e-9), success), 0.0)
    up_to = betainc(size, claims + 1, success)
    inside = np.clip(up_to, 0.025, 0.975) - np.clip(below, 0.025, 0.975)
    return float(np.mean(inside / np.maximum(up_to - below, 1e-300)))


def experienced(label: str, claims: float, expected: float, dispersion: float = 1.0) -> Experienced:
    """A/E with its exact Poisson interval, widened for counts whose variance is `dispersion` times their mean."""
    count = claims / dispersion
    lower, upper = gammaincinv(count, 0.025) if count else 0.0, gammaincinv(count + 1, 0.975)
    ratio = Interval(value=claims / expected, lower=lower * dispersion / expected, upper=upper * dispersion / expected)
    return Experienced(label=label, claims=claims, expected=expected, ratio=ratio)
