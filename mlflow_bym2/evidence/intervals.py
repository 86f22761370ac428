"""From draws of the parts to each area's factor and its interval.

Draws are combined and summarised a block of areas at a time, so that they are never all in memory.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri
from threadpoolctl import threadpool_limits

from mlflow_bym2.evidence.mixing import COLUMNS, mixing
from mlflow_bym2.models.draws import Draws, blocks_of
from mlflow_bym2.models.parts import peril_shares
from mlflow_bym2.rating.table import rebase

BOUNDS = 0.025, 0.975


@dataclass(frozen=True)
class LogFactor:
    """Draws of each area's log factor. `block` gives those of a slice of the areas, as (areas, draws)."""

    block: Callable[[slice], np.ndarray]
    areas: int
    draws: int

    @classmethod
    def of(cls, effect: Draws | np.ndarray) -> Self:
        """From (chains, draws, areas), or (draws, areas)."""
        draws = math.prod(effect.shape[:-1])

        def block(areas: slice) -> np.ndarray:
            return np.ascontiguousarray(np.moveaxis(effect[..., areas], -1, 0)).reshape(-1, draws)

        return cls(block, effect.shape[-1], draws)

    @classmethod
    def product(cls, factors: Sequence[Self]) -> Self:
        """Draw by draw. A part that had to sample for longer gives as many draws as the others."""
        draws = min(factor.draws for factor in factors)
        return cls(lambda areas: np.sum([f.block(areas)[:, :draws] for f in factors], axis=0), factors[0].areas, draws)

    @classmethod
    def blend(cls, factors: Sequence[Self], shares: np.ndarray) -> Self:
        """The mean of the factors, draw by draw, weighted by `shares`, which is (factors, areas)."""
        draws, shares = min(factor.draws for factor in factors), shares.astype(np.float32)

        def block(areas: slice) -> np.ndarray:
            terms = zip(factors, shares[:, areas, None], strict=True)
            return np.log(sum(share * np.exp(factor.block(areas)[:, :draws]) for factor, share in terms))

        return cls(block, factors[0].areas, draws)

    def rebased(self, weight: np.ndarray) -> Self:
        """With the weighted mean factor 1 in every draw."""
        level = np.log(self.totals(weight[None] / weight.sum())[0]).astype(np.float32)
        return replace(self, block=lambda areas: self.block(areas) - level)

    def summary(self, chains: int | None = None) -> pl.DataFrame:
        """relativity, lower, upper, ln_sd and p_above_one and, given the number of chains, how well they mixed."""

        def summarise(areas: slice) -> np.ndarray:
            draws = self.block(areas)
            mixed = mixing(draws.reshape(len(draws), chains, -1)).T if chains else np.empty((0, len(draws)))
            bounds = np.exp(np.quantile(np.sort(draws), BOUNDS, axis=1))
            mean = np.exp(draws).mean(axis=1, dtype=float)
            return np.array([mean, *bounds, draws.std(axis=1, ddof=1, dtype=float), (draws > 0).mean(axis=1), *mixed])

        columns = ["relativity", "lower", "upper", "ln_sd", "p_above_one", *(COLUMNS if chains else ())]
        return pl.DataFrame(dict(zip(columns, np.hstack([*self._map(summarise)]), strict=True))).fill_nan(None)

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """For each row of `weights`, the weighted sum of the factors in each draw."""
        weights = weights.astype(np.float32)
        sums = self._map(lambda areas: weights[:, areas] @ np.exp(self.block(areas)))
        return sum(sums, np.zeros((len(weights), self.draws)))

    def means(self, weights: np.ndarray) -> np.ndarray:
        """Each area's mean log factor, with these weights on the draws."""
        weights = weights.astype(np.float32)
        return np.hstack([*self._map(lambda areas: self.block(areas) @ weights)]).astype(float)

    def thinned(self, count: int) -> np.ndarray:
        """Evenly spaced draws, as (areas, count)."""
        chosen = np.linspace(0, self.draws - 1, count).astype(int)
        return np.vstack([*self._map(lambda areas: self.block(areas)[:, chosen])])

    def _map(self, work: Callable[[slice], np.ndarray]) -> Iterator[np.ndarray]:
        # With one thread for each product, the sums are the same on any number of cores.
        with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
            yield from pool.map(work, blocks_of(self.areas))


@dataclass(frozen=True)
class NormalFactor:
    """`LogFactor` for a preview, which has no draws: each area's log factor is taken to be normal."""

    mean: np.ndarray
    ln_sd: np.ndarray

    @classmethod
    def product(cls, factors: Sequence[Self]) -> Self:
        return cls(np.prod([f.mean for f in factors], axis=0), np.linalg.norm([f.ln_sd for f in factors], axis=0))

    @classmethod
    def blend(cls, factors: Sequence[Self], shares: np.ndarray) -> Self:
        mean = (terms := shares * [f.mean for f in factors]).sum(axis=0)
        return cls(mean, np.linalg.norm(terms * [f.ln_sd for f in factors], axis=0) / mean)

    def rebased(self, weight: np.ndarray) -> Self:
        return replace(self, mean=rebase(self.mean, weight))

    def summary(self) -> pl.DataFrame:
        centre = np.log(self.mean) - self.ln_sd**2 / 2
        lower, upper = np.exp(centre + ndtri(BOUNDS)[:, None] * self.ln_sd)
        columns = {"relativity": self.mean, "lower": lower, "upper": upper, "ln_sd": self.ln_sd}
        return pl.DataFrame(columns | {"p_above_one": ndtr(centre / np.maximum(self.ln_sd, 1e-300))})


def whole_factor[F: (LogFactor, NormalFactor)](
    perils: Sequence[Sequence[F]], costs: np.ndarray, weight: np.ndarray
) -> F:
    """Each peril's frequency times its severity; then the perils, blended by each area's mix of expected `costs`."""
    kind = type(perils[0][0])
    products = [kind.product(parts) for parts in perils]
    if len(products) == 1:
        return products[0].rebased(weight)
    levelled = [product.rebased(cost) for product, cost in zip(products, costs, strict=True)]
    return kind.blend(levelled, peril_shares(costs)).rebased(weight)
