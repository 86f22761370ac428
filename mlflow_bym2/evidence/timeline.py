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

    def independence(self) -> float:
        """From 1 for windows with no hidden claims in common to 0 for the same claims: their Pearson dispersion."""
        if not self.may_overlap:
            return 1.0
        whole = self.experience
        claims, expected = (np.stack([x[self.now].sum(0), x[self.then].sum(0)]) for x in (whole.claims, whole.expected))
        used = (expected > 0).all(axis=0) & claims.any(axis=0)
        total, share = claims[:, used].sum(0), expected[0, used] / expected[:, used].sum(0)
        pearson = (claims[0, used] - total * share) ** 2 / (total * share * (1 - share))
        return min(1.0, float(pearson.mean())) if used.any() else 1.0
