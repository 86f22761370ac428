from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.models.challengers import CHALLENGERS, challenger
from mlflow_bym2.models.challengers.layout import coordinates
from mlflow_bym2.models.protocol import Experience

SPATIAL = ["district_glm", "gam", "gbm", "kernel"]


def line(ids):
    return AreaGraph.from_edges(ids, pl.DataFrame({"a": ids[:-1], "b": ids[1:]}))


def error(factor, truth):
    return np.std(np.log(factor) - truth)


@pytest.fixture(scope="module")
def hill(grid_of):
    """Four simulated books. Risk rises smoothly to the middle of the map, and one area in seven has no exposure."""
    graph = grid_of(14)
    truth = 0.9 * np.exp(-((graph.centres - 6500) ** 2).sum(axis=1) / 3e7)
    expected = np.tile(3.0 * (np.arange(196) % 7 > 0), (2, 1))
    books = (np.random.default_rng(seed).poisson(expected * np.exp(truth)).astype(float) for seed in range(4))
    return [Experience(graph, claims, expected * claims.sum() / expected.sum(), {}) for claims in books], truth


def test_credibility_equals_the_formula_worked_by_hand():
    # Means 3, 7 and 11 on two periods of weight 1: within variance 2, between variance 16 - 2/2 = 15, Z = 15/16.
    claims = np.array([[2.0, 6, 10, 0], [4, 8, 12, 0]])
    experience = Experience(line(list("ABCD")), claims, np.array([[1.0, 1, 1, 0]] * 2), {})
    assert challenger("credibility")(experience).factor == pytest.approx([3.25, 7, 10.75, 7])


def test_credibility_is_flat_where_areas_differ_no_more_than_poisson_counts_would():
    experience = Experience(line(list("ABC")), np.array([[9.0, 10, 11]]), np.full((1, 3), 10.0), {})
    assert challenger("credibility")(experience).factor == pytest.approx([1, 1, 1])


def test_the_district_glm_gives_each_postcode_district_its_own_frequency():
    graph = line(["BN1 1", "BN1 2", "BN11 1", "BN11 2"])
    experience = Experience(graph, np.array([[4000.0, 6000, 20_000, 0]]), np.array([[1e4, 1e4, 1e4, 0]]), {})
    assert challenger("district_glm")(experience).factor == pytest.approx([0.5, 0.5, 2, 2], rel=0.02)


@pytest.mark.parametrize("name", SPATIAL)
def test_a_spatial_challenger_finds_a_smooth_truth_better_than_credibility(hill, name):
    books, truth = hill
    own, plain = ([error(challenger(each)(book).factor, truth) for book in books] for each in (name, "credibility"))
    assert np.mean(own) < 0.9 * np.mean(plain)


@pytest.mark.parametrize("name", SPATIAL)
def test_a_spatial_challenger_uses_covariates(grid_of, name):
    rng = np.random.default_rng(0)
    x, expected = rng.standard_normal(144), np.full((1, 144), 20.0)
    experience = Experience(grid_of(12), rng.poisson(expected * np.exp(0.4 * x)) * 1.0, expected, {"x": 1000 * x})
    assert error(challenger(name)(experience).factor, 0.4 * x) < 0.14


def test_a_map_without_coordinates_is_laid_out_like_the_real_one(grid_of):
    from scipy.spatial.distance import pdist

    graph = grid_of(10)
    assert np.corrcoef(pdist(coordinates(replace(graph, centres=None))), pdist(graph.centres))[0, 1] > 0.97


@pytest.mark.parametrize("name", CHALLENGERS)
@pytest.mark.parametrize("edges", [{"a": ["A"], "b": ["B"]}, {"a": [], "b": []}], ids=["a pair", "all islands"])
@pytest.mark.parametrize("claims", [[1.0, 0, 0], [3e6, 1e6, 0]], ids=["one claim", "millions"])
def test_every_area_gets_a_positive_factor_on_the_least_of_books(name, edges, claims):
    graph = AreaGraph.from_edges(list("ABC"), pl.DataFrame(edges))
    experience = Experience(graph, np.array([claims]), np.array([[0.5, 0.5, 0]]) * sum(claims), {})
    factor = challenger(name)(experience).factor
    assert factor.shape == (3,) and np.isfinite(factor).all() and (factor > 0).all()
