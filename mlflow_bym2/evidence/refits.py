"""A version's method, ready to be fitted to other claims. The Laplace approximation stands in for the sampler."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.governance.gates.finding import need
from mlflow_bym2.governance.gates.history import periods_of
from mlflow_bym2.models.laplace import approximate
from mlflow_bym2.models.protocol import Estimate, Experience, Smoother
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.fit import Part
from mlflow_bym2.schema.record import RefreshSettings


@dataclass(frozen=True)
class Frequency:
    """One peril's claims, with the fitted part or the challenger that makes factors of them."""

    peril: str
    periods: tuple[str, ...]
    experience: Experience
    settings: RefreshSettings
    part: Part | None
    challenger: Smoother | None

    @classmethod
    def of(cls, evidence: Evidence, graph: AreaGraph, peril: str, challenger: Smoother | None = None) -> Self:
        periods, inputs = periods_of(evidence), need(evidence.inputs, "the aggregated inputs")
        experience = Experience.of(graph, inputs, evidence.covariates, peril, periods)
        settings = need(evidence.record.settings, "the settings of the refresh")
        return cls(peril, periods, experience, settings, part_of(evidence, peril, "frequency"), challenger)

    @property
    def decay(self) -> float:
        return self.part.decay if self.part else self.settings.decay or 1.0

    def refit(self, experience: Experience) -> Estimate:
        """Learn the factors afresh, with sigma and rho."""
        return self.challenger(experience) if self.challenger else approximate(experience, self.settings, self.decay)

    def quick_refit(self, experience: Experience) -> Estimate:
        """Keep the version's sigma and rho, which is several times as fast."""
        if self.challenger:
            return self.challenger(experience)
        return approximate(experience, self.settings, self.decay, at=hyperparameters(self.part))


def part_of(evidence: Evidence, peril: str, measure: Literal["frequency", "severity"]) -> Part | None:
    return next((part for part in evidence.record.parts if (part.peril, part.measure) == (peril, measure)), None)


def hyperparameters(part: Part | None) -> tuple[float, float] | None:
    """The posterior means of sigma and rho, where there are any."""
    sigma, rho = (part.parameters[name].mean if part and name in part.parameters else None for name in ("sigma", "rho"))
    return None if sigma is None or rho is None or not np.isfinite(sigma + rho) else (sigma, rho)


def factors_of(evidence: Evidence, graph: AreaGraph, part: Part | None) -> np.ndarray:
    """One part's factors or, for a challenger, which has no parts, the indicated table. In the graph's order."""
    if part is None or evidence.effects is None:
        return graph.in_order(evidence.table)["indicated"].to_numpy()
    return graph.in_order(evidence.effects.filter(part=part.name))["relativity"].to_numpy()
