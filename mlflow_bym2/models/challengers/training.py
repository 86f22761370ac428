"""What a challenger is fitted to, and the held-back claims on which it tunes itself."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from mlflow_bym2.models.protocol import Experience

FOLDS = 5
_CLAIMS_TO_TUNE_ON = 20_000


@dataclass(frozen=True)
class Counts:
    """Each area's claims and expected claims, pooled over the periods."""

    claims: np.ndarray
    expected: np.ndarray

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.claims + other.claims, self.expected + other.expected)

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(np.maximum(self.claims - other.claims, 0), self.expected - other.expected)

    @property
    def level(self) -> float:
        """Claims over expected claims in all. Half a claim keeps it above zero in a fold that has none."""
        return float(max(self.claims.sum(), 0.5) / self.expected.sum())

    def loss(self, factor: np.ndarray) -> float:
        """Poisson deviance of these factors at the level of these claims, up to a constant."""
        return -float(xlogy(self.claims, np.maximum(factor, 1e-9) / (factor @ self.expected)).sum())


@dataclass(frozen=True)
class Training:
    experience: Experience
    decay: float
    seed: int

    @cached_property
    def whole(self) -> Counts:
        return Counts(*self.experience.pooled(self.decay))

    @cached_property
    def folds(self) -> list[Counts]:
        """The claims dealt at random into equal parts, which are independent because the counts are Poisson."""
        counts = np.rint(self.experience.claims).astype(np.int64)
        dealt = np.random.default_rng([self.seed, FOLDS]).multinomial(counts, [1 / FOLDS] * FOLDS)
        pooled = (replace(self.experience, claims=dealt[..., k]).pooled(self.decay)[0] for k in range(FOLDS))
        return [Counts(claims, self.whole.expected / FOLDS) for claims in pooled]

    @property
    def held_in_turn(self) -> list[Counts]:
        """The folds on which a slow method is tuned: all of a small book's, and as few as one of a large book's."""
        return self.folds[: int(np.ceil(FOLDS * _CLAIMS_TO_TUNE_ON / max(self.whole.claims.sum(), 1)))]

    @cached_property
    def covariates(self) -> np.ndarray:
        """Standardised, as (areas, covariates)."""
        columns = np.array(list(self.experience.covariates.values())).reshape(-1, len(self.whole.claims)).T
        return (columns - columns.mean(axis=0)) / columns.std(axis=0)
