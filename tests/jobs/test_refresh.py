import subprocess
import sys
from pathlib import Path

import arviz
import mlflow
import numpy as np
import polars as pl
import pytest

import mlflow_bym2 as bym2
from mlflow_bym2.files import sha256_of
from mlflow_bym2.governance.gates import evaluate
from mlflow_bym2.registry.interface import NotFoundError
from mlflow_bym2.schema.evidence import Baselines
from mlflow_bym2.schema.gates import GatePolicy
from tests.fixtures.commands import refresh_arguments

SHORT = {"draws": 100, "escalate": False, "folds": 0, "decay": 1}


def table_of(status):
    with pytest.warns(UserWarning, match="not live"):
        return bym2.load_model(status.model_uri).territory_relativities()


def test_one_command_registers_a_table_with_its_evidence(registry, small_book, run):
    shown = run(*refresh_arguments(**small_book, name="motor"))
    assert [shown[k] for k in ("name", "version", "state", "model_uri")] == ["motor", 1, "draft", "models:/motor/1"]
    sigma = shown["parameters"]["sigma"]
    assert abs(sigma["mean"] - 0.25) < 3 * sigma["sd"]
    assert shown["gates"]["convergence"]["status"] == "pass"
    assert shown["seconds"]["sample"] > 0

    run, evidence = mlflow.get_run(shown["run_id"]), registry.evidence("motor", 1)
    assert (run.info.status, run.data.params["seed"], run.data.metrics["sigma"]) == ("FINISHED", "0", sigma["mean"])
    assert run.inputs.dataset_inputs[0].dataset.name == "book by area"
    folder = mlflow.artifacts.download_artifacts(run_id=run.info.run_id)
    assert {f.path for f in mlflow.MlflowClient().list_artifacts(run.info.run_id)} >= {"report.html", "tables"}

    ((file, digest),) = evidence.record.posteriors.items()
    assert sha256_of(Path(folder, file)) == digest
    posterior, table = arviz.from_netcdf(Path(folder, file)).posterior, evidence.table
    factor = np.exp(posterior["effect"].sel(area=table["area"].to_list()).to_numpy().reshape(-1, table.height))
    latest = pl.read_csv(small_book["book"]).filter(year=2025).group_by(area="sector").agg(pl.sum("expected"))
    weight = table.select("area").join(latest, on="area", how="left", maintain_order="left")["expected"].fill_null(0)
    factor /= np.average(factor, axis=1, weights=weight)[:, None]
    np.testing.assert_allclose(table["relativity"], factor.mean(axis=0, dtype=float), rtol=1e-5)
    np.testing.assert_allclose(table["lower"], np.quantile(factor, 0.025, axis=0), rtol=1e-4)
    np.testing.assert_array_equal(table["ln_offset"], table["relativity"].log())
    assert table.select(pl.corr("own_share", "expected", method="spearman")).item() > 0.8


def test_the_same_seed_gives_the_same_table_from_a_file_or_a_shuffled_frame(registry, small_book):
    shuffled = pl.read_csv(small_book["book"]).sample(fraction=1, shuffle=True, seed=0)
    books = small_book["book"], small_book["book"], shuffled.to_pandas()
    first, again, framed = (table_of(bym2.refresh(**small_book | {"book": b}, name="m", **SHORT)) for b in books)
    assert first.equals(again)
    np.testing.assert_allclose(framed["relativity"], first["relativity"], rtol=1e-5)
    assert not first.equals(table_of(bym2.refresh(**small_book, name="m", seed=1, **SHORT)))


def test_a_fit_that_has_not_converged_is_registered_as_blocked(registry, small_book, run):
    shown = run(*refresh_arguments(**small_book, name="motor", draws=20), "--no-escalate", status=1)
    gate = shown["gates"]["convergence"]
    assert gate["status"] == "fail"
    assert "--level district" in gate["message"]
    assert registry.status("motor").blocked


def test_poor_convergence_climbs_the_ladder_and_records_each_rung(registry, small_book):
    status = bym2.refresh(**small_book, name="motor", draws=20, folds=0)
    first, second = registry.evidence("motor", 1).record.parts[0].rungs
    assert (first.draws, second.draws, bool(first.faults), second.faults) == (20, 2000, True, ())
    assert status.gates["convergence"].status == "pass"


def test_bad_input_is_a_failed_run_that_quotes_no_value_and_makes_no_version(registry, small_book):
    book = pl.read_csv(small_book["book"]).with_columns(sector=pl.format("POLICY{}", pl.row_index() % 50))
    with pytest.raises(bym2.InputError, match="POLICY"):
        bym2.refresh(**small_book | {"book": book}, name="motor")
    (run,) = mlflow.search_runs(search_all_experiments=True, output_format="list")
    assert run.info.status == "FAILED"
    assert "map" in run.data.tags["bym2.outcome"]
    assert "POLICY" not in run.data.tags["bym2.outcome"]
    with pytest.raises(NotFoundError):
        registry.status("motor")


def test_drift_is_advice_against_the_previous_version_and_is_evidentlys_too(registry, small_book):
    for window in ("2022:2023", "2024:2025"):
        status = bym2.refresh(**small_book, name="motor", window=window, **SHORT)
    before, now = (registry.evidence("motor", version) for version in (1, 2))
    ratio = (now.table["relativity"] / before.table["relativity"]).to_numpy()
    ratio = ratio * np.average(before.table["relativity"], weights=now.table["weight"])
    expected = np.average(np.abs(np.log(ratio)), weights=now.table["exposure"])
    drift = now.record.drift
    assert (drift.role, drift.against, status.gates["drift"].status) == ("previous", 1, "not_applicable")
    assert drift.indicated.weighted == pytest.approx(expected)
    assert [i.column for i in drift.inputs] == ["relative exposure", "expected frequency", "claims over expected"]
    page = mlflow.artifacts.load_text(f"runs:/{status.run_id}/drift.html")
    assert "paired by area" in page
    assert f"{expected:.3f}" in page


