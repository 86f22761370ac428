import numpy as np
import polars as pl
import pytest

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.moran import moran, moran_of_residuals


def test_the_statistic_is_that_of_pearson_residuals_under_row_standardised_weights(grid_of):
    graph, rng = grid_of(6), np.random.default_rng(0)
    expected = rng.gamma(2, 5, 36)
    claims = rng.poisson(3 * expected)
    mean = expected * claims.sum() / expected.sum()
    z = (claims - mean) / np.sqrt(mean)
    z -= z.mean()
    adjacency = graph.adjacency().toarray()
    assert moran(graph, claims, expected, seed=0).i == pytest.approx(z @ (adjacency @ z / adjacency.sum(1)) / (z @ z))


def test_a_chessboard_has_minus_one_and_is_no_sign_of_likeness(grid_of):
    result = moran_of_residuals(grid_of(6), np.indices((6, 6)).sum(axis=0).ravel() % 2.0, seed=0)
    assert (result.i, result.p) == (pytest.approx(-1), 1)


@pytest.mark.parametrize(("side", "least_p"), [(10, 0.001), (50, 0.005)])
def test_a_gradient_of_risk_has_the_least_p_that_the_replicates_allow(grid_of, side, least_p):
    expected = np.full(side**2, 20.0)
    claims = np.random.default_rng(0).poisson(expected * np.linspace(0.5, 1.5, side**2))
    result = moran(grid_of(side), claims, expected, seed=0)
    assert (result.i > 0.5, result.p) == (True, least_p)


def test_a_map_of_thin_exposure_is_not_taken_for_a_map_of_risk(grid_of):
    graph, rng = grid_of(10), np.random.default_rng(0)
    expected = np.geomspace(0.02, 5, 100)
    p = np.array([moran(graph, rng.poisson(expected), expected, seed=seed).p for seed in range(60)])
    assert (p < 0.05).sum() <= 7  # The 99% quantile of Binomial(60, 0.05).
    assert p.mean() == pytest.approx(0.5, abs=0.1)


def test_the_same_seed_gives_the_same_p(grid_of):
    claims = np.random.default_rng(1).poisson(5, 64)
    first, again, *others = (moran(grid_of(8), claims, np.ones(64), seed=seed) for seed in (0, 0, 1, 2))
    assert first == again and {first} != set(others)


def test_lone_areas_and_areas_without_exposure_are_left_out(grid_of):
    graph, claims = grid_of(6), np.random.default_rng(0).poisson(5, 36)
    areas, edges = graph.frames()
    wider = AreaGraph.from_edges(
        [*areas["area"], "empty", "lone"], pl.concat([edges, pl.DataFrame({"a": "00000", "b": "empty"})])
    )
    alone = moran(graph, claims, np.ones(36), seed=0)
    assert moran(wider, np.r_[claims, 0, 900], np.r_[np.ones(36), 0, 1], seed=0) == alone


@pytest.mark.parametrize("claims", [np.zeros(36), np.full(36, 4)])
def test_residuals_that_do_not_vary_give_no_statistic(grid_of, claims):
    assert moran(grid_of(6), claims, np.ones(36), seed=0).model_dump() == {"i": None, "p": None}


def test_a_map_of_islands_gives_no_statistic():
    islands = AreaGraph.from_edges(list("abcde"), pl.DataFrame(schema={"a": pl.String, "b": pl.String}))
    assert moran(islands, np.arange(5), np.ones(5), seed=0).i is None
