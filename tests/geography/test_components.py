import numpy as np
import polars as pl
import pytest

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.likelihood import Likelihood
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.sampler import sample
from mlflow_bym2.schema.fit import Priors, Sampling


def test_pairs_with_claims_with_none_and_with_no_exposure_get_the_posterior_of_brute_force():
    graph = AreaGraph.from_edges(list("abcdefg"), pl.DataFrame({"a": list("ace"), "b": list("bdf")}))
    claims, expected = np.array([5.0, 1, 0, 0, 0, 0, 2]), np.array([2.0, 2, 2, 1, 0, 0, 1])
    rng, n = np.random.default_rng(0), 400_000
    # A scaled pair that sums to zero is (z, -z), and a lone area is z.
    phi = rng.standard_normal((n, 4))[:, [0, 0, 1, 1, 2, 2, 3]] * [1, -1, 1, -1, 1, -1, 1]
    alpha, sigma, rho = rng.standard_normal((n, 1)), np.abs(rng.standard_normal((n, 1))), rng.beta(0.5, 0.5, (n, 1))
    eta = alpha + sigma * (np.sqrt(rho) * phi + np.sqrt(1 - rho) * rng.standard_normal((n, 7)))
    weight = np.exp(eta @ claims - np.exp(eta) @ expected)
    mean = np.average(eta, axis=0, weights=weight)
    sd = np.sqrt(np.average((eta - mean) ** 2, axis=0, weights=weight))

    fit = sample(Problem.of(graph, Likelihood(claims, expected), {}, Priors()), Sampling())
    assert fit.effect[..., :].mean(axis=(0, 1)) == pytest.approx(mean, abs=0.06)
    assert fit.effect[..., :].std(axis=(0, 1)) == pytest.approx(sd, rel=0.1)
