from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import mlflow_bym2 as bym2
from mlflow_bym2.rating.table import rebase

QUICK = {"draws": 200, "escalate": False, "folds": 0, "decay": 1}


@pytest.fixture
def fitted(registry, small_book):
    bym2.refresh(**small_book, name="motor", **QUICK)
    return registry.evidence("motor", 1)


def test_a_second_person_confirms_the_attested_gates(fitted, registry, act_as, run):
    def basis():
        return registry.status("motor", 1).gates["convergence"].basis

    assert run("reproduce", "motor", 1, "--json")["largest_gap"] < 1e-9
    assert basis() == "attested"
    act_as("validator")
    assert bym2.reproduce("motor", 1).agrees
    assert basis() == "reproduced"


def test_a_hand_edited_table_with_a_fresh_manifest_is_exposed_and_cannot_be_submitted(fitted, add_version, act_as, run):
    table = fitted.table
    area = table["area"][100]
    factor = rebase(
        table["relativity"].to_numpy() * np.where(table["area"] == area, 0.85, 1), table["weight"].to_numpy()
    )
    edited = table.with_columns(relativity=factor, indicated=factor, selected=factor, ln_offset=np.log(factor))
    assert add_version(replace(fitted, table=edited)).gates["integrity"].status == "pass"
    act_as("validator")
    assert area in run("reproduce", "motor", 2, status=1)
    act_as("actuary")
    with pytest.raises(bym2.RefusedError, match="reproduction by validator"):
        bym2.submit("motor", 2, reason="Ready")


def test_diagnostics_that_were_improved_by_hand_are_exposed(fitted, add_version, act_as):
    (part,) = fitted.record.parts
    healthy = {"r_hat": 1.0, "ess_bulk": 4000.0, "ess_tail": 4000.0}
    parameters = {name: found.model_copy(update=healthy) for name, found in part.parameters.items()}
    effects = fitted.effects.with_columns(r_hat=pl.lit(1.0), mcse=pl.lit(0.001))
    forged = replace(fitted, effects=effects).noting(parts=(part.model_copy(update={"parameters": parameters}),))
    assert add_version(forged).gates["convergence"].status == "pass"
    act_as("validator")
    assert any("convergence gives fail" in line for line in bym2.reproduce("motor", 2).differences)


def test_a_selection_does_not_escape_the_dispute_over_its_fit(fitted, registry, act_as):
    act_as("validator")
    registry.record("motor", 1, "reproduced", "It differs.", {"agrees": False})
    act_as("actuary")
    for parent in 1, 2:
        status = bym2.select("motor", parent)
        assert any("reproduction by validator" in need.text for need in status.needs)
        assert 1 in status.unchanged_from


def test_a_figure_for_noise_that_was_raised_to_spare_the_drift_is_exposed(
    fitted, small_book, registry, add_version, act_as, release
):
    release(1)
    book = pl.read_csv(small_book["book"])
    sectors = book["sector"].unique().sort()
    shuffled = book.with_columns(pl.col("sector").replace(sectors, sectors.shuffle(0)))
    assert bym2.refresh(**small_book | {"book": shuffled}, name="motor", **QUICK).gates["drift"].status == "fail"
    honest = registry.evidence("motor", 2)
    noise = tuple(each.model_copy(update={"weighted": 0.9}) for each in honest.record.assessment.noise)
    forged = honest.noting(assessment=honest.record.assessment.model_copy(update={"noise": noise}))
    assert add_version(forged).gates["drift"].status != "fail"
    act_as("validator")
    assert any("drift gives fail" in line for line in bym2.reproduce("motor", 3).differences)


def test_a_challenger_whose_districts_the_first_release_misread_is_not_disputed(fitted, add_version, registry):
    names = dict(zip(fitted.table["area"], (f"S{n}" for n in range(100, 999)), strict=False))
    frames = {
        key: frame.with_columns(pl.col(c).replace(names) for c in ("area", "a", "b") if c in frame)
        for key, frame in vars(fitted).items()
        if isinstance(frame, pl.DataFrame)
    }
    add_version(replace(fitted, **frames).noting(kind="challenger", method="gbm", libraries={"mlflow-bym2": "0.1.0"}))
    with pytest.raises(bym2.InputError, match="Adopt it again"):
        bym2.reproduce("motor", 2)
    assert registry.status("motor", 2).reproductions == ()


def test_a_model_that_is_loaded_and_registered_again_is_still_disputed(fitted, registry, add_version, act_as):
    act_as("validator")
    registry.record("motor", 1, "reproduced", "It differs.", {"agrees": False})
    act_as("actuary")
    status = add_version(bym2.load_model("models:/motor/1").evidence)
    assert any("reproduction by validator" in need.text for need in status.needs)
