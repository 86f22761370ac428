"""What every model is given and what it returns. Arrays are in the order of the graph's ids."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import polars as pl

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.periods import pool


@dataclass(frozen=True)
class Experience:
    """One peril's claims and stage 1 expectation, as (periods, areas), oldest first. Both are 0 without exposure."""

    graph: AreaGraph
    claims: np.ndarray
    expected: np.ndarray
    covariates: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        graph: AreaGraph,
        inputs: pl.DataFrame,
        covariates: pl.DataFrame | None,
        peril: str,
        periods: tuple[str, ...],
    ) -> Self:
        claims, expected = by_period_and_area(graph, inputs, peril, periods, "claims", "expected")
        ordered = [] if covariates is None else graph.in_order(covariates).drop("area").get_columns()
        return cls(graph, claims, expected, {column.name: column.to_numpy() for column in ordered})

    def periods(self, chosen: slice) -> Self:
        return replace(self, claims=self.claims[chosen], expected=self.expected[chosen])

    def pooled(self, decay: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Claims and expected claims of each area, with each period given `decay` times the weight of the next."""
        return pool(self.claims, self.expected, decay)


@dataclass(frozen=True)
class Estimate:
    """`factor` is each area's predicted claims over its expected claims, not rebased."""

    factor: np.ndarray
    ln_sd: np.ndarray | None = None
    sigma: float | None = None
    rho: float | None = None


class Smoother(Protocol):
    def __call__(self, experience: Experience, /) -> Estimate: ...


def by_period_and_area(
    graph: AreaGraph, inputs: pl.DataFrame, peril: str, periods: tuple[str, ...], *columns: str
) -> np.ndarray:
    """One peril's inputs as (columns, periods, areas), with 0 where there is no row."""
    cells = inputs.filter(pl.col("peril") == peril, pl.col("period").is_in(periods))
    values = np.zeros((len(columns), len(periods), len(graph.ids)))
    at = _positions(cells["period"], pl.Series(periods)), _positions(cells["area"], graph.ids)
    values[:, *at] = cells.select(columns).fill_null(0).to_numpy().T
    return values


def _positions(keys: pl.Series, among: pl.Series) -> np.ndarray:
    return keys.replace_strict(among, np.arange(len(among)), return_dtype=pl.Int64).to_numpy()
