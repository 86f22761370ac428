"""Layouts, the files that hold them, and reading them back."""

import csv
import json

import numpy as np
import openpyxl
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.layouts import laid_out
from mlflow_bym2.rating.readback import read_back, read_engine
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.rating.writing import writer_for
from mlflow_bym2.schema.delivery import ExportSettings
from mlflow_bym2.schema.selection import SelectionRules
from tests.evidence_factory import make_evidence
from tests.rating_factory import table_of

FORMATS = ["csv", "xlsx", "parquet", "json"]
SMALL = {"BN1 1": 1.23456, "BN1 2": 0.8, "BN2 1": 1.0}
AWKWARD = ["001", "1", "1E5", "-7", "=1+1", "@SUM(A1)", "+cmd|x", "{=A1}", "http://example.org", 'a,"b"', "Liège"]


def laid(evidence, **options):
    return laid_out(evidence, ExportSettings.gather(**options))[0]


def written(path, evidence, **options):
    rows = laid(evidence, **options)
    writer_for(path)([rows.head(2), rows.slice(2)], path, options.get("precision"))
    return path


def compared(evidence, path, **options):
    settings = ExportSettings.gather(**options)
    return read_back(evidence, read_engine(path, settings), settings)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("layout", [{}, {"layout": "emblem", "precision": 4}, {"layout": "radar", "fallbacks": True}])
def test_every_format_and_layout_reads_back_equal_without_being_named(tmp_path, suffix, layout):
    evidence = make_evidence(side=6)
    found = compared(evidence, written(tmp_path / f"table.{suffix}", evidence, **layout))
    assert (found.agrees, found.matched) == (True, 36)
    assert found.largest_gap < (5.1e-5 if "precision" in layout else 1e-14)


@pytest.mark.parametrize("suffix", FORMATS)
def test_awkward_ids_read_back_as_themselves(tmp_path, suffix):
    evidence = table_of({area: 1 + place / 7 for place, area in enumerate(AWKWARD)})
    assert compared(evidence, written(tmp_path / f"table.{suffix}", evidence)).agrees


def test_text_is_never_a_formula_link_or_number_in_a_workbook(tmp_path):
    path = written(tmp_path / "table.xlsx", table_of(dict.fromkeys(AWKWARD, 1.0)), column=["area==NOW()", "relativity"])
    cells = openpyxl.load_workbook(path).active["A"]
    assert [cell.value for cell in cells] == ["=NOW()", *sorted(AWKWARD)]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_text_is_never_a_formula_in_a_csv_file(tmp_path):
    path = written(tmp_path / "table.csv", table_of(dict.fromkeys(AWKWARD, 0.5)), column=["area==NOW()", "ln_offset"])
    rows = list(csv.reader(path.read_text(encoding="utf-8").splitlines()))
    assert {row[0] for row in rows if row[0].startswith("'")} == {"'=NOW()", "'=1+1", "'@SUM(A1)", "'+cmd|x"}
    assert {float(row[1]) for row in rows[1:]} == {np.log(0.5)}


def test_a_layout_sets_headings_places_fallbacks_and_the_default_row(tmp_path):
    options = {"layout": "radar", "precision": 3, "fallbacks": True, "default_row": "*", "default_factor": 1.5}
    path = written(tmp_path / "table.csv", table_of(SMALL), **options)
    assert path.read_text() == "Key,Factor\nBN1 1,1.235\nBN1 2,0.800\nBN2 1,1.000\nBN1,1.017\nBN2,1.000\n*,1.500\n"
    assert compared(table_of(SMALL), path, **options).agrees
    assert compared(table_of(SMALL), path).counts == {"extra": 1}


def test_the_areas_bands_and_the_bands_factors_together_give_the_table():
    banded = deploy(make_evidence(), SelectionRules(bands=6, decimals=3), None)
    bands, members = laid(banded, layout="radar", by_band=True), laid(banded, column=["area", "band=Band"])
    assert bands["Band"].to_list() == [1, 2, 3, 4, 5, 6]
    assert members.join(bands, on="Band", maintain_order="left")["Factor"].equals(banded.table["relativity"])


def test_json_is_a_list_of_rows(tmp_path):
    path = written(tmp_path / "table.json", table_of(SMALL), column=["area", "relativity", "band"])
    assert json.loads(path.read_text()) == [{"area": a, "relativity": f, "band": None} for a, f in SMALL.items()]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"precision": 2}, r"would change a factor by 0.37%.*select --decimals 2"),
        ({"column": "factor"}, "not one of the table's"),
        ({"column": ["area=x", "relativity=X"]}, "repeats a column or a heading"),
        ({"by_band": True}, "in no band"),
        ({"column": ["area", "band"]}, "in no band"),
        ({"default_row": "*"}, "together"),
        ({"default_row": "bn1 1", "default_factor": 1}, "is an area of the table"),
    ],
)
def test_a_layout_that_would_misprice_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        laid(table_of(SMALL), **options)


def engine(tmp_path, text):
    (path := tmp_path / "engine.csv").write_text(text)
    return path


def test_each_kind_of_difference_is_listed(tmp_path):
    found = compared(table_of(SMALL), engine(tmp_path, "Key,Factor\nBN1 1,1.2356\nBN2 1,1\nbn2 1,1\nBN1 2AA,0.8\n"))
    assert [(d.area, d.kind, d.approved, d.engine) for d in found.differences] == [
        ("BN1 1", "differs", 1.23456, 1.2356),
        ("BN2 1", "repeated", 1, 1),
        ("BN2 1", "repeated", 1, 1),
        ("BN1 2", "missing", 0.8, None),
        ("BN1 2AA", "extra", None, 0.8),
    ]
    assert (found.agrees, found.matched) == (False, 0)


@pytest.mark.parametrize(("held", "agrees"), [("1.2346", True), ("1.2345", False), ("1.235", True), ("1.23", False)])
def test_an_engine_may_round_but_not_so_far_as_to_change_a_price(tmp_path, held, agrees):
    path = engine(tmp_path, f"Sector,Rate\nBN1 1,{held}\nBN1 2,0.8\nBN2 1,1\n")
    assert compared(table_of(SMALL), path, column=["area=Sector", "relativity=Rate"]).agrees == agrees


def test_a_right_factor_does_not_hide_a_wrong_offset(tmp_path):
    evidence = table_of(SMALL)
    evidence.table.with_columns(pl.col("ln_offset").reverse()).write_csv(path := tmp_path / "engine.csv")
    assert compared(evidence, path).counts == {"differs": 2}


@pytest.mark.parametrize("text", ["", "{}", "[]", "[1, 2]", '[{"area": ["a"], "relativity": 1}]', '{"area": "a"}'])
def test_json_that_is_no_table_is_refused(tmp_path, text):
    (path := tmp_path / "engine.json").write_text(text)
    with pytest.raises(InputError):
        compared(table_of(SMALL), path)
