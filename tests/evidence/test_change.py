from dataclasses import replace

import numpy as np
import pytest

from mlflow_bym2.evidence.change import choose_decay, real_changes
from mlflow_bym2.schema.fit import Priors

LAST = np.array([False, False, True])


def test_old_periods_are_discounted_where_risk_moves_and_not_where_it_stands_still(experience_of):
    assert choose_decay(experience_of(periods=5, claims=30, step=0.15)[0], Priors()) <= 0.5
    assert choose_decay(experience_of(periods=5, claims=30)[0], Priors()) == 1


def test_many_short_periods_get_a_gentler_decay_than_the_same_claims_by_year(experience_of):
    quarters = experience_of(side=12, periods=24, claims=8, step=0.05)[0]
    years = replace(quarters, **{x: getattr(quarters, x).reshape(6, 4, -1).sum(axis=1) for x in ("claims", "expected")})
    assert choose_decay(quarters, Priors()) ** 4 == pytest.approx(yearly := choose_decay(years, Priors()), abs=0.15)
    assert yearly < 1


def test_two_periods_are_too_few_to_choose_by(experience_of):
    assert choose_decay(experience_of(periods=2, step=0.5)[0], Priors()) == 1


def test_real_changes_are_found_and_under_a_tenth_of_the_findings_are_false(experience_of):
    found, false = 0, []
    for seed in range(20):
        experience, truth = experience_of(side=20, claims=25, seed=seed)
        experience.claims[-1, :20] += np.random.default_rng(seed).poisson(
            (experience.expected * np.exp(truth))[-1, :20]
        )
        experience.expected[-1] *= experience.claims[-1].sum() / experience.expected[-1].sum()
        changed = real_changes(experience, "claims", ("a", "b", "c"), LAST).areas
        real = [area for area in changed if int(area.area) < 20]
        assert np.median([area.ratio for area in real]) == pytest.approx(2, rel=0.2)
        found, false = found + len(real), [*false, 1 - len(real) / len(changed)]
    assert found > 0.5 * 20 * 20
    assert np.mean(false) <= 0.10


def test_scatter_that_every_area_shares_is_not_called_change(experience_of):
    experience = experience_of(side=30, claims=10)[0]
    assert real_changes(replace(experience, claims=3 * experience.claims), "claims", ("a", "b", "c"), LAST).found <= 1
