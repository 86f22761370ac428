from dataclasses import replace

import polars as pl
import pytest

from mlflow_bym2.schema.book import Check
from mlflow_bym2.schema.geography import Moran
from tests.assessment_factory import altered, edited, verdict
from tests.evidence_factory import make_evidence

SOUND = make_evidence()


@pytest.mark.parametrize(("severity", "status"), [("critical", "fail"), ("warning", "warn"), ("info", "pass")])
def test_an_unmet_check_counts_by_its_severity(severity, status):
    unmet = Check(name="total of claims", success=False, severity=severity, detail="0.4% short")
    result = verdict("data_quality", altered(SOUND, "validation.0.checks.0", unmet))
    assert result.status == status
    assert ("0.4% short" in result.message) == (status != "pass")


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ({"suites": {"book": "0" * 64}}, "pass"),
        ({"suites": {"book": "1" * 64}}, "fail"),
        ({"suites": {"our own": "*"}}, "fail"),
        ({"required_inputs": ["exposure", "period"]}, "pass"),
        ({"required_inputs": ["expected"]}, "fail"),
        ({"required_inputs": ["control_totals"]}, "fail"),
    ],
)
def test_a_policy_can_pin_suites_and_require_inputs(policy, status):
    assert verdict("data_quality", SOUND, **policy).status == status


def test_a_barred_covariate_fails_even_if_the_settings_do_not_admit_to_it():
    used = replace(SOUND, covariates=SOUND.areas.select("area", Ethnicity="x"))
    assert verdict("data_quality", used, allowed_covariates=["density"]).status == "fail"
    assert verdict("data_quality", used, allowed_covariates=["ethnicity"]).status == "pass"


@pytest.mark.parametrize(("share", "status"), [(0.005, "pass"), (0.0051, "warn"), (0.02, "warn"), (0.0201, "fail")])
def test_unmapped_exposure_warns_above_half_a_percent_and_fails_above_two(share, status):
    result = verdict("unmapped_exposure", altered(SOUND, "book.unmapped_exposure", share))
    assert (result.status, result.value) == (status, share)


@pytest.mark.parametrize(("areas", "status"), [(200, "pass"), (199, "warn"), (50, "warn"), (49, "fail")])
def test_data_volume_counts_the_areas_with_exposure(areas, status):
    fewer = edited(SOUND, "inputs", pl.col("area").rank("dense") > areas, exposure=0.0)
    result = verdict("data_volume", fewer)
    assert (result.status, result.value) == (status, areas)


@pytest.mark.parametrize(("claims", "status"), [(500, "pass"), (499, "warn")])
def test_data_volume_goes_by_the_thinnest_peril(claims, status):
    thin = SOUND.inputs.with_columns(peril=pl.lit("fire"), claims=(pl.int_range(pl.len()) < claims) * 1.0)
    assert verdict("data_volume", replace(SOUND, inputs=pl.concat([SOUND.inputs, thin]))).status == status


@pytest.mark.parametrize(("i", "p", "status"), [(0.1, 0.049, "pass"), (0.1, 0.05, "warn"), (-0.1, 0.001, "warn")])
def test_spatial_signal_needs_a_positive_and_significant_moran(i, p, status):
    assert verdict("spatial_signal", altered(SOUND, "parts.0.moran", Moran(i=i, p=p))).status == status


def test_a_map_without_edges_has_no_signal_and_no_residual_pattern():
    apart = altered(altered(SOUND, "map.edges", 0), "parts.0.moran", Moran(i=None, p=None))
    assert verdict("spatial_signal", apart).status == "warn"
    assert verdict("residual_autocorrelation", apart).status == "not_applicable"
