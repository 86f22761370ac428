from dataclasses import replace

import numpy as np
import pytest

from mlflow_bym2.evidence import splits
from mlflow_bym2.models.protocol import Estimate


@pytest.mark.parametrize("unit", [1, 0.3])
def test_thinning_parts_the_claims_of_the_marked_periods_and_loses_none(experience_of, unit):
    whole = experience_of(side=30)[0]
    whole = replace(whole, claims=whole.claims * unit)
    split = splits.thinning(whole, np.array([False, False, True]), seed=0)
    assert np.array_equal(split.training.claims[:2], whole.claims[:2])
    assert split.training.claims[2] + split.claims == pytest.approx(whole.claims[2])
    assert split.training.claims.min() >= 0
    assert split.claims.sum() / whole.claims[2].sum() == pytest.approx(0.2, abs=0.02)
    assert split.expected == pytest.approx(0.2 * whole.expected[2])


def test_thinned_claims_are_independent_of_those_that_are_left(experience_of):
    flat = experience_of(side=60, periods=1, sigma=0)[0]
    split = splits.thinning(flat, seed=0)
    rest = split.training.claims[0] - split.training.expected[0]
    assert abs(np.corrcoef(split.claims - split.expected, rest)[0, 1]) < 3 / 60


@pytest.mark.parametrize("make", [splits.spatial_folds, splits.random_folds])
def test_each_area_is_predicted_by_a_fit_that_had_none_of_its_claims(experience_of, make):
    def tell_tale(training):
        assert training.claims.any(axis=0).sum() == 180
        return Estimate(7 + training.claims.sum(axis=0) + training.expected.sum(axis=0))

    assert (make(experience_of()[0], 5, seed=0).predict(tell_tale).factor == 7).all()
