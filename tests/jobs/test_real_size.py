"""Refreshes with default settings, on the public data sets."""

import numpy as np
import pandas as pd
import pytest

import mlflow_bym2 as bym2

pytestmark = pytest.mark.slow


def test_belgian_policies_converge_and_every_empty_postcode_gets_a_factor(registry, data):
    columns = {"area": "postcode", "claims": "nclaims", "exposure": "expo", "factor": ["ageph", "bm", "coverage"]}
    files = {"book": data / "be_mtpl97/policies.parquet", "map": data / "be_mtpl97/areas.geojson"}
    assert bym2.refresh(**files, **columns, name="be").gates["convergence"].status == "pass"
    table = registry.evidence("be", 1).table
    assert (table.height, table.filter(exposure=0)["relativity"].is_finite().sum()) == (1146, 563)


def test_london_converges_and_its_drift_equals_a_calculation_from_the_exported_tables(registry, data, release):
    columns = {"area": "lsoa", "claims": "vehicle_thefts", "exposure": "dwellings", "period": "year"}
    files = {"book": data / "london_crime/panel.csv", "map": data / "london_crime/areas.geojson"}
    first = release(bym2.refresh(**files, **columns, name="london", window="2016:2018").version, "london")
    second = bym2.refresh(**files, **columns, name="london", window="2017:2019")
    assert [status.gates["convergence"].status for status in (first, second)] == ["pass", "pass"]

    panel = pd.read_csv(files["book"]).query("year >= 2017").set_index("lsoa")
    weight, exposure = panel.query("year == 2019")["dwellings"], panel.groupby("lsoa")["dwellings"].sum()
    factors = []
    for version in 1, 2:
        bym2.export("london", version, to="table.csv")
        factor = pd.read_csv("table.csv", index_col="area")["relativity"]
        factors.append(np.log(factor * weight.sum() / (factor * weight).sum()))
    drift = ((factors[1] - factors[0]).abs() * exposure).sum() / exposure.sum()
    assert second.gates["drift"].value == pytest.approx(drift, rel=1e-6)


def test_a_national_book_converges_and_its_intervals_cover_the_simulated_truth(registry, data):
    columns = {"area": "sector", "expected": "expected_claims", "amount": "claim_amount", "period": "year"}
    files = {"book": data / "gb_motor/book.csv", "map": data / "gb_sectors/sectors.geojson"}
    assert bym2.refresh(**files, **columns, name="gb", window="2022:2024").gates["convergence"].status == "pass"
    evidence = registry.evidence("gb", 1)
    weight = evidence.table.to_pandas().set_index("area")["weight"]
    truth = pd.read_csv(data / "gb_motor/truth.csv").query("2022 <= year <= 2024").groupby("sector").mean()
    for measure in "frequency", "severity":
        true = np.exp(truth[f"true_ln_{measure}"]).reindex(weight.index)
        part = evidence.effects.filter(part=f"claims {measure}").to_pandas().set_index("area").reindex(weight.index)
        covered = (true / np.average(true, weights=weight)).between(part["lower"], part["upper"]).mean()
        print(f"{measure}: {covered:.1%} covered")
        assert 0.93 < covered < 0.97
