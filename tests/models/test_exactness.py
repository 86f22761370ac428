"""The whitened sampler against the textbook form, and against known truth."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.stats import chisquare

from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.models.likelihood import Likelihood
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.sampler import sample
from mlflow_bym2.models.simulate import simulate_effect
from mlflow_bym2.schema.fit import Priors, Sampling
from tests.fixtures.books import archipelago, simulated_problem
from tests.textbook import sample_textbook


def assert_same_posterior(problem, costs=None):
    ours = sample(problem, Sampling(draws=2000))
    oracle = sample_textbook(problem, costs, draws=2000, tune=1000, target_accept=0.95).posterior
    beta = (oracle["coef"].to_numpy() @ problem.to_own_units.T)[..., 1]
    theirs = np.dstack([oracle["sigma"], oracle["rho"], beta, oracle["eta"]])
    mine = np.dstack([ours.scalars["sigma"], ours.scalars["rho"], ours.scalars["beta[density]"], ours.effect[..., :]])
    for statistic, method in (np.mean, "mean"), (np.std, "sd"):
        error = np.hypot(*(array_stats.mcse(x, chain_axis=0, draw_axis=1, method=method) for x in (mine, theirs)))
        z = (statistic(mine, axis=(0, 1)) - statistic(theirs, axis=(0, 1))) / error
        assert np.abs(z).max() < 4.5
        assert np.sqrt(np.mean(z**2)) < 1.6


@pytest.mark.parametrize(
    ("claims", "rho", "priors"),
    [
        (0.5, 0.99, {}),
        (200, 0.01, {"rho_a": 2, "rho_b": 3, "sigma_scale": 0.3, "coefficient_scale": 0.1}),
        pytest.param(0.5, 0.01, {}, marks=pytest.mark.slow),
        pytest.param(200, 0.99, {}, marks=pytest.mark.slow),
        pytest.param(200, 0.01, {}, marks=pytest.mark.slow),
    ],
)
def test_both_forms_agree_on_a_map_with_islands_and_empty_areas(claims, rho, priors):
    assert_same_posterior(simulated_problem(archipelago(), claims, rho=rho, **priors)[0])


def test_both_forms_agree_on_severity():
    problem, truth = simulated_problem(archipelago(), claims=6)
    claims, shape = problem.likelihood.events, 1.5
    total = np.random.default_rng(1).gamma(shape * claims, np.exp(truth) / shape)
    severity = replace(problem, likelihood=Likelihood(shape * claims, shape * total, shape))
    assert_same_posterior(severity, (claims, total / np.maximum(claims, 1)))


@pytest.mark.parametrize(("claims", "sigma", "rho"), [(0.5, 0.5, 0.8), (8, 0.25, 0.02), (200, 0.3, 0.999)])
def test_intervals_cover_95_in_100_of_the_true_factors(claims, sigma, rho):
    graph, covered = archipelago(side=40), []
    for seed in range(3):
        problem, truth = simulated_problem(graph, claims, sigma, rho, seed)
        weight = problem.likelihood.rate
        table = LogFactor.of(sample(problem, Sampling(draws=300)).effect).rebased(weight).summary()
        true = np.exp(truth) / np.average(np.exp(truth), weights=weight)
        covered.append((table["lower"].to_numpy() < true) & (true < table["upper"].to_numpy()))
    assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.slow
def test_the_truth_ranks_uniformly_among_the_draws():
    """Simulation-based calibration (Talts and others, 2018), with every parameter drawn from its prior."""
    graph, rng, ranks = archipelago(), np.random.default_rng(0), []
    priors, expected = Priors(sigma_scale=0.5, coefficient_scale=0.3), rng.gamma(1, 10, 56) * (rng.random(56) > 0.1)
    for seed in range(400):
        sigma, rho, alpha = abs(rng.normal(0, 0.5)), rng.beta(0.5, 0.5), rng.normal(0, 0.3)
        eta = alpha + simulate_effect(graph, sigma, rho, rng)
        problem = Problem.of(graph, Likelihood(rng.poisson(expected * np.exp(eta)) * 1.0, expected), {}, priors)
        fit = sample(problem, Sampling(chains=1, draws=495, seed=seed))
        draws = np.c_[
            *(fit.scalars[k][0] for k in ("sigma", "rho", "alpha")), fit.effect[..., :][0][:, [24, 50, 52, 55]]
        ]
        ranks.append((draws[::5] < [sigma, rho, alpha, *eta[[24, 50, 52, 55]]]).sum(axis=0))
    p = [chisquare(np.bincount(column // 10, minlength=10)).pvalue for column in np.transpose(ranks)]
    assert min(p) > 0.01 / len(p), p
