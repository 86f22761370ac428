from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.assessment_factory import altered, times, verdict
from tests.evidence_factory import make_evidence

LIVE = make_evidence()


def without(prefix):
    return replace(LIVE, table=LIVE.table.filter(~pl.col("area").str.starts_with(prefix)))


@pytest.mark.parametrize("gate", ["area_coverage", "method_change", "dislocation"])
def test_a_comparison_with_nothing_live_does_not_apply(gate):
    assert verdict(gate, LIVE).status == "not_applicable"
    assert verdict(gate, LIVE, LIVE).status == "pass"


def test_a_dropped_sector_is_covered_by_its_district_but_a_dropped_district_is_not():
    assert verdict("area_coverage", without("ZZ3 4"), LIVE).status == "pass"
    result = verdict("area_coverage", without("ZZ3 "), LIVE)
    assert (result.status, result.value, "'ZZ3 1'" in result.message) == ("fail", 9, True)


def test_successors_cover_the_areas_that_they_replace():
    links = pl.DataFrame({"old": [f"ZZ3 {k}" for k in range(1, 10)], "new": "ZZ4 1", "share": 1.0})
    assert verdict("area_coverage", replace(without("ZZ3 "), successors=links), LIVE).status == "pass"


@pytest.mark.parametrize(
    ("path", "value", "listed"),
    [
        ("settings.sigma_scale", 0.5, "sigma_scale: 1.0 -> 0.5"),
        ("settings.covariate", ("density",), "covariates: none -> density"),
        ("settings.decay", 0.7, "decay: by back-test -> 0.7"),
        ("settings.large_loss", (5e4,), "large-loss cap: none -> 50,000"),
        ("map.digest", "1" * 64, "map:"),
        ("book.periods", ("2025", "2026"), "window: 2023 to 2025 -> 2025 to 2026"),
        ("book.stage_one", "column", "stage 1: exposure -> column"),
        ("method", "gam", "method: bym2 -> gam"),
    ],
)
def test_each_change_of_method_is_listed(path, value, listed):
    result = verdict("method_change", altered(LIVE, path, value), LIVE)
    assert (result.status, result.value) == ("warn", 1)
    assert listed in result.message


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("book.periods", ("2024", "2025", "2026")),
        ("book.periods", ("2023", "2024", "2025", "2026")),
        ("settings.seed", 7),
    ],
)
def test_a_window_that_rolls_or_grows_and_a_new_seed_are_the_same_method(path, value):
    assert verdict("method_change", altered(LIVE, path, value), LIVE).status == "pass"


@pytest.mark.parametrize(("level", "status"), [(1.0009, "pass"), (1.0011, "fail"), (0.9989, "fail")])
def test_the_deployed_table_must_be_neutral_within_a_thousandth(level, status):
    result = verdict("off_balance", times(LIVE, level))
    assert (result.status, result.value) == (status, pytest.approx(abs(level - 1)))


@pytest.mark.parametrize(("areas", "by", "status"), [(40, 1.16, "warn"), (40, 0.84, "warn"), (15, 1.5, "pass")])
def test_dislocation_is_the_share_of_exposure_with_a_large_move(areas, by, status):
    chosen, exposure = np.arange(225) < areas, LIVE.table["exposure"].to_numpy()
    result = verdict("dislocation", times(LIVE, np.where(chosen, by, 1.14)), LIVE)
    assert (result.status, result.value) == (status, pytest.approx(exposure[chosen].sum() / exposure.sum()))
