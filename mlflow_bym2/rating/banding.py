"""Grouping areas into a few factors, within each area's limits and without changing the book's total.

Bands are drawn by one-dimensional k-means on the log factor, solved by dynamic programming (Fisher, 1958) over a fine
grid of levels. A live table's bands are kept instead, so that an area changes band only when its own factor has moved.
"""

from dataclasses import dataclass

import numpy as np

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.balance import TOLERANCE, Limits, balanced, neutral_scale
from mlflow_bym2.rating.table import off_balance

_GRID = 600
_ROUNDS = 8


@dataclass(frozen=True)
class Areas:
    """`target` is each area's scaled factor before its limits. Only `free` areas are banded; the rest are fixed."""

    target: np.ndarray
    weight: np.ndarray
    limits: Limits
    free: np.ndarray

    @property
    def wanted(self) -> np.ndarray:
        return np.clip(self.target, self.limits.lowest, self.limits.highest)

    @property
    def pull(self) -> np.ndarray:
        """Weight in placing a level. An area with no exposure yet still counts a little."""
        return self.weight + 0.01 * self.weight.mean()


@dataclass(frozen=True)
class Banding:
    factor: np.ndarray
    stayed: np.ndarray
    """The areas that only hysteresis keeps in their band."""


def drawn_afresh(areas: Areas, count: int) -> Banding:
    """The most neutral table found, which the caller must check."""
    lowest, highest = areas.limits.lowest[areas.free], areas.limits.highest[areas.free]
    needed = _fewest_levels(lowest, highest)
    if len(needed) > count:
        raise InputError(
            f"--bands {count} is too few: it takes {len(needed)} to give every area a factor within its limits. "
            "Raise --bands, or widen --cap and --collar."
        )
    wanted = areas.wanted[areas.free]
    grid = np.geomspace(wanted.min(), wanted.max(), _GRID)
    if (decimals := areas.limits.decimals) is not None:
        grid = np.round(grid, decimals)
    levels = _best_levels(np.unique(np.r_[grid[grid > 0], needed[np.isfinite(needed)]]), areas, count)
    return _settled(areas, levels, np.full(len(areas.target), -1), 0.0)


def carried_over(areas: Areas, live: np.ndarray, hysteresis: float) -> Banding | None:
    """Keep the live bands, whose factors are `live` (NaN for an area in none). None if the limits rule that out."""
    levels = np.unique(live[~np.isnan(live)])
    home = np.where(np.isnan(live), -1, np.searchsorted(levels, live))
    first, last = _reach(levels, areas.limits)
    if (first > last)[areas.free].any():
        return None
    banding = _settled(areas, levels, home, hysteresis)
    return banding if abs(off_balance(banding.factor, areas.weight)) <= TOLERANCE else None


def _settled(areas: Areas, levels: np.ndarray, home: np.ndarray, hysteresis: float) -> Banding:
    """Place the areas, then set each level from its areas. While that is not neutral, move the areas at the edges."""

    def placed(scale: float, margin: float = hysteresis) -> np.ndarray:
        return _placed(scale * areas.target, levels, areas.limits, home, margin)

    def table(band: np.ndarray) -> np.ndarray:
        return np.where(areas.free, levels[band], areas.limits.lowest)

    def miss(banding: Banding) -> float:
        return abs(off_balance(banding.factor, areas.weight))

    found, scale = [], 1.0
    for _ in range(_ROUNDS):
        band = placed(scale)
        stayed = areas.free & (band != placed(scale, 0.0))
        moved = Banding(table(band), stayed)
        factor = _levelled(areas, band)
        found += [] if factor is None else [Banding(factor, stayed)]
        # Live levels need not be round numbers, so they stand only after levelling.
        if np.array_equal(moved.factor, areas.limits.hold(moved.factor)):
            found.append(moved)
        if any(miss(each) <= TOLERANCE for each in found):
            break
        if factor is not None:
            home = np.where(home == band, np.searchsorted(levels := np.unique(factor[areas.free]), factor), -1)
        scale = neutral_scale(lambda scale: table(placed(scale)), areas.weight)
    return min(found or [Banding(np.full_like(areas.target, np.inf), stayed)], key=lambda b: max(miss(b), TOLERANCE))


