import threading
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from arviz_stats.base import array_stats

from mlflow_bym2.errors import InputError
from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models import kernels
from mlflow_bym2.models import sampler as sampler_module
from mlflow_bym2.models.likelihood import Likelihood
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.sampler import Sampler, sample
from mlflow_bym2.schema.fit import Priors, Sampling
from tests.fixtures.books import archipelago, simulated_problem

QUICK = Sampling(draws=100, chains=2)


@pytest.fixture(scope="module")
def sampler():
    return Sampler(simulated_problem(archipelago(), claims=8)[0])


def test_scotland_gives_the_published_posterior(data):
    areas = pl.read_csv(data / "scotland_lip/areas.csv", schema_overrides={"area": pl.String}).sort("area")
    edges = pl.read_csv(data / "scotland_lip/edges_connected.csv", infer_schema=False)
    likelihood = Likelihood(*areas.select("observed", "expected").to_numpy().T)
    priors = Priors(sigma_scale=5, coefficient_scale=5)
    problem = Problem.of(
        AreaGraph.from_edges(areas["area"], edges), likelihood, {"x": areas["aff"].to_numpy() / 10}, priors
    )
    fit = sample(problem, Sampling())
    published = {"alpha": (-0.217, 0.129), "beta[x]": (0.365, 0.134), "sigma": (0.514, 0.0885), "rho": (0.878, 0.144)}
    for name, (mean, sd) in published.items():
        error = np.hypot(array_stats.mcse(fit.scalars[name]), sd / np.sqrt(700))  # The published run's ESS.
        assert fit.scalars[name].mean() == pytest.approx(mean, abs=3 * error)
        assert fit.scalars[name].std() == pytest.approx(sd, rel=0.1)
    assert not fit.statistics["diverging"].any()


def test_the_gradient_is_that_of_the_density(sampler):
    rng = np.random.default_rng(0)
    point = rng.normal(size=sampler.dimensions)
    steps = 1e-6 * np.eye(sampler.dimensions)
    slopes = [
        (sampler.density(point + s, *sampler.data)[0] - sampler.density(point - s, *sampler.data)[0]) for s in steps
    ]
    np.testing.assert_allclose(sampler.density(point, *sampler.data)[1], np.array(slopes) / 2e-6, atol=1e-4)


@pytest.mark.parametrize("spread", [1, 30])
def test_thetas_jacobian_is_the_log_of_its_slopes_which_are_positive_however_far_out(spread):
    rng = np.random.default_rng(0)
    z, smooth, centre = spread * rng.standard_normal((3, 1000))
    w, scales = 10 ** rng.uniform(-3, 4, 1000), np.array([0.3, 0.8])
    rest = smooth, scales, w, w * centre, centre
    slopes = (kernels.theta(z + 1e-4, *rest)[0] - kernels.theta(z - 1e-4, *rest)[0]) / 2e-4
    assert (slopes * np.sqrt(1 + 0.64 * w)).min() > 0.56
    assert kernels.theta(z, *rest)[1][0] == pytest.approx(np.log(slopes).sum(), abs=1e-4)


def test_the_same_seed_gives_the_same_draws_on_any_number_of_cores(grid_of, monkeypatch):
    problem = simulated_problem(grid_of(21), claims=5)[0]
    first = sample(problem, QUICK)
    monkeypatch.setattr(sampler_module.os, "cpu_count", lambda: 1)
    np.testing.assert_array_equal(first.effect[..., :], sample(problem, QUICK).effect[..., :])
    assert not np.array_equal(first.effect[..., :][0], first.effect[..., :][1])


@pytest.mark.parametrize("change", [{"seed": 1}, {"tune": 60}, {"target_accept": 0.7}])
def test_each_setting_takes_effect(sampler, change):
    assert not np.array_equal(
        sampler.sample(QUICK).effect[..., :], sampler.sample(QUICK.model_copy(update=change)).effect[..., :]
    )


def test_a_higher_target_takes_smaller_steps_and_the_shape_is_as_asked(sampler):
    loose, tight = (sampler.sample(Sampling(chains=3, draws=40, target_accept=rate)) for rate in (0.6, 0.99))
    assert loose.effect.shape == (3, 40, 56)
    assert tight.statistics["step_size"].mean() < 0.7 * loose.statistics["step_size"].mean()


