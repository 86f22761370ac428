"""Frequency and severity in one form, so that one compiled sampler serves both.

    log likelihood = sum(events * eta - rate * exp(eta))

For Poisson counts, `events` are claims and `rate` is expected claims. An area's mean cost c over n claims is Gamma with
shape k n, whose log likelihood in the log mean m is -k n m - k n c exp(-m): the same form with eta = -m. The priors are
symmetric about zero, so severity is fitted on eta and negated afterwards.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Likelihood:
    events: np.ndarray
    rate: np.ndarray
    shape: float | None = None
    """The Gamma shape of one claim's cost; None for Poisson counts."""

    @property
    def sign(self) -> int:
        """The log factor is `sign * eta`."""
        return 1 if self.shape is None else -1
