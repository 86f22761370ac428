import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from mlflow_bym2.evidence.convergence import parameter
from mlflow_bym2.evidence.intervals import LogFactor, NormalFactor, whole_factor
from mlflow_bym2.evidence.mixing import mixing

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("length", [10, 200, 1000])
def test_the_diagnostics_of_areas_equal_arvizs(length):
    noise = RNG.standard_normal((8, 4, length))
    draws = np.concatenate(
        [
            *(lfilter([1], [1, -memory], noise) for memory in (-0.6, 0, 0.5, 0.99)),
            noise + np.arange(4)[:, None],
            noise * np.arange(1, 5)[:, None],
            noise.round(1),
        ]
    )
    arviz = [
        array_stats.rhat(draws),
        array_stats.ess(draws),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
        array_stats.mcse(draws),
    ]
    np.testing.assert_allclose(mixing(draws)[:-8], np.transpose(arviz)[:-8], rtol=1e-8)
    # Whether a tied draw is at or just above its quantile depends on rounding.
    np.testing.assert_allclose(mixing(draws)[-8:, [0, 1, 3]], np.transpose(arviz)[-8:, [0, 1, 3]], rtol=1e-8)


def test_an_odd_number_of_draws_loses_the_middle_one_as_in_arviz():
    draws = RNG.standard_normal((3, 4, 101))
    np.testing.assert_allclose(mixing(draws)[:, :2].T, [array_stats.rhat(draws), array_stats.ess(draws)])


@pytest.mark.parametrize("value", [0.3, np.nan, np.inf])
def test_constant_or_broken_draws_have_no_diagnostics(value):
    draws = np.full((4, 100), value)
    assert np.isnan(mixing(draws[None])).all()
    with np.errstate(invalid="ignore"):
        assert (parameter(draws).r_hat, parameter(draws).ess_bulk) == (None, None)


def test_the_summary_is_that_of_draws_rebased_one_by_one():
    effect, weight = RNG.normal(0.4, 0.3, (4, 250, 300)).astype(np.float32), RNG.random(300)
    factor = np.exp(effect.reshape(1000, 300).astype(float))
    factor /= np.average(factor, axis=1, weights=weight)[:, None]
    summary = LogFactor.of(effect).rebased(weight).summary()
    expected = [factor.mean(0), *np.quantile(factor, [0.025, 0.975], axis=0), np.log(factor).std(0, ddof=1)]
    np.testing.assert_allclose(summary.drop("p_above_one").to_numpy().T, expected, rtol=1e-3)
    np.testing.assert_allclose(summary["p_above_one"], (factor > 1).mean(0), atol=0.002)


def test_perils_are_blended_by_each_areas_cost_with_draws_or_without():
    frequency, severity, other = np.array([[2.0, 1, 1], [1.5, 1, 1], [1, 1, 4]])
    costs = np.array([[3.0, 1, 0], [1, 1, 0]])
    first, second = np.array([3, 1, 1]) / 2.5, other
    expected = np.array([0.75, 0.5, 2 / 3]) * first + np.array([0.25, 0.5, 1 / 3]) * second
    for make in (lambda f: NormalFactor(f, np.full(3, 0.1)), lambda f: LogFactor.of(np.log([f, f]).astype("f4"))):
        whole = whole_factor([[make(frequency), make(severity)], [make(other)]], costs, costs.sum(axis=0))
        np.testing.assert_allclose(whole.summary()["relativity"], expected, rtol=1e-5)
