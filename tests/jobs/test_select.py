"""`select` and `import`, and the way from policies to the rating engine."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import mlflow_bym2 as bym2
from mlflow_bym2.schema.assessment import Experienced, Interval, Outcomes, Quintile
from mlflow_bym2.schema.book import SuiteResult
from tests.assessment_factory import with_assessment
from tests.evidence_factory import make_evidence


def test_select_makes_a_capped_draft_from_the_fit_and_leaves_its_parent_alone(
    run, add_version, release, registry, act_as
):
    release(add_version().version)
    add_version(fit := with_assessment(make_evidence(seed=5, noise=0.05)))
    live = registry.evidence("motor", 1).table["relativity"]
    Path("overrides.csv").write_text(f"area,relativity,reason\nzz1 1,{live[0]:.3f},New bypass\n")
    act_as("colleague")
    said = run("select", "motor", "--cap", 0.02, "--decimals", 3, "--overrides", "overrides.csv", "--json")
    made = registry.evidence("motor", 3)
    assert (said["version"], said["kind"], said["authors"]) == (3, "selection", ["actuary", "colleague"])
    assert said["gates"]["off_balance"]["status"] == said["gates"]["dislocation"]["status"] == "pass"
    assert (made.table["relativity"] / live - 1).abs().max() <= 0.02
    assert made.record.drift.indicated.weighted > 2 * made.record.drift.deployed.weighted
    assert registry.evidence("motor", 2).table.equals(fit.table)

    plain = registry.evidence("motor", bym2.select("motor", 3).version)
    assert plain.table["relativity"].equals(fit.table["indicated"]) and plain.overrides is None
    assert (plain.record.parent.version, plain.record.parent.kind) == (3, "bym2")
    release(3)
    assert "override: New bypass" in run("explain", "motor", "ZZ1 1")


def test_rules_that_cannot_hold_make_no_version(run, add_version, registry):
    add_version()
    assert "cannot stay neutral" in run("select", "motor", "--floor", 1.2, status=2)
    assert len(registry.versions("motor")) == 1


def test_a_selection_inherits_no_finding_about_its_parents_factors(run, add_version, registry):
    fit, one = with_assessment(make_evidence()), Interval(value=1)
    seen = Experienced(label="all", claims=1, expected=1, ratio=one)
    dear = Quintile(lowest=1.2, highest=9, areas=1, exposure=1, factor=one, deployed=1.3, change=None, experience=seen)
    assessment = fit.record.assessment.model_copy(
        update={"outcomes": (Outcomes(column="x", covered=1, quintiles=[dear]),)}
    )
    own = SuiteResult(name="tariff", digest="0" * 64, checks=(), target="table")
    fit = replace(fit, profile=fit.table.select("area", x="indicated"))
    add_version(fit.noting(assessment=assessment, validation=(*fit.record.validation, own)))
    assert "'tariff'. Give them with --suite" in run("select", "motor", "--ceiling", 1.1, status=2)

    bounds = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "relativity", "min_value": 1}}
    Path("tariff.json").write_text(json.dumps({"meta": {"target": "table"}, "expectations": [bounds]}))
    said = run("select", "motor", "--ceiling", 1.1, "--suite", "tariff.json", "--json", status=1)
    assert said["gates"]["data_quality"]["status"] == "fail"
    assert registry.evidence("motor", 2).record.assessment.outcomes[0].quintiles[0].deployed == pytest.approx(1.1)


def test_an_imported_table_needs_approval_and_is_then_what_a_refresh_is_compared_with(
    run, add_version, release, registry
):
    areas = make_evidence().table["area"]
    pl.DataFrame({"Sector": areas.str.to_lowercase(), "Rate": 1.0}).write_excel("emblem.xlsx")
    command = "import", "emblem.xlsx", "--name", "motor", "--area", "sector", "--relativity", "rate"
    said = run(*command, "--json")
    assert (said["state"], said["kind"], said["parameters"]) == ("draft", "imported", {})
    assert "no fit to select from" in run("select", "motor", "--bands", 3, status=2)
    release(1)
    assert "no model evidence" in run("explain", "motor", "ZZ1 1AA")

    first = add_version()
    table = registry.evidence("motor", first.version).table
    assert first.gates["drift"].value == pytest.approx(np.average(table["ln_offset"].abs(), weights=table["exposure"]))
    assert bym2.diff("motor", 2, 1).drift.deployed.weighted == pytest.approx(first.gates["drift"].value)
    assert "version 1 is live" in run(*command, status=1)


@pytest.mark.slow
def test_belgian_policies_become_an_approved_capped_banded_export_that_reads_back_equal(run, data, registry, act_as):
    folder = data / "be_mtpl97"
    # The incumbent is made up: the first digit of the postcode sets the factor, on a base of its own.
    postcodes = [
        area["properties"]["postcode"] for area in json.loads((folder / "areas.geojson").read_text())["features"]
    ]
    incumbent = {code: {"1": 1.4, "4": 1.2, "6": 1.2}.get(code[0], 1.0) for code in postcodes}
    pl.DataFrame({"area": incumbent.keys(), "relativity": incumbent.values()}).write_csv("incumbent.csv")

    def go_live(version):
        run("submit", "motor", version, "--reason", "For review")
        act_as("validator")
        warnings = [text for gate in bym2.show("motor", version).warnings for text in ("--acknowledge", gate)]
        run("approve", "motor", version, "--reason", "Reviewed", *warnings)
        run("promote", "motor", version, "--reason", "Rate change")
        act_as("actuary")

    run("import", "incumbent.csv", "--name", "motor")
    go_live(1)
    columns = {"area": "postcode", "claims": "nclaims", "exposure": "expo", "amount": "amount", "map_id": "postcode"}
    columns |= {"factor": ["ageph", "bm", "coverage"], "large_loss": 50_000}
    fit = bym2.refresh(folder / "policies.parquet", map=folder / "areas.geojson", name="motor", **columns)
    assert [part.measure for part in registry.evidence("motor", fit.version).record.parts] == ["frequency", "severity"]
    said = run("select", "motor", "--cap", 0.1, "--rebase-live", "--bands", 10, "--decimals", 3, "--json")
    assert [said["gates"][gate]["status"] for gate in ("convergence", "off_balance", "dislocation")] == ["pass"] * 3
    go_live(3)

    for file in "table.csv", "table.xlsx", "table.parquet", "table.json":
        run("export", "motor", "--to", file)
        back = run("export", "motor", "--verify", file, "--json")
        assert (back["version"], back["matched"], back["largest_gap"] < 1e-14) == (3, 1146, True)
    table = pl.read_csv("table.csv", schema_overrides={"area": pl.String})
    was, weight = table["area"].replace_strict(incumbent).to_numpy(), table["weight"].to_numpy()
    assert abs(table["relativity"].to_numpy() / (was / np.average(was, weights=weight)) - 1).max() <= 0.1
    assert np.average(table["relativity"], weights=weight) == pytest.approx(1, abs=0.001)
    assert table["relativity"].n_unique() == table["band"].max() <= 10
    assert table["relativity"].equals(
        bym2.load_model("models:/motor@production").territory_relativities()["relativity"]
    )
    assert bym2.explain("motor", "1000").confirmed_at is not None
    run("audit", "verify", "motor")
