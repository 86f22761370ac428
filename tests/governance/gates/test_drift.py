from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from mlflow_bym2.governance.gates.history import table_digest
from mlflow_bym2.schema.assessment import NoiseDrift
from tests.assessment_factory import altered, edited, times, verdict
from tests.evidence_factory import make_evidence

LIVE = make_evidence()


def moved(by):
    """Every other area up by `by` in logs and the rest down, which is a drift of `by` to within 1%."""
    return times(LIVE, np.exp(by * (-1.0) ** np.arange(LIVE.table.height)))


def with_noise(evidence, weighted, against=LIVE):
    noise = NoiseDrift(against=2, digest=table_digest(against, "indicated"), weighted=weighted, sd=0.0)
    return altered(evidence, "assessment.noise", (noise,))


@pytest.mark.parametrize(("by", "status"), [(0.068, "pass"), (0.072, "warn"), (0.118, "warn"), (0.122, "fail")])
def test_drift_warns_above_7_and_fails_above_12_hundredths(by, status):
    result = verdict("drift", moved(by), LIVE)
    assert (result.status, result.value) == (status, pytest.approx(by, rel=0.01))


def test_a_change_of_level_or_of_row_order_is_no_drift():
    live = times(LIVE, 1.3)
    assert verdict("drift", LIVE, replace(live, table=live.table.reverse())).value == pytest.approx(0, abs=1e-12)


def test_the_limits_rise_where_noise_alone_would_come_near_them_and_the_pass_is_then_attested():
    result = verdict("drift", with_noise(moved(0.125), 0.11), LIVE)
    assert (result.status, result.basis) == ("pass", "attested")
    assert "noise alone would give 0.110" in result.message
    assert verdict("drift", with_noise(moved(0.25), 0.11), LIVE).status == "fail"


def test_noise_that_was_simulated_against_another_table_or_is_nan_excuses_nothing():
    assert verdict("drift", with_noise(moved(0.125), 0.11, against=moved(0.01)), LIVE).status == "fail"
    assert verdict("drift", with_noise(moved(0.01), np.nan), LIVE).status == "fail"


def test_small_steps_that_add_up_over_a_year_are_caught():
    result = verdict("drift", moved(0.13), live=moved(0.09), year_ago=LIVE)
    assert (result.status, result.value) == ("fail", pytest.approx(0.04, rel=0.02))
    assert "a year ago" in result.message


def test_against_an_imported_table_drift_only_warns():
    assert verdict("drift", moved(0.4), LIVE.noting(kind="imported")).status == "warn"


def test_with_nothing_live_the_drift_from_the_last_version_is_advice():
    assert verdict("drift", LIVE).status == "not_applicable"
    result = verdict("drift", moved(0.4), previous=LIVE)
    assert (result.status, result.value) == ("not_applicable", pytest.approx(0.4, rel=0.02))


def test_one_region_far_out_of_line_warns_though_the_mean_is_low():
    inside = (LIVE.areas["region"] == "tile 1 1").to_numpy()
    result = verdict("drift", times(moved(0.01), np.where(inside, 1.3, 1)), LIVE)
    assert (result.status, result.value < 0.07, "'tile 1 1'" in result.message) == ("warn", True, True)


def test_capping_the_deployed_factors_or_zeroing_the_stored_weights_hides_no_drift():
    capped = edited(moved(0.2), "table", relativity=LIVE.table["relativity"], exposure=0.0, weight=0.0)
    assert verdict("drift", capped, LIVE).status == "fail"


def test_tables_with_no_area_in_common_fail():
    assert verdict("drift", LIVE, edited(LIVE, "table", area=pl.lit("old ") + pl.col("area"))).status == "fail"
