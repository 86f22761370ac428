from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

from mlflow_bym2.errors import InputError
from mlflow_bym2.evidence.league import advise, rank
from mlflow_bym2.models.challengers import challenger
from mlflow_bym2.schema.fit import Priors
from mlflow_bym2.schema.league import Entry


def ranked(experience):
    periods = tuple(str(2021 + t) for t in range(len(experience.claims)))
    options = {"challengers": ["flat", "credibility"], "priors": Priors(), "decay": 1.0, "seed": 0}
    return rank(experience, experience.expected[-1], peril="claims", periods=periods, **options)


def test_deviance_and_drift_equal_an_independent_calculation(experience_of):
    experience, _ = experience_of(side=25, claims=3)
    ranking = ranked(experience)
    assert (ranking.split, ranking.held_out) == ("out_of_time", ("2023",))
    assert ranking.windows == (("2021", "2022"), ("2022", "2023"))
    assert [entry.method for entry in ranking.entries] == ["bym2", "credibility", "flat"] and ranking.justified

    claims, weight = experience.claims[-1], experience.expected[-1]
    factors = (challenger("credibility")(experience.periods(w)).factor for w in (slice(2), slice(1, 3)))
    before, after = (factor / np.average(factor, weights=weight) for factor in factors)
    bym2, credibility, flat = ranking.entries
    assert credibility.deviance == pytest.approx(mean_poisson_deviance(claims, weight * before))
    assert credibility.excess == pytest.approx(credibility.deviance - bym2.deviance)
    assert credibility.drift == pytest.approx(np.average(abs(np.log(after / before)), weights=weight))
    assert flat.drift == pytest.approx(0)


def test_a_book_with_no_territory_effect_does_not_justify_bym2(experience_of):
    ranking = ranked(experience_of(periods=1, sigma=0.0)[0])
    assert (ranking.split, ranking.windows, ranking.justified) == ("thinning", (), False)
    assert "no better than a flat table" in ranking.advice


def test_shuffled_areas_leave_bym2_no_better_than_credibility(experience_of):
    experience, _ = experience_of()
    order = np.random.default_rng(0).permutation(225)
    ranking = ranked(replace(experience, claims=experience.claims[:, order], expected=experience.expected[:, order]))
    assert not ranking.justified and "--adopt credibility" in ranking.advice


def test_a_book_with_one_claim_cannot_be_ranked(experience_of):
    experience, _ = experience_of(side=3, periods=1)
    with pytest.raises(InputError, match="too few claims"):
        ranked(replace(experience, claims=np.eye(1, 9)))


@pytest.mark.parametrize(
    ("gam", "justified", "words"),
    [(-2.1, False, "--adopt gam"), (-1.9, True, "Within chance of it: GAM"), (2.1, True, "every challenger")],
)
def test_a_lead_counts_only_beyond_two_standard_errors(gam, justified, words):
    excess = {"gam": gam, "bym2": 0, "credibility": 5, "flat": 9}
    rest = {"excess_se": 1, "gini": 0, "lift": None, "drift": None, "seconds": 0}
    verdict, advice = advise([Entry(method=m, deviance=10 + e, excess=e, **rest) for m, e in excess.items()])
    assert verdict == justified and words in advice
