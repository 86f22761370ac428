from dataclasses import replace
from math import inf, nan
from typing import get_args

import polars as pl
import pytest

from mlflow_bym2.governance.gates import GATES, evaluate
from mlflow_bym2.schema.evidence import Baseline, Baselines
from mlflow_bym2.schema.gates import GateName, GatePolicy
from mlflow_bym2.schema.record import Parent
from tests.assessment_factory import altered, edited, verdict
from tests.evidence_factory import make_evidence

LIVE, NEW = make_evidence(), make_evidence(periods=("2024", "2025", "2026"))
FIRST = pl.int_range(pl.len()) == 0

NEEDED_FIELDS = {
    "data_quality": ["validation", "settings", "book"],
    "unmapped_exposure": ["book"],
    "spatial_signal": ["map", "parts", "parts.0.moran"],
    "convergence": ["parts", "parts.0.rungs"],
    "method_change": ["settings", "book", "map"],
    "experience": ["book"],
    "residual_autocorrelation": ["assessment", "assessment.backtests", "assessment.backtests.0.residual_moran"],
    "prior_sensitivity": ["assessment", "assessment.sensitivity", "parts"],
    "backtest": ["assessment", "assessment.backtests", "assessment.backtests.0.scores.flat"],
    "fairness": ["assessment", "settings"],
}
NEEDED_NUMBERS = {
    "unmapped_exposure": ["book.unmapped_exposure"],
    "spatial_signal": ["parts.0.moran.i", "parts.0.moran.p"],
    "convergence": [
        "parts.0.rungs.0.bfmi",
        *(f"parts.0.parameters.rho.{name}" for name in ("mean", "sd", "r_hat", "ess_bulk", "ess_tail")),
    ],
    "residual_autocorrelation": [f"assessment.backtests.0.residual_moran.{name}" for name in "ip"],
    "prior_sensitivity": [f"assessment.sensitivity.1.{name}_change" for name in ("rho", "sigma", "table")],
    "backtest": [f"assessment.backtests.0.scores.flat.{name}" for name in ("excess", "excess_se")],
}
NEEDED_COLUMNS = {
    "integrity": ["table.relativity", "table.indicated", "table.ln_offset", "table.lower"],
    "data_volume": ["inputs.claims", "inputs.exposure"],
    "convergence": ["effects.r_hat", "effects.mcse", "effects.ln_sd", "effects.ess_tail", "traces.value"],
    "drift": ["table.indicated", "inputs.exposure"],
    "experience": ["inputs.claims", "inputs.expected"],
    "off_balance": ["table.relativity", "inputs.expected"],
    "dislocation": ["table.relativity", "inputs.exposure"],
}


def each(needs):
    return [(gate, need) for gate, listed in needs.items() for need in listed]


def test_there_is_one_gate_for_each_name_that_a_policy_can_list():
    assert tuple(GATES) == get_args(GateName)
    assert len(GATES) == 16
    assert [name for name, gate in GATES.items() if not gate.waivable] == ["integrity"]


def test_the_unspoiled_evidence_fails_no_gate():
    assert {verdict(gate, NEW, LIVE).status for gate in GATES} == {"pass", "warn"}


@pytest.mark.parametrize(("gate", "path"), each(NEEDED_FIELDS))
def test_a_gate_fails_without_a_field_that_it_needs(gate, path):
    assert verdict(gate, altered(NEW, path, None), LIVE).status == "fail"


@pytest.mark.parametrize(("gate", "path"), each(NEEDED_NUMBERS))
def test_a_gate_fails_on_a_statistic_that_is_not_a_number(gate, path):
    assert [verdict(gate, altered(NEW, path, bad), LIVE).status for bad in (None, nan, inf, -inf)] == ["fail"] * 4


@pytest.mark.parametrize(("gate", "path"), each(NEEDED_COLUMNS))
def test_a_gate_fails_on_one_missing_cell_or_without_the_frame(gate, path):
    frame, column = path.split(".")
    spoiled = [edited(NEW, frame, FIRST, **{column: pl.lit(bad, pl.Float64)}) for bad in (None, nan, inf)]
    spoiled += [replace(NEW, **{frame: None}), replace(NEW, **{frame: getattr(NEW, frame).clear()})]
    assert [verdict(gate, evidence, LIVE).status for evidence in spoiled] == ["fail"] * 5


def test_a_gate_that_raises_fails_and_the_others_are_still_evaluated():
    results = evaluate(replace(NEW, effects=NEW.effects.drop("r_hat")), GatePolicy(), Baselines())
    assert [gate for gate, result in results.items() if result.status == "fail"] == ["convergence"]
    assert "could not be computed" in results["convergence"].message


def test_only_integrity_survives_a_policy_that_lists_nothing():
    results = evaluate(NEW, GatePolicy(listed={"bym2": []}), Baselines(Baseline(1, LIVE)))
    assert [gate for gate, result in results.items() if result.status != "not_applicable"] == ["integrity"]


def test_a_selection_faces_the_gates_of_the_kind_that_it_inherits():
    def convergence(kind):
        selection = NEW.noting(kind="selection", parts=(), parent=Parent(version=1, kind=kind, digest="0"))
        return evaluate(selection, GatePolicy(), Baselines())["convergence"].status

    assert (convergence("bym2"), convergence("challenger")) == ("fail", "not_applicable")


def test_what_the_author_reported_is_marked_as_attested():
    results = evaluate(NEW, GatePolicy(), Baselines(Baseline(1, LIVE)))
    assert results["convergence"].basis == results["backtest"].basis == "attested"
    assert results["drift"].basis == results["experience"].basis == results["off_balance"].basis == "recomputed"
