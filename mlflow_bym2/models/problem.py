"""One BYM2 posterior, stated in numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.likelihood import Likelihood
from mlflow_bym2.schema.fit import Priors

MOST_COEFFICIENTS = 100


@dataclass(frozen=True)
class Problem:
    graph: AreaGraph
    likelihood: Likelihood
    priors: Priors
    design: np.ndarray
    """A column of ones, the standardised covariates, then an indicator for each component with its own level."""
    names: tuple[str, ...]
    to_own_units: np.ndarray
    """Turns coefficients of `design` into those of the covariates as the user gave them."""

    @classmethod
    def of(cls, graph: AreaGraph, likelihood: Likelihood, covariates: dict[str, np.ndarray], priors: Priors) -> Self:
        _, first, size = np.unique(graph.component, return_index=True, return_counts=True)
        levelled = [c for c in range(1, len(size)) if priors.own_level and size[c] >= priors.own_level]
        names = (
            "alpha",
            *(f"beta[{name}]" for name in covariates),
            *(f"level[{graph.ids[int(first[c])]}]" for c in levelled),
        )
        if len(names) > MOST_COEFFICIENTS:
            raise InputError(
                f"{len(names)} coefficients are more than the limit of {MOST_COEFFICIENTS}. "
                "Name fewer covariates, or raise --own-level."
            )
        columns = [np.ones(len(graph.ids)), *covariates.values(), *(graph.component == c for c in levelled)]
        raw = np.column_stack(columns).astype(float)
        to_own_units = np.eye(len(names))
        for j in range(1, 1 + len(covariates)):
            to_own_units[[0, j], j] = np.array([-raw[:, j].mean(), 1]) / raw[:, j].std()
        return cls(graph, likelihood, priors, raw @ to_own_units, names, to_own_units)
