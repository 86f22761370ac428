"""The drift between two versions that the randomness of claims would give if no risk had changed.

If none had, an area's claims would fall among the periods of both versions as a multinomial on their expected claims,
whatever its own level. Histories are drawn that way, and each version's window is fitted to each history.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from mlflow_bym2.governance.gates import history
from mlflow_bym2.models.protocol import Experience, Smoother
from mlflow_bym2.rating.table import rebase
from mlflow_bym2.schema.evidence import Evidence

# One history of a national map already averages over thousands of areas.
_AREAS_SIMULATED = 12_000
_FEWEST_HISTORIES, _MOST_HISTORIES = 2, 12


@dataclass(frozen=True)
class Timeline:
    """One peril over the periods of two versions. `now` and `then` list each one's rows of `experience`."""

    experience: Experience
    periods: tuple[str, ...]
    now: np.ndarray
    then: np.ndarray
    may_overlap: bool = False
    """Whether periods that stand apart here may yet hold the same claims, as two books without periods may."""

    @classmethod
    def of(cls, today: Experience, peril: str, evidence: Evidence, other: Evidence) -> Self | None:
        """None where `other` has no claims of this peril on today's map."""
        cells, periods = history.earlier_inputs(evidence, other), history.periods_of(evidence)
        if cells is None or not cells.filter(pl.col("peril") == peril)["claims"].sum():
            return None
        fitted = history.periods_of(other)
        before = Experience.of(today.graph, cells, None, peril, fitted)
        own = [row for row, old in enumerate(fitted) if old == "all" or old not in periods]
        joined = {name: np.r_[getattr(before, name)[own], getattr(today, name)] for name in ("claims", "expected")}
        return cls(
            replace(today, **joined),
            (*(fitted[row] for row in own), *periods),
            now=len(own) + np.arange(len(periods)),
            then=np.array([own.index(k) if k in own else len(own) + periods.index(p) for k, p in enumerate(fitted)]),
            may_overlap=any(history.may_overlap(fitted[row], period) for row in own for period in periods),
        )

    def redrawn(self, rng: np.random.Generator) -> tuple[Experience, Experience]:
        """Each version's window of one simulated history: today's, and then the earlier one's."""
        claims, expected = self.experience.claims, self.experience.expected
        share = (expected + 1e-300) / (expected + 1e-300).sum(axis=0)
        drawn = rng.multinomial(np.rint(claims.sum(axis=0)).astype(np.int64), share.T).T.astype(float)
        now, then = (replace(self.experience, claims=drawn[r], expected=expected[r]) for r in (self.now, self.then))
        return now, then

    def independence(self) -> float:
        """From 1 for windows that share no hidden claims to 0 for the same claims, by their Pearson dispersion."""
        if not self.may_overlap:
            return 1.0
        claims, expected = (
            np.stack([x[self.now].sum(0), x[self.then].sum(0)])
            for x in (self.experience.claims, self.experience.expected)
        )
        used = (expected > 0).all(axis=0) & claims.any(axis=0)
        total, share = claims[:, used].sum(0), expected[0, used] / expected[:, used].sum(0)
        pearson = (claims[0, used] - total * share) ** 2 / (total * share * (1 - share))
        return min(1.0, float(pearson.mean())) if used.any() else 1.0


@dataclass(frozen=True)
class Component:
    """One peril's share of the whole factor, and how each version smooths it."""

    timeline: Timeline
    share: float
    now: Smoother
    then: Smoother


def noise_drift(
    components: Sequence[Component], weight: np.ndarray, exposure: np.ndarray, *, seed: int
) -> tuple[float, float]:
    """The mean over histories of the exposure-weighted drift, and its standard deviation."""
    if all(np.array_equal(c.timeline.now, c.timeline.then) for c in components):
        return 0.0, 0.0
    rng = np.random.default_rng(seed)

    def one_history() -> float:
        tables = np.zeros((2, len(weight)))
        for component in components:
            now, then = component.timeline.redrawn(rng)
            tables += component.share * rebase(
                np.stack([component.now(now).factor, component.then(then).factor]), weight
            )
        return np.average(np.abs(np.log(tables[0] / tables[1])), weights=exposure)

    count = int(np.clip(_AREAS_SIMULATED // len(weight), _FEWEST_HISTORIES, _MOST_HISTORIES))
    scale = np.sqrt(sum(c.share * c.timeline.independence() for c in components))
    drifts = scale * np.array([one_history() for _ in range(count)])
    return float(drifts.mean()), float(drifts.std(ddof=1))
