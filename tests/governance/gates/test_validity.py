from dataclasses import replace

import pytest

from mlflow_bym2.governance.gates.history import table_digest
from mlflow_bym2.schema.geography import Moran
from tests.assessment_factory import altered, make_score, verdict
from tests.evidence_factory import make_evidence

LIVE, NEW = make_evidence(), make_evidence(seed=1, periods=("2024", "2025", "2026"))
TEST = "assessment.backtests.0"


def against_live(errors_behind, periods=("2026",), live=LIVE, handicap=0.0):
    scores = {"model": make_score(), "flat": make_score(0.5), "live": make_score(-0.01 * errors_behind, se=0.01)}
    known = {"scores": scores, "periods": periods, "live_digest": table_digest(live, "relativity")}
    return altered(NEW, TEST, NEW.record.assessment.backtests[0].model_copy(update=known | {"handicap": handicap}))


@pytest.mark.parametrize(("behind", "status"), [(-3, "pass"), (2.4, "pass"), (2.6, "fail")])
def test_the_backtest_fails_beyond_two_and_a_half_standard_errors(behind, status):
    for result in (
        verdict("backtest", against_live(behind), LIVE),
        verdict("backtest", altered(NEW, f"{TEST}.scores.flat", make_score(-0.01 * behind, se=0.01))),
    ):
        assert (result.status, result.value) == (status, pytest.approx(behind))


def test_the_refit_is_allowed_what_the_held_out_claims_would_have_taught_it():
    assert verdict("backtest", against_live(3, handicap=0.01), LIVE).value == pytest.approx(2)


def test_a_score_on_claims_that_the_live_table_saw_or_of_another_table_is_not_used():
    for evidence in against_live(9, periods=("2025", "2026")), against_live(-9, live=NEW):
        result = verdict("backtest", evidence, LIVE)
        assert (result.status, result.value) == ("warn", -50)
        assert "not tested against version 2" in result.message


def test_a_live_table_that_saw_every_period_is_not_scored():
    result = verdict("backtest", make_evidence(seed=1), LIVE)
    assert (result.status, "The live table is not scored" in result.message) == ("pass", True)


def test_a_missing_score_of_the_live_table_fails():
    assert verdict("backtest", altered(against_live(0), f"{TEST}.scores.live", None), LIVE).status == "fail"


@pytest.mark.parametrize(("i", "p", "status"), [(0.06, 0.005, "warn"), (0.02, 0.005, "pass"), (0.2, 0.2, "pass")])
def test_held_out_residuals_warn_only_if_their_pattern_is_both_strong_and_real(i, p, status):
    evidence = altered(NEW, f"{TEST}.residual_moran", Moran(i=i, p=p))
    assert verdict("residual_autocorrelation", evidence).status == status


@pytest.mark.parametrize(
    ("field", "slight", "material"), [("rho", -0.10, -0.11), ("sigma", -0.10, -0.11), ("table", 0.01, 0.011)]
)
def test_a_prior_that_moves_the_fit_is_named(field, slight, material):
    path = f"assessment.sensitivity.0.{field}_change"
    assert verdict("prior_sensitivity", altered(NEW, path, slight)).status == "pass"
    result = verdict("prior_sensitivity", altered(NEW, path, material))
    assert (result.status, "HalfNormal(0.5) moves" in result.message) == ("warn", True)


def test_fairness_warns_until_both_a_profile_and_a_review_are_attached():
    from mlflow_bym2.evidence.fairness import outcomes

    profile = NEW.areas.select("area", north="y")
    measured = tuple(outcomes(NEW.table.with_columns(fitted="expected"), profile, None))
    profiled = altered(replace(NEW, profile=profile), "assessment.outcomes", measured)
    review = "settings.fairness_review"
    assert "--profile" in verdict("fairness", altered(NEW, review, "Read and accepted.")).message
    assert verdict("fairness", profiled).status == verdict("fairness", altered(profiled, review, " ")).status == "warn"
    result = verdict("fairness", altered(profiled, review, "Read and accepted."))
    assert (result.status, "describe areas, not the people" in result.message) == ("pass", True)
