import numpy as np
import pytest

from mlflow_bym2.models.periods import period_levels, pool


def test_growth_in_a_risky_region_is_not_read_as_risk():
    exposure, risk = np.array([[1e5, 1e5], [1e5, 9e5]]), np.array([0.05, 0.15])
    claims = exposure * risk * [[1.0], [1.2]]
    expected = exposure * claims.sum(axis=1, keepdims=True) / exposure.sum(axis=1, keepdims=True)
    events, rate = pool(claims, expected, 1.0)
    assert (events / rate)[1] / (events / rate)[0] == pytest.approx(3, rel=0.002)
    assert rate.sum() == pytest.approx(claims.sum())


def test_periods_with_no_area_in_common_keep_their_levels():
    counts = np.array([[40.0, 0], [0, 90]])
    np.testing.assert_allclose(period_levels(counts, counts), 1)


def test_decayed_counts_keep_a_variance_equal_to_their_mean():
    rate = np.full((4, 200_000), 3.0)
    events, pooled = pool(np.random.default_rng(0).poisson(rate).astype(float), rate, 0.5)
    assert events.var() == pytest.approx(events.mean(), rel=0.02)
    assert pooled.mean() == pytest.approx(3 * 1.875**2 / 1.328125, rel=0.002)
