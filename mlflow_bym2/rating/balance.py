"""The one scale that leaves the book neutral, and the limits and rounding that come after it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mlflow_bym2.rating.table import off_balance

TOLERANCE = 0.001
"""The off-balance beyond which a selection is refused."""

SCALES = (0.5, 2.0)
"""Past these the limits, and no longer the model, would set the table."""

# Draws are kept in single precision, so an indicated table is neutral only to about this.
_EXACT = 1e-6
_SETTLED = TOLERANCE / 10
_SLACK = 1e-13


@dataclass(frozen=True)
class Limits:
    """The lowest and highest factor of each area, and the decimal places to which factors are rounded."""

    lowest: np.ndarray
    highest: np.ndarray
    decimals: int | None = None

    def rounded(self, decimals: int | None) -> Self:
        """The limits drawn in to the nearest round numbers, so that rounding cannot break them."""
        if decimals is None:
            return self
        unit = 10.0**decimals
        lowest = np.maximum(np.ceil(self.lowest * unit * (1 - _SLACK)), 1)
        return type(self)(lowest / unit, np.floor(self.highest * unit * (1 + _SLACK)) / unit, decimals)

    def hold(self, factor: np.ndarray) -> np.ndarray:
        return np.clip(factor if self.decimals is None else np.round(factor, self.decimals), self.lowest, self.highest)


def neutral_scale(table_at: Callable[[float], np.ndarray], weight: np.ndarray, start: float = 1.0) -> float:
    """The scale nearest `start` at which the table is as neutral as it can be. `table_at` must never fall."""

    def excess(scale: float) -> float:
        return off_balance(table_at(scale), weight)

    if abs(first := excess(start)) < _EXACT:
        return start
    sign = np.sign(first)
    near, far = start, SCALES[0] if first > 0 else SCALES[1]
    # Where the limits stop the total short of neutral, go no further than the point at which they do.
    goal = max(sign * excess(far), 0.0) + _SLACK
    for _ in range(50):
        middle = (near + far) / 2
        near, far = (middle, far) if sign * excess(middle) > goal else (near, middle)
    # A rounded or banded total jumps, and either side of the jump may be the nearer.
    return min(start, far, near, key=lambda scale: round(abs(excess(scale)), 12))


def balanced(factor: np.ndarray, weight: np.ndarray, limits: Limits, start: float = 1.0) -> tuple[float, np.ndarray]:
    """A scale, and the factors that it gives. Rounding that leaves the book all but neutral is left as it falls."""
    if limits.decimals is None or abs(off_balance(limits.hold(start * factor), weight)) > _SETTLED:
        start = neutral_scale(lambda scale: limits.hold(scale * factor), weight, start)
    return start, limits.hold(start * factor)
