"""The parts of a factor, which are each peril's frequency and severity, and the shares in which perils are blended."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.likelihood import Likelihood
from mlflow_bym2.models.periods import period_levels
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.protocol import Experience, by_period_and_area
from mlflow_bym2.models.severity import Costs
from mlflow_bym2.rating.table import expected_cost
from mlflow_bym2.schema.fit import Part, Priors


@dataclass(frozen=True)
class PartData:
    """What one part is fitted to. `claims` and `scale` are (periods, areas)."""

    peril: str
    measure: Literal["frequency", "severity"]
    decay: float
    problem: Problem
    claims: np.ndarray
    scale: np.ndarray
    """Of frequency, the expected claims. Of severity, the total cost in mean claims. Each is at its period's level."""

    @property
    def name(self) -> str:
        return f"{self.peril} {self.measure}"

    def described(self, **found: Any) -> Part:
        known = {"name": self.name, "peril": self.peril, "measure": self.measure, "decay": self.decay}
        return Part(shape=self.problem.likelihood.shape, **known | found)


def frequency(peril: str, experience: Experience, priors: Priors, decay: float) -> PartData:
    problem = Problem.of(experience.graph, Likelihood(*experience.pooled(decay)), experience.covariates, priors)
    return PartData(peril, "frequency", decay, problem, *_levelled(experience.claims, experience.expected))


def severity(peril: str, experience: Experience, costs: Costs, priors: Priors, decay: float) -> PartData:
    problem = Problem.of(experience.graph, costs.likelihood(decay), experience.covariates, priors)
    return PartData(peril, "severity", decay, problem, *_levelled(costs.claims, costs.relative))


def peril_costs(
    graph: AreaGraph, inputs: pl.DataFrame, perils: tuple[str, ...], periods: tuple[str, ...]
) -> np.ndarray:
    """Each peril's `expected_cost` over the window, as (perils, areas)."""
    costed = inputs.with_columns(cost=expected_cost(inputs))
    return np.array([by_period_and_area(graph, costed, peril, periods, "cost")[0].sum(axis=0) for peril in perils])


def peril_shares(costs: np.ndarray) -> np.ndarray:
    """Each area's own mix of perils or, where it has no exposure, the book's."""
    mix = np.where(costs.any(axis=0), costs, costs.sum(axis=1, keepdims=True))
    return mix / mix.sum(axis=0)


def _levelled(claims: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return claims, scale * period_levels(claims, scale)[:, None]
