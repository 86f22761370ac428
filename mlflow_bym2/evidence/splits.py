"""Ways to hold claims out of a fit."""

from dataclasses import dataclass, replace

import numpy as np

from mlflow_bym2.geography.blocks import spatial_blocks
from mlflow_bym2.models.protocol import Estimate, Experience, Smoother
from mlflow_bym2.schema.assessment import SplitName

HELD_OUT = 0.2


@dataclass(frozen=True)
class Split:
    """`claims` and `expected` are what each area holds out, summed over the periods marked in `periods`."""

    name: SplitName
    periods: np.ndarray
    claims: np.ndarray
    expected: np.ndarray
    training: Experience
    fold: np.ndarray | None = None
    """Each area's fold, where whole areas are held out in turn. They are then removed from `training`."""

    def predict(self, smoother: Smoother) -> Estimate:
        """Each area's factor from a fit that did not see its held-out claims."""
        if self.fold is None:
            return smoother(self.training)
        factor, ln_sd = np.ones(len(self.fold)), np.zeros(len(self.fold))
        for number in np.unique(self.fold):
            held, whole = self.fold == number, self.training
            rest = replace(whole, claims=whole.claims * ~held, expected=whole.expected * ~held)
            if rest.claims.any() and self.expected[held].any():
                estimate = smoother(rest)
                factor[held] = estimate.factor[held]
                ln_sd[held] = 0 if estimate.ln_sd is None else estimate.ln_sd[held]
        return Estimate(factor, ln_sd)


def out_of_time(experience: Experience) -> Split:
    """Hold out the last of two or more periods."""
    last = np.arange(len(experience.claims)) == len(experience.claims) - 1
    return Split("out_of_time", last, experience.claims[-1], experience.expected[-1], experience.periods(slice(-1)))


def thinning(experience: Experience, periods: np.ndarray | None = None, *, seed: int) -> Split:
    """Hold out each claim of the marked periods (default: all) with probability 0.2.

    The two parts of a thinned Poisson count are independent, so the held-out claims are new to the fit.
    """
    periods = np.ones(len(experience.claims), bool) if periods is None else periods
    share = HELD_OUT * periods[:, None]
    rng, (fraction, whole) = np.random.default_rng(seed), np.modf(experience.claims)
    claims = rng.binomial(whole.astype(np.int64), share) + fraction * (rng.random(whole.shape) < share)
    expected = experience.expected * share
    rest = replace(experience, claims=experience.claims - claims, expected=experience.expected - expected)
    return Split("thinning", periods, claims.sum(axis=0), expected.sum(axis=0), rest)


def spatial_folds(experience: Experience, folds: int = 5, *, seed: int) -> Split:
    """Hold out each contiguous part of the map in turn, as when a book enters a new region."""
    return _by_area("spatial_blocks", experience, spatial_blocks(experience.graph, folds, seed=seed))


def random_folds(experience: Experience, folds: int = 5, *, seed: int) -> Split:
    """Hold out scattered areas in turn. Their neighbours stay in the fit, which flatters a smoother."""
    fold = np.random.default_rng(seed).permutation(len(experience.graph.ids)) % folds
    return _by_area("random_folds", experience, fold)


def _by_area(name: SplitName, experience: Experience, fold: np.ndarray) -> Split:
    periods = np.ones(len(experience.claims), bool)
    return Split(name, periods, experience.claims.sum(axis=0), experience.expected.sum(axis=0), experience, fold)
