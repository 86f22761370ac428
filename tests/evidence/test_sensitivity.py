from dataclasses import replace

import numpy as np
import pytest

from mlflow_bym2.evidence.sensitivity import alternatives, sensitivities, smoothed_weights
from mlflow_bym2.models.parts import frequency
from mlflow_bym2.schema.fit import Priors, Sampling


@pytest.fixture(scope="module")
def fit(experience_of):
    from mlflow_bym2.models.sampler import sample

    experience = experience_of(side=6, periods=1, claims=3, sigma=0.8)[0]
    return sample(frequency("claims", experience, Priors(), 1.0).problem, Sampling())


def test_reweighting_the_prior_gives_the_means_of_the_other_priors(fit):
    rng, shape = np.random.default_rng(0), (4, 50_000)
    scalars = {"sigma": np.abs(rng.normal(size=shape)), "rho": rng.beta(1, 1.2, shape)}
    problem = replace(fit.problem, priors=Priors(rho_a=1, rho_b=1.2))
    effect = np.stack([scalars["sigma"], -scalars["sigma"]], axis=-1)
    of_sigma, of_rho = sensitivities("any", replace(fit, scalars=scalars, effect=effect, problem=problem), np.ones(2))
    assert of_sigma.method == of_rho.method == "reweighted"
    assert (of_sigma.sigma_change, of_sigma.rho_change) == pytest.approx((-0.5, 0), abs=0.005)
    assert of_sigma.table_change == pytest.approx(0.5 * np.sqrt(2 / np.pi), abs=0.005)
    assert (of_rho.sigma_change, of_rho.rho_change) == pytest.approx((0, 0.5 - 1 / 2.2), abs=0.005)


def test_a_refit_takes_over_when_the_weights_fail_and_agrees_with_sound_weights(fit, monkeypatch):
    exposure = fit.problem.likelihood.rate
    reweighted = list(sensitivities("any", fit, exposure))
    monkeypatch.setattr("mlflow_bym2.evidence.sensitivity.PARETO_K", -np.inf)
    refitted = list(sensitivities("any", fit, exposure))
    assert [each.method for each in (*reweighted, *refitted)] == ["reweighted"] * 2 + ["refitted"] * 2
    assert reweighted[0].sigma_change < -0.03
    for quick, exact in zip(reweighted, refitted, strict=True):
        assert (quick.sigma_change, quick.rho_change) == pytest.approx(
            (exact.sigma_change, exact.rho_change), abs=0.025
        )


def test_weights_with_a_heavy_tail_or_from_constant_draws_are_not_trusted():
    weights, k = smoothed_weights(np.random.default_rng(0).exponential(size=4000))
    assert (weights, k) == (None, pytest.approx(1, abs=0.25))
    assert smoothed_weights(np.zeros(4000)) == (None, None)


def test_the_other_priors_always_differ_from_those_in_use():
    assert list(alternatives(Priors())) == ["sigma ~ HalfNormal(0.5)", "rho ~ Uniform(0, 1)"]
    assert list(alternatives(Priors(sigma_scale=0.5, rho_a=1, rho_b=1))) == [
        "sigma ~ HalfNormal(0.25)",
        "rho ~ Beta(0.5, 0.5)",
    ]
