"""From aggregated inputs to the indicated table. `refresh` and `reproduce` both come through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mlflow_bym2.evidence.change import choose_decay
from mlflow_bym2.evidence.intervals import LogFactor, NormalFactor, whole_factor
from mlflow_bym2.evidence.predictive import predictive_checks, residual_moran
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.laplace import Laplace
from mlflow_bym2.models.parts import PartData, frequency, peril_costs, severity
from mlflow_bym2.models.protocol import Experience
from mlflow_bym2.models.severity import Costs
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.table import indicated_table, rebase, weights
from mlflow_bym2.schema.book import BookSummary
from mlflow_bym2.schema.columns import EFFECTS
from mlflow_bym2.schema.fit import Parameter, Part
from mlflow_bym2.schema.record import RefreshSettings

if TYPE_CHECKING:
    from mlflow_bym2.models.sampler import Fit


@dataclass(frozen=True)
class Estimated:
    parts: tuple[Part, ...]
    table: pl.DataFrame
    effects: pl.DataFrame
    traces: pl.DataFrame | None = None
    fits: "dict[str, Fit]" = field(default_factory=dict)
    draws: LogFactor | None = None
    """Of the whole, rebased factor."""


@dataclass(frozen=True)
class Estimator:
    graph: AreaGraph
    inputs: pl.DataFrame
    covariates: pl.DataFrame | None
    book: BookSummary
    settings: RefreshSettings

    def estimate(self) -> Estimated:
        with stage("prepare", "Weighing the periods"):
            data, weight = list(self._parts()), weights(self.inputs, self.graph.ids)
        return self._approximate(data, weight) if self.settings.preview else self._sample(data, weight)

    def _parts(self) -> Iterator[PartData]:
        settings, periods = self.settings, self.book.periods
        for peril in self.book.perils:
            experience = Experience.of(self.graph, self.inputs, self.covariates, peril, periods)
            yield frequency(peril, experience, settings, settings.decay or choose_decay(experience, settings))
            if settings.amount:
                costs = Costs.of(self.graph, self.inputs, peril, periods)
                yield severity(peril, experience, costs, settings, settings.decay or 1.0)

    def _sample(self, data: Sequence[PartData], weight: np.ndarray) -> Estimated:
        with stage("prepare", "Loading the sampler"):
            from mlflow_bym2.evidence.convergence import traces
            from mlflow_bym2.jobs.ladder import climb

        sampled = [climb(part, self.settings, weight) for part in data]
        with stage("diagnose", "Checking the fit"):
            whole = self._whole(data, [LogFactor.of(each.fit.effect) for each in sampled], weight)
            effects = [each.effects for each in sampled]
            parts = [
                each.part.model_copy(
                    update={
                        "predictive_checks": predictive_checks(part, LogFactor.of(each.fit.effect), self.settings.seed),
                        "moran": residual_moran(part, 1.0, self.settings.seed),
                        "residual_moran": residual_moran(
                            part, each.effects["relativity"].to_numpy(), self.settings.seed
                        ),
                    }
                )
                for part, each in zip(data, sampled, strict=True)
            ]
            return replace(
                self._estimated(data, parts, effects, effects[0] if len(data) == 1 else whole.summary(), weight),
                traces=pl.concat(traces(each.part.name, each.fit) for each in sampled),
                fits={each.part.name: each.fit for each in sampled},
                draws=whole,
            )

    def _approximate(self, data: Sequence[PartData], weight: np.ndarray) -> Estimated:
        parts, factors = [], []
        with stage("approximate", "Approximating the posterior"):
            for part in data:
                estimate = (laplace := Laplace(part.problem)).estimate(laplace.mode())
                modes = {"sigma": estimate.sigma, "rho": estimate.rho}
                found = {name: Parameter(mean=mode, sd=None, lower=None, upper=None) for name, mode in modes.items()}
                parts.append(part.described(parameters=found, rungs=()))
                factors.append(NormalFactor(estimate.factor, np.asarray(estimate.ln_sd)))
            effects = [factor.rebased(weight).summary() for factor in factors]
            return self._estimated(data, parts, effects, self._whole(data, factors, weight).summary(), weight)

    def _whole(self, data: Sequence[PartData], factors: Sequence[Any], weight: np.ndarray) -> Any:
        perils = self.book.perils
        grouped = [[f for part, f in zip(data, factors, strict=True) if part.peril == peril] for peril in perils]
        return whole_factor(grouped, peril_costs(self.graph, self.inputs, perils, self.book.periods), weight)

    def _estimated(
        self,
        data: Sequence[PartData],
        parts: Sequence[Part],
        effects: Sequence[pl.DataFrame],
        whole: pl.DataFrame,
        weight: np.ndarray,
    ) -> Estimated:
        estimates = whole.with_columns(
            area=self.graph.ids,
            indicated=rebase(whole["relativity"].to_numpy(), weight),
            own_share=_own_share(data, effects),
        )
        named = [e.with_columns(area=self.graph.ids, part=pl.lit(p.name)) for p, e in zip(parts, effects, strict=True)]
        stacked = pl.concat(named).sort("area", maintain_order=True)
        columns = (pl.col(c) if c in stacked else pl.lit(None, pl.Float64).alias(c) for c in EFFECTS)
        return Estimated(tuple(parts), indicated_table(estimates, self.inputs), stacked.select(columns))


def _own_share(data: Sequence[PartData], effects: Sequence[pl.DataFrame]) -> np.ndarray:
    """An area's own information times its posterior variance; over parts, the mean weighted by that variance."""
    shares, variances = [], []
    for part, effect in zip(data, effects, strict=True):
        likelihood, variance = part.problem.likelihood, effect["ln_sd"].fill_null(0.0).to_numpy() ** 2
        fitted = likelihood.rate * effect["relativity"].fill_null(1.0).to_numpy() ** likelihood.sign
        shares.append(np.minimum(fitted * likelihood.events.sum() / fitted.sum() * variance, 1))
        variances.append(variance + 1e-300)
    return np.average(shares, axis=0, weights=variances)
