"""Several periods as one: each at its own level, and the older ones given less weight. Arrays are (periods, areas)."""

import numpy as np

_PRIOR_EVENTS = 25.0  # Holds a level to within about 20% where the periods have few areas in common.


def period_levels(events: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """What each period's `rate` must be multiplied by, judged within areas.

    Totals alone would read growth in a risky region as a worse period everywhere. This fits a level for each period
    beside one for each area, by iterative proportional fitting, and leaves the sum of `rate` as it was.
    """
    levels, by_period, by_area = np.ones(len(rate)), events.sum(axis=1), events.sum(axis=0)
    if len(rate) == 1 or not by_period.any():
        return levels
    for _ in range(200):
        own = np.divide(by_area, total := levels @ rate, out=np.zeros(len(total)), where=total > 0)
        levels, before = (by_period + _PRIOR_EVENTS) / (rate @ own + _PRIOR_EVENTS), levels
        levels *= rate.sum() / (levels @ rate.sum(axis=1))
        if np.abs(levels - before).max() < 1e-6:
            break
    return levels


def pool(events: np.ndarray, rate: np.ndarray, decay: float) -> tuple[np.ndarray, np.ndarray]:
    """Each area's events and rate, with each period given `decay` times the weight of the next.

    The weights are scaled so that a weighted sum of Poisson counts still has a variance equal to its mean.
    """
    weights = decay ** np.arange(len(rate), dtype=float)[::-1]
    weights *= weights.sum() / (weights**2).sum()
    return weights @ events, (weights * period_levels(events, rate)) @ rate