def _placed(target: np.ndarray, levels: np.ndarray, limits: Limits, home: np.ndarray, margin: float) -> np.ndarray:
    edges = np.r_[0, np.sqrt(levels[:-1] * levels[1:]), np.inf]
    stays = (home >= 0) & (target >= edges[home] / (1 + margin)) & (target <= edges[home + 1] * (1 + margin))
    nearest = np.searchsorted(edges, target) - 1
    return np.clip(np.where(stays, home, nearest), *_reach(levels, limits)).clip(0, len(levels) - 1)


def _reach(levels: np.ndarray, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    """The first and last level within each area's limits."""
    return np.searchsorted(levels, limits.lowest), np.searchsorted(levels, limits.highest, side="right") - 1


def _levelled(areas: Areas, band: np.ndarray) -> np.ndarray | None:
    """Each band at the mean of its areas, within the limits of all of them, and scaled to be neutral."""
    _, group = np.unique(np.where(areas.free, band, -1 - np.arange(len(band))), return_inverse=True)
    lowest, highest = np.zeros(group.max() + 1), np.full(group.max() + 1, np.inf)
    np.maximum.at(lowest, group, areas.limits.lowest)
    np.minimum.at(highest, group, areas.limits.highest)
    if (lowest > highest).any():
        return None
    mean = np.bincount(group, areas.pull * areas.wanted) / np.bincount(group, areas.pull)
    limits = Limits(lowest, highest, areas.limits.decimals)
    return balanced(np.clip(mean, lowest, highest), np.bincount(group, areas.weight), limits)[1][group]


def _fewest_levels(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """A smallest set of levels that has one within each area's limits: take the lowest upper limit still unmet."""
    levels, order = [-np.inf], np.argsort(highest, kind="stable")
    for low, high in zip(lowest[order].tolist(), highest[order].tolist(), strict=True):
        if low > levels[-1]:
            levels.append(high)
    # The last may as well be the highest lower limit, which is finite.
    return np.r_[levels[1:-1], levels[-1] if np.isfinite(levels[-1]) else lowest.max() or np.inf]


def _best_levels(candidates: np.ndarray, areas: Areas, count: int) -> np.ndarray:
    """At most `count` candidates with the least weighted squared error in log factor, leaving no area without one."""
    order = np.argsort(areas.wanted[areas.free])
    value, pull = np.log(areas.wanted[areas.free][order]), areas.pull[areas.free][order]
    level = np.log(candidates)
    sums = [np.r_[0, np.cumsum(pull * value**power)] for power in range(3)]

    def error(start: np.ndarray | int, stop: np.ndarray | int, about: np.ndarray) -> np.ndarray:
        total, first, second = (each[stop] - each[start] for each in sums)
        return second - 2 * about * first + about**2 * total

    at, middle = np.searchsorted(value, level), np.searchsorted(value, (level[:, None] + level) / 2)
    between = error(at[:, None], middle, level[:, None]) + error(middle, at, level)
    lowest, highest = areas.limits.lowest[areas.free], areas.limits.highest[areas.free]
    next_by = np.array([highest.min(where=lowest > each, initial=np.inf) for each in candidates])
    between[(candidates <= candidates[:, None]) | (candidates > next_by[:, None])] = np.inf
    np.fill_diagonal(between, 0.0)
    cost, steps = np.where(candidates <= highest.min(), error(0, at, level), np.inf), []
    for _ in range(count - 1):
        total = cost[:, None] + between
        steps.append(total.argmin(axis=0))
        cost = total.min(axis=0)
    chosen = [np.where(candidates >= lowest.max(), cost + error(at, len(value), level), np.inf).argmin()]
    for step in reversed(steps):
        chosen.append(step[chosen[-1]])
    return candidates[np.unique(chosen)]
