"""Time: how much old periods should count, and which areas really changed."""

import numpy as np
from scipy.special import bdtr, ndtr, ndtri
from scipy.stats import false_discovery_control

from mlflow_bym2.evidence.scores import block_mean, deviance, error_blocks, levelled, robust_spread
from mlflow_bym2.models.laplace import approximate
from mlflow_bym2.models.protocol import Experience
from mlflow_bym2.schema.assessment import ChangedArea, RealChange
from mlflow_bym2.schema.fit import Priors

FALSE_DISCOVERY_RATE = 0.10
_DECAYS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)
_ORIGINS = 3
_MOST_LISTED = 500


def choose_decay(experience: Experience, priors: Priors) -> float:
    """The decay that best predicts each of the last three periods from those before it.

    Plain pooling stands unless that decay beats it by two block-paired standard errors. It takes two periods to weigh
    and a third to predict, so shorter books are pooled plainly. A book of many short periods is predicted several
    periods at a time, with the decay spread over as many.
    """
    count, claims, expected = len(experience.claims), experience.claims, experience.expected
    step = max(1, count // 6)
    origins = [t for t in range(count - step, 1, -step) if claims[t : t + step].any() and claims[:t].any()][:_ORIGINS]
    if not origins:
        return 1.0
    pooled = approximate(experience, priors)
    at = pooled.sigma or 0.0, pooled.rho or 0.0

    def loss(decay: float) -> np.ndarray:
        total = np.zeros(len(experience.graph.ids))
        for t in origins:
            actual, base = claims[t : t + step].sum(axis=0), expected[t : t + step].sum(axis=0)
            used, factor = base > 0, approximate(experience.periods(slice(t)), priors, decay, at=at).factor
            total[used] += deviance(actual[used], levelled(actual[used], base[used], factor[used]))
        return total

    best, least = 1.0, loss(1.0)
    plain = least
    # The loss has one minimum, so the search stops as soon as it rises.
    for decay in (round(each ** (1 / step), 3) for each in _DECAYS):
        if (tried := loss(decay)).sum() >= least.sum():
            break
        best, least = decay, tried
    gain, se = block_mean(plain - least, error_blocks(experience.graph))
    return best if se is not None and gain > 2 * se else 1.0


def real_changes(experience: Experience, peril: str, periods: tuple[str, ...], later: np.ndarray) -> RealChange:
    """Test each area's own claims in the `later` periods against those in the others, and apply Benjamini-Hochberg.

    Given an area's total, its later claims are binomial if its risk kept pace with the book's. Real counts scatter
    more than that, so the null is widened to the spread of the bulk of the areas (Efron's empirical null).
    """
    claims, expected = (np.stack([x[~later].sum(0), x[later].sum(0)]) for x in (experience.claims, experience.expected))
    tested = (expected > 0).all(axis=0) & (claims.sum(axis=0) > 0)
    claims, expected = claims[:, tested], expected[:, tested]
    counts = np.rint(claims).astype(np.int64)
    total, share = counts.sum(axis=0), expected / expected.sum(axis=0)
    tail = bdtr(counts, total, share).min(axis=0).clip(1e-300, 0.5)
    pearson = (counts[1] - total * share[1]) / np.sqrt(np.maximum(total, 1) * share.prod(axis=0))
    # With a few claims an area the residuals take only a few values, and their median says little.
    spread = robust_spread(pearson[total * share.min(axis=0) >= 3])
    q = false_discovery_control(2 * ndtr(ndtri(tail) / spread)) if tested.any() else np.ones(0)
    found = np.flatnonzero(q <= FALSE_DISCOVERY_RATE)
    rate, ids = (claims + 0.5) / expected, experience.graph.ids.filter(tested)
    return RealChange(
        peril=peril,
        earlier=tuple(np.array(periods)[~later]),
        later=tuple(np.array(periods)[later]),
        false_discovery_rate=FALSE_DISCOVERY_RATE,
        tested=int(tested.sum()),
        found=len(found),
        areas=tuple(
            ChangedArea(area=ids[int(i)], ratio=rate[1, i] / rate[0, i], q=q[i])
            for i in found[np.argsort(tail[found], kind="stable")][:_MOST_LISTED]
        ),
    )