def test_a_preview_is_close_to_the_sampled_table_and_cannot_be_promoted(registry, small_book):
    exact = table_of(bym2.refresh(**small_book, name="motor", folds=0))
    preview = bym2.refresh(**small_book, name="motor", preview=True)
    for column in ("relativity", "lower", "upper"):
        np.testing.assert_allclose(table_of(preview)[column], exact[column], rtol=0.04)
    assert preview.kind == "preview"
    with pytest.raises(bym2.RefusedError, match=r"(?i)preview"):
        bym2.submit("motor", preview.version, reason="try")


def test_each_peril_has_gated_parts_and_the_loss_cost_is_their_blend(registry, small_book):
    rng, book = np.random.default_rng(0), pl.read_csv(small_book["book"])
    dear = book["sector"].str.contains(r"^ZZ\d ").to_numpy()
    theft = rng.poisson(0.03 * book["exposure"])
    book = book.with_columns(
        theft=theft,
        cost=rng.gamma(2 * book["claims"], 500 * np.where(dear, 1.6, 1)),
        theft_cost=rng.gamma(2 * theft, 2000),
    )
    perils = {"claims": ["claims", "theft"], "amount": ["cost", "theft_cost"], "expected": ["expected", "exposure"]}
    bym2.refresh(**small_book | perils | {"book": book}, name="motor", **SHORT)
    evidence = registry.evidence("motor", 1)
    names = [f"{peril} {measure}" for peril in ("claims", "theft") for measure in ("frequency", "severity")]
    assert [part.name for part in evidence.record.parts] == names
    assert all(part.rungs and len(part.predictive_checks) == 3 for part in evidence.record.parts)
    assert evidence.record.parts[1].shape == pytest.approx(2, rel=0.1)
    parts = evidence.effects.pivot("part", index="area", values="relativity")
    cheap, costly = parts.group_by(pl.col("area").str.contains(r"^ZZ\d ")).mean().sort("area")["claims severity"]
    assert costly / cheap == pytest.approx(1.6, rel=0.12)
    share = book["cost"].sum() / (book["cost"].sum() + book["theft_cost"].sum())
    blend = share * parts[names[0]] * parts[names[1]] + (1 - share) * parts[names[2]] * parts[names[3]]
    np.testing.assert_allclose(evidence.table["relativity"], blend, rtol=0.06)


def test_help_loads_no_heavy_library():
    heavy = ["mlflow", "polars", "numpy", "pymc", "sqlalchemy"]
    script = f"import sys, mlflow_bym2.cli; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_second_refresh_on_exposure_alone_has_its_drift(registry, small_book):
    plain = {key: value for key, value in small_book.items() if key not in ("expected", "period")}
    for _ in range(2):
        bym2.refresh(**plain, name="motor", **SHORT)
    drift = registry.evidence("motor", 2).record.drift
    assert [each.column for each in drift.inputs] == ["relative exposure", "claims over expected"]


def test_a_last_period_that_has_only_begun_does_not_set_the_level(registry, small_book):
    book = pl.read_csv(small_book["book"])
    begun = (
        book.filter(year=2025, sector=book.filter(claims=2)["sector"][0]).head(3).with_columns(year=pl.col("year") + 1)
    )
    table = table_of(bym2.refresh(**small_book | {"book": pl.concat([book, begun])}, name="motor", preview=True))
    rated = book.filter(year=2025).join(table, left_on="sector", right_on="area")
    assert np.average(rated["relativity"], weights=rated["expected"]) == pytest.approx(1, abs=1e-3)
    assert any("little exposure" in note for note in registry.evidence("motor", 1).record.book.notes)


@pytest.mark.parametrize("stage_one", [{"expected": None, "factor": "cover"}, {"expected_severity": "mean_cost"}])
def test_an_areas_mix_of_cover_is_not_read_as_its_severity(registry, small_book, stage_one):
    rng, book = np.random.default_rng(0), pl.read_csv(small_book["book"])
    full = rng.random(book.height) < np.where(book["sector"].str.contains(r"^ZZ\d "), 0.9, 0.2)
    mean = np.where(full, 4000.0, 1500.0)
    book = book.with_columns(cover=full, mean_cost=mean, cost=rng.gamma(2 * book["claims"], mean / 2))

    def severity(**options):
        status = bym2.refresh(**small_book | {"book": book} | options, amount="cost", name="motor", preview=True)
        return registry.evidence("motor", status.version).effects.filter(part="claims severity")["relativity"]

    assert severity(**stage_one).log().abs().max() < 0.03 < 0.3 < severity().log().abs().max()


def test_a_command_line_that_cannot_be_parsed_is_answered_in_json(run):
    assert "VERSION" in run("show", "motor", "latest", "--json", status=2)["error"]


def test_a_column_of_exposure_that_was_found_by_its_name_meets_a_policy_that_requires_one(registry, small_book):
    bym2.refresh(**small_book | {"exposure": None}, name="motor", preview=True)
    gates = evaluate(registry.evidence("motor", 1), GatePolicy(required_inputs=["exposure"]), Baselines())
    assert gates["data_quality"].status == "pass"
