import numpy as np
import pytest
from scipy import stats

from mlflow_bym2.evidence import splits
from mlflow_bym2.evidence.scores import block_mean, coverage, deviance, experienced, gini, quantile_groups, score_tables
from mlflow_bym2.models.protocol import Estimate


def test_deviance_is_twice_the_shortfall_in_poisson_log_likelihood():
    claims, predicted = np.array([0.0, 1, 7, 30]), np.array([0.4, 2.5, 7, 21])
    shortfall = stats.poisson.logpmf(claims, claims) - stats.poisson.logpmf(claims, predicted)
    assert deviance(claims, predicted) == pytest.approx(2 * shortfall)


def test_the_paired_error_is_that_of_the_block_means():
    values = np.random.default_rng(0).normal(size=(12, 5))
    mean, se = block_mean(values.ravel(), np.repeat(np.arange(12), 5))
    assert (mean, se) == pytest.approx((values.mean(), stats.sem(values.mean(axis=1))))
    assert block_mean(values[0], np.zeros(5, int))[1] is None


@pytest.mark.parametrize(("factor", "expected"), [([1, 2], 0.25), ([2, 1], -0.25), ([1, 1], 0)])
def test_gini_is_twice_the_area_under_the_diagonal(factor, expected):
    assert gini(np.array([1.0, 3]), np.ones(2), np.array(factor)) == pytest.approx(expected)


def test_quantile_groups_go_by_weight_and_keep_ties_together():
    assert quantile_groups(np.array([4, 1, 3, 2]), np.array([3.0, 1, 1, 1]), 2).tolist() == [1, 0, 0, 0]
    assert quantile_groups(np.ones(9), np.ones(9), 3).tolist() == [0] * 9


@pytest.mark.parametrize("mean", [0.3, 5, 200])
def test_a_right_model_covers_95_percent_of_small_and_large_counts(mean):
    rng, predicted = np.random.default_rng(0), np.full(40_000, float(mean))
    claims = rng.poisson(predicted * rng.lognormal(-0.02, 0.2, len(predicted)))
    assert coverage(claims, predicted, 0.2) == pytest.approx(0.95, abs=0.005)


def test_the_interval_of_a_ratio_is_garwoods():
    ratio = experienced("any", 10, 5).ratio
    assert (ratio.value, ratio.lower, ratio.upper) == pytest.approx((2, 4.795 / 5, 18.390 / 5), abs=1e-3)


def test_the_true_table_beats_a_flat_one_at_any_level_and_is_right_in_every_decile(experience_of):
    experience, truth = experience_of(claims=100)
    tables = {
        "true": Estimate(np.exp(truth[-1])),
        "dear": Estimate(3 * np.exp(truth[-1])),
        "flat": Estimate(np.ones(225)),
    }
    scores = score_tables(splits.out_of_time(experience), tables, np.arange(225) // 9, reference="true")
    assert scores["true"].deviance == pytest.approx(1, abs=0.25)
    assert scores["dear"].excess == pytest.approx(0, abs=1e-12)
    assert scores["flat"].excess > 4 * scores["flat"].excess_se
    assert [decile.ratio.value for decile in scores["true"].deciles] == pytest.approx([1] * 10, abs=0.07)
    low, *_, high = np.array_split(np.sort(np.exp(truth[-1])), 10)
    assert scores["true"].lift == pytest.approx(high.mean() / low.mean(), rel=0.1)
    assert scores["flat"].lift == pytest.approx(1)
