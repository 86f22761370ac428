"""Overrides and incumbent tables, as people save them."""

import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.incumbent import read_incumbent
from mlflow_bym2.rating.overrides import read_overrides
from mlflow_bym2.schema.selection import ImportSettings

AREAS = pl.Series(["BN1 1", "BN1 2"])


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "file.csv").write_text(text, encoding="utf-8")
        return path

    return save


def incumbent(path, **options):
    return read_incumbent(ImportSettings(table=path, name="motor", **options))


def test_overrides_from_a_spreadsheet_equal_clean_ones(saved):
    typed = saved("\ufeffOverrides for 2027\r\n\r\nAREA;Relativity; Reason\r\nbn1  2;1,15;Flood, twice\r\n;;\r\n")
    assert read_overrides(typed, AREAS).rows() == [("BN1 2", 1.15, "Flood, twice")]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("BN1 9,1.1,why", "not areas of the table: 'BN1 9'"),
        ("BN1 1AA,1.1,why", "not areas of the table: 'BN1 1AA'"),
        ("BN1 1,1.1,why\nbn1 1,1.2,why", "more than once"),
        ("BN1 1,-5%,why", "not above zero"),
        ("BN1 1,1.1, ", "'reason' is blank for 'BN1 1'"),
    ],
)
def test_an_override_needs_one_area_a_factor_and_a_reason(saved, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_overrides(saved(f"area,relativity,reason\n{rows}\n"), AREAS)


def test_an_incumbent_keeps_its_factors_exactly_and_has_no_interval(saved):
    table, _ = incumbent(saved("Sector;Rate\nbn1 2;2,5\nBN1 1;1,25\nBN1  1;1,25\n"), area="sector", relativity="rate")
    assert table.select("area", "relativity", "lower", "ln_offset").rows() == [
        ("BN1 1", 1.25, None, np.log(1.25)),
        ("BN1 2", 2.5, None, np.log(2.5)),
    ]


def test_log_offsets_are_read_and_the_catch_all_row_is_left_out_with_a_note(saved):
    path = saved("area,Offset\n001,-0.5\n1,0.25\nDefault,0\n")
    table, notes = incumbent(path, ln_offset="offset", default_row="DEFAULT")
    assert dict(table.select("area", "relativity").rows()) == pytest.approx({"001": np.exp(-0.5), "1": np.exp(0.25)})
    assert "factor 1, was left out" in notes[0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1.1\nA,1.2", "'a' has more than one factor"),
        ("a,0.1\nb,-0.1", "--ln-offset"),
        ("a,95\nb,110", "not an index on 100"),
        ("a,1.1\nb,", "blank in rows 3"),
        ("a,1.1\n*,1", "--default-row"),
    ],
)
def test_an_incumbent_that_would_be_misread_is_refused(saved, rows, cause):
    with pytest.raises(InputError, match=cause):
        incumbent(saved(f"area,relativity\n{rows}\n"))
