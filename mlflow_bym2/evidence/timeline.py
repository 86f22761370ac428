"""One peril's claims over the periods of two versions, and histories like it in which no risk changes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from mlflow_bym2.governance.gates import history
from mlflow_bym2.models.protocol import Experience
from mlflow_bym2.models.severity import Costs
from mlflow_bym2.schema.evidence import Evidence


@dataclass(frozen=True)
class Timeline:
    """`now` and `then` list each version's rows of `experience`."""

    experience: Experience
    periods: tuple[str, ...]
    now: np.ndarray
    then: np.ndarray
    known: np.ndarray
    """The share of each row of `then` that the earlier version had: under 1 for a year that was still open."""
    scatter: float
    """Pearson's dispersion from one of the earlier version's own periods to the next, and at least 1."""
    may_overlap: bool
    """Whether rows that stand apart here may yet hold the same claims, as two books without periods may."""

    @classmethod
    def of(cls, today: Experience, peril: str, evidence: Evidence, other: Evidence) -> Self | None:
        """None where `other` has no claims of this peril on today's map."""
        cells, periods = history.earlier_inputs(evidence, other), history.periods_of(evidence)
        if cells is None or not cells.filter(pl.col("peril") == peril)["claims"].sum():
            return None
        fitted = history.periods_of(other)
        before = Experience.of(today.graph, cells, None, peril, fitted)
        own = [row for row, old in enumerate(fitted) if old == "all" or old not in periods]
        claims, expected = np.r_[before.claims[own], today.claims], np.r_[before.expected[own], today.expected]
        then = np.array([own.index(k) if k in own else len(own) + periods.index(p) for k, p in enumerate(fitted)])
        return cls(
            replace(today, claims=claims, expected=expected),
            (*(fitted[row] for row in own), *periods),
            now=len(own) + np.arange(len(periods)),
            then=then,
            known=np.minimum(before.claims.sum(axis=1) / np.maximum(claims[then].sum(axis=1), 1e-9), 1)[:, None],
            scatter=max(1.0, _scatter(before.claims, before.expected)),
            may_overlap=any(history.may_overlap(fitted[row], period) for row in own for period in periods),
        )

    def redrawn(self, rng: np.random.Generator) -> tuple[Experience, Experience]:
        """Today's window and the earlier one, of one simulated history.

        If no risk changes, an area's claims fall among the periods as a multinomial on their expected claims, whatever
        its own level is.
        """
        whole, expected = self.experience, self.experience.expected
        share = (expected + 1e-300) / (expected + 1e-300).sum(axis=0)
        drawn = rng.multinomial(np.rint(whole.claims.sum(axis=0)).astype(np.int64), share.T).T
        seen = rng.binomial(drawn[self.then], self.known).astype(float)
        return (
            replace(whole, claims=drawn[self.now].astype(float), expected=expected[self.now]),
            replace(whole, claims=seen, expected=expected[self.then] * self.known),
        )

    def costed(
        self, windows: tuple[Experience, Experience], mean: np.ndarray, shape: float, rng: np.random.Generator
    ) -> tuple[Costs, Costs]:
        """Gamma costs about each area's `mean`, for the windows of `redrawn`. A claim in both costs the same."""
        now, then = (window.claims for window in windows)
        shared, shared_cost = np.zeros((2, *self.experience.claims.shape))
        shared[self.then], shared_cost[self.then] = then, rng.gamma(shape * then)
        cost = shared_cost[self.now] + rng.gamma(shape * (now - shared[self.now]))
        return Costs(now, mean * cost / shape, shape), Costs(then, mean * shared_cost[self.then] / shape, shape)

    def dispersion(self) -> float:
        """The variance of what differs between the two windows, over that of independent Poisson counts.

        Real claims scatter more than that, as the earlier version's own periods show. Windows that hide claims in
        common scatter less. New periods can only lower the figure, so a fault in them cannot pass for noise.
        """
        claims, expected = self.experience.claims, self.experience.expected
        if not self.may_overlap:
            return self.scatter
        windows = (np.stack([x[self.now].sum(axis=0), x[self.then].sum(axis=0)]) for x in (claims, expected))
        return min(self.scatter, _scatter(*windows))


def _scatter(claims: np.ndarray, expected: np.ndarray) -> float:
    """Pearson's dispersion of each row's claims against the next row's, given their total; else 1."""
    total, both = claims[1:] + claims[:-1], expected[1:] * expected[:-1]
    used = (both > 0) & (total > 0)
    gap = claims[1:] * expected[:-1] - claims[:-1] * expected[1:]
    return float(np.mean(gap[used] ** 2 / (total * both)[used])) if used.any() else 1.0