def test_nutpies_exact_normal_trajectory_takes_effect(grid_of, monkeypatch):
    sampler, run = Sampler(simulated_problem(grid_of(45), claims=8)[0]), sampler_module.run_nuts
    exact = sampler.sample(QUICK).statistics["n_steps"].mean()
    monkeypatch.setattr(sampler_module, "run_nuts", lambda m, **o: run(m, **o | {"exact_normal_trajectory": False}))
    assert exact < 0.7 * sampler.sample(QUICK).statistics["n_steps"].mean()


def test_two_streams_of_one_seed_are_independent(sampler):
    one, other = (Sampler(sampler.problem, stream).sample(QUICK).effect[..., :].reshape(200, -1) for stream in (1, 2))
    assert abs(np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(one.T, other.T, strict=True)])) < 0.05


def test_an_interrupt_stops_every_chain(sampler):
    def interrupt(_share):
        raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        sampler.sample(Sampling(draws=20_000, tune=20_000, chains=16), interrupt)
    assert threading.active_count() <= before + 1


def test_too_many_draws_for_the_map_are_refused(sampler, monkeypatch):
    monkeypatch.setattr(sampler_module, "MOST_VALUES", 1000)
    with pytest.raises(InputError, match="Lower --draws"):
        sampler.sample(QUICK)


def lone_areas(count):
    return AreaGraph.from_edges(
        [f"{i:03}" for i in range(count)], pl.DataFrame(schema={"a": pl.String, "b": pl.String})
    )


def with_counts(problem, events, rate):
    return replace(problem, likelihood=Likelihood(np.asarray(events, float), np.asarray(rate, float)))


def test_on_a_map_of_islands_rho_keeps_its_prior():
    fit = sample(simulated_problem(lone_areas(60), claims=20)[0], Sampling())
    assert fit.scalars["rho"].mean() == pytest.approx(0.5, abs=0.04)
    assert fit.scalars["rho"].std() == pytest.approx(np.sqrt(1 / 8), abs=0.02)


def test_counts_in_the_millions_give_the_raw_ratios():
    problem, _ = simulated_problem(archipelago(), claims=5e6)
    fit, (events, rate) = sample(problem, Sampling(draws=300)), (problem.likelihood.events, problem.likelihood.rate)
    seen = rate > 0
    np.testing.assert_allclose(
        fit.effect[..., :].mean(axis=(0, 1), dtype=float)[seen], np.log(events[seen] / rate[seen]), atol=3e-4
    )
    np.testing.assert_allclose(fit.effect[..., :].std(axis=(0, 1), dtype=float)[seen], events[seen] ** -0.5, rtol=0.2)


def test_an_area_with_half_the_book_keeps_its_own_experience():
    problem, _ = simulated_problem(archipelago(), claims=100)
    events, rate = problem.likelihood.events.copy(), problem.likelihood.rate.copy()
    events[3], rate[3] = round(1.5 * rate.sum()), rate.sum()
    fit = sample(with_counts(problem, events, rate), Sampling(draws=300))
    assert np.exp(fit.effect[..., 3:4]).mean() == pytest.approx(1.5, rel=0.01)


def test_a_book_with_one_claim_gives_wide_intervals_that_hold_one():
    problem, _ = simulated_problem(archipelago(), claims=1)
    rate = np.full(56, 1 / 56)
    fit = sample(with_counts(problem, np.arange(56) == 20, rate), Sampling(draws=300))
    summary = LogFactor.of(fit.effect).rebased(rate).summary()
    assert (
        summary.select((pl.col("lower") < 1) & (pl.col("upper") > 1) & (pl.col("upper") > 4 * pl.col("lower")))
        .to_numpy()
        .all()
    )


def test_an_island_without_exposure_gets_the_books_level():
    problem, _ = simulated_problem(graph := archipelago(), claims=30)
    mainland = graph.component == 0
    problem = Problem.of(
        graph, Likelihood(*(mainland * np.array([problem.likelihood.events, problem.likelihood.rate]))), {}, Priors()
    )
    fit = sample(problem, Sampling())
    np.testing.assert_allclose(fit.effect[..., :].mean(axis=(0, 1))[~mainland], fit.scalars["alpha"].mean(), atol=0.03)


def test_a_large_separate_component_can_have_its_own_level():
    graph = archipelago()
    rate = np.full(56, 200.0)
    events = np.random.default_rng(0).poisson(rate * np.where(graph.component == 1, 2, 1)).astype(float)
    fit = sample(Problem.of(graph, Likelihood(events, rate), {}, Priors(own_level=3)), Sampling(draws=300))
    assert list(fit.scalars) == ["sigma", "rho", "alpha", "level[0049]"]
    assert fit.scalars["level[0049]"].mean() == pytest.approx(np.log(2), abs=0.08)
