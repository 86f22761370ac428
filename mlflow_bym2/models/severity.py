"""Claim cost by area. The mean of n claims is Gamma with shape k n, where k is the shape of one claim's cost.

A claim that was settled at nil counts as a claim that cost nothing, so that frequency times severity is the loss cost.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.optimize import minimize_scalar, nnls
from scipy.special import gammaln

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.laplace import Laplace
from mlflow_bym2.models.likelihood import Likelihood
from mlflow_bym2.models.periods import pool
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.protocol import by_period_and_area
from mlflow_bym2.schema.fit import Priors

_SHAPES = 1e-3, 1e3
_FEWEST_COMPARISONS = 30
_OUTLIER = 6  # Standard deviations.
_LONG_TAIL = 0.8
"""A Gamma's own estimate is the more precise, and stands unless the variance gives under this share of it."""


@dataclass(frozen=True)
class Costs:
    """One peril, as (periods, areas). `relative` is total cost in units of its period's mean claim."""

    claims: np.ndarray
    relative: np.ndarray
    shape: float

    @classmethod
    def of(cls, graph: AreaGraph, inputs: pl.DataFrame, peril: str, periods: tuple[str, ...]) -> Self:
        columns = "claims", "adjusted_amount", "paid_claims", "paid_rows", "cost_scatter"
        claims, amount, paid, rows, scatter = by_period_and_area(graph, inputs, peril, periods, *columns)
        if not amount.any():
            raise InputError(f"No claim of {peril!r} has a cost, so its severity cannot be fitted. Leave out --amount.")
        # A period in which nothing was paid says nothing about where claims are dear.
        claims = claims * amount.any(axis=1, keepdims=True)
        relative = amount * _ratio(claims.sum(axis=1), amount.sum(axis=1))[:, None]
        if (of_paid := _shape_from_scatter(scatter, rows, paid, _ratio(relative, paid))) is not None:
            return cls(claims, relative, 1 / ((1 + 1 / of_paid) * claims.sum() / paid.sum() - 1))
        mean = _ratio(relative.sum(axis=0), claims.sum(axis=0))
        between = (claims * (_ratio(relative, claims * mean) - 1) ** 2).sum(axis=0)
        shape = _shape_from_scatter(between, (claims > 0).sum(axis=0) * (mean > 0), claims.sum(axis=0), mean)
        if shape is None:
            totals = claims.sum(axis=0), relative.sum(axis=0)
            of_gamma, of_any = _shape_from_map(graph, *totals), _shape_from_sizes(*totals)
            shape = of_any if of_any < _LONG_TAIL * of_gamma else of_gamma
        return cls(claims, relative, shape)

    def likelihood(self, decay: float = 1.0) -> Likelihood:
        return Likelihood(*pool(self.shape * self.claims, self.shape * self.relative, decay), self.shape)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def _shape_from_scatter(scatter: np.ndarray, rows: np.ndarray, claims: np.ndarray, mean: np.ndarray) -> float | None:
    """The squared mean of a claim over its variance, from groups of rows. Both sums are unbiased for any kind of cost.

    `scatter` is relative to the group's own mean, and is weighted back by it. A plain average would hide large claims,
    which raise the mean that they are measured by, and their noise would then be read as territory.
    """
    several = rows > 1
    freedom, squares = rows[several] - 1, mean[several] ** 2
    if freedom.sum() < _FEWEST_COMPARISONS:
        return None
    squared_mean, variance = squares @ (freedom - scatter[several] / claims[several]), squares @ scatter[several]
    return float(np.clip(squared_mean / max(variance, 1e-300), *_SHAPES))


def _shape_from_map(graph: AreaGraph, claims: np.ndarray, relative: np.ndarray) -> float:
    """With one total for each area, the likeliest shape of a Gamma. It is far too high if costs have a long tail."""
    paid = relative > 0

    def loss(log_shape: float) -> float:
        shape = np.exp(log_shape)
        events, rate = shape * claims * paid, shape * relative
        laplace = Laplace(Problem.of(graph, Likelihood(events, rate, shape), {}, Priors()))
        constant = np.sum(events[paid] * np.log(rate[paid]) - gammaln(events[paid]))
        return -laplace.log_posterior(laplace.mode()) - constant

    return float(np.exp(minimize_scalar(loss, bounds=np.log([0.02, 20]), options={"xatol": 0.05}).x))


def _shape_from_sizes(claims: np.ndarray, relative: np.ndarray) -> float:
    """Whatever the tail, the mean of n claims varies by t + (1 + t) / (k n), where t is the variance of territory."""
    n, squares = claims[claims > 0], (_ratio(relative, claims)[claims > 0] - 1) ** 2
    terms, variance = np.c_[np.ones(len(n)), 1 / n], 1 / n
    for _ in range(3):
        between, within = nnls(terms / variance[:, None], squares / variance)[0]
        variance = between + within / n + 1e-12
    # One total cannot tell a large claim from a dear area. Taking it for a claim errs towards a flat table.
    of_outliers = np.mean(n * squares * (squares > _OUTLIER**2 * variance))
    return float(np.clip((1 + between) / max(within, of_outliers, 1e-300), *_SHAPES))
