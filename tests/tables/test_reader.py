import gzip
import re
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.tables import delimited, limits
from mlflow_bym2.tables.reader import read_table

ROWS = [("001", 1234.5, 3.0), ("1", 20.25, 0.0), ("Köln", 1000.0, 1200.0)]
CLEAN = "area,exposure,claims\n001,1234.5,3\n1,20.25,0\nKöln,1000,1200\n"
SEMICOLONS = "area;exposure;claims\n001;1.234,5;3\n1;20,25;0\nKöln;1.000;1.200\n"
FORMS = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no last line end": CLEAN.strip(),
    "ctrl-z": CLEAN + "\x1a",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "spaces for thousands": SEMICOLONS.replace(".", "\u202f"),
    "swiss": "area;exposure;claims\n001;1'234.50;3\n1;20.25;0\nKöln;1'000;1'200\n",
    "currency": 'area,exposure,claims\n001,"£1,234.50",3\n1,£20.25,0\nKöln,"GBP 1,000","1,200"\n',
    "exponents": "area,exposure,claims\n001,1.2345E+03,3.0\n1,2.025e1,0\nKöln,1e3,1200\n",
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "padded cells": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("area,exposure,claims", " AREA,Exposure ,CLAIMS"),
    "title rows": "Motor book\nRun on 3 March, 2025,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "total row": CLEAN + "Grand Total,2254.75,1203\n",
    "total row with no label": CLEAN + ",2254.75,1203\n",
    "footnote": CLEAN + "\nSource: the claims system\n",
    "repeated header": CLEAN.replace("Köln", "area,exposure,claims\nKöln"),
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "ids guarded as formulas": CLEAN.replace("001", '"=""001"""'),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "index column": ",area,exposure,claims\n0,001,1234.5,3\n1,1,20.25,0\n2,Köln,1000,1200\n",
    "a cell of two lines": 'area,note,exposure,claims\n001,"a\n""b"", c",1234.5,3\n1,,20.25,0\nKöln,,1000,1200\n',
}


def rows_of(source, **file_format):
    table = read_table(source, FileFormat(**file_format), expecting=["area", "claims"])
    return table.frame(ids=["area"], numbers=["exposure", "claims"]).rows()


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "book.csv").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "book.xlsx")
        return path

    return save


@pytest.mark.parametrize("form", FORMS)
def test_a_csv_file_gives_the_same_rows_however_it_was_saved(saved, form):
    assert rows_of(saved(FORMS[form])) == ROWS


@pytest.mark.parametrize("form", ["a cell of two lines", "semicolons and decimal commas", "total row with no label"])
def test_the_edges_of_blocks_change_nothing(saved, monkeypatch, form):
    for size in range(1, 40, 3):
        monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", size)
        assert rows_of(saved(FORMS[form])) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(saved, encoding):
    with pytest.raises(InputError, match="--encoding"):
        rows_of(saved(CLEAN, encoding))
    assert rows_of(saved(CLEAN, encoding), encoding=encoding) == ROWS


def test_parquet_gzip_and_frames_give_the_same_rows(tmp_path):
    frame = pl.DataFrame(ROWS, schema=["area", "exposure", "claims"], orient="row")
    frame.write_parquet(tmp_path / "book[1].parquet")
    frame.write_parquet(tmp_path / "by_area", partition_by="claims")
    (tmp_path / "book.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    typed = frame.cast({"area": pl.Categorical, "exposure": pl.Decimal(10, 2), "claims": pl.UInt16})
    frames = [frame, frame.lazy(), typed, frame.to_pandas(), frame.to_pandas().set_index("area")]
    for source in (*frames, *tmp_path.iterdir()):
        assert sorted(rows_of(source)) == ROWS


def test_ids_that_became_floats_lose_their_point():
    assert rows_of(pd.DataFrame({"area": [1000.0], "exposure": [1], "claims": [True]})) == [("1000", 1.0, 1.0)]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(workbook):
    rows = [["Motor book"], [], [None, "Area", "Exposure", "Claims"], [None, "001", 1234.5, 3], [None, 1, "20.25", 0]]
    rows += [[], [None, "Köln", 1000, "1,200"], [None, "Total", 2254.75, 1203]]
    assert rows_of(workbook(Notes=[["Read me"]], Data=rows)) == ROWS


def test_two_sheets_that_could_be_the_book_need_a_choice(workbook):
    header = ["area", "exposure", "claims"]
    path = workbook(Old=[header, ["A", 1, 1]], New=[header, ["B", 0.123456789012, 2]])
    with pytest.raises(InputError, match=r"'Old', 'New'.*--sheet"):
        rows_of(path)
    assert rows_of(path, sheet="new") == [("B", 0.123456789012, 2.0)]


def test_a_mark_that_could_be_for_thousands_or_decimals_is_not_guessed(saved):
    path = saved("area;exposure;claims\nA;1,234;3\n")
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        rows_of(path)
    assert [rows_of(path, decimal=mark)[0][1] for mark in ("point", "comma")] == [1234, 1.234]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("A,1,234.5,3\n", "more cells than its 3 headers in rows 2"),
        ('A,1.5,1\nB,"2,5",1\nC,3.5,1\n', "one decimal mark"),
        ("A,#DIV/0!,1\n", "'exposure' has cells that are not numbers: '#DIV/0!'"),
        ("A,1,1\nB,,1\n", "'exposure' is blank in rows 3"),
        ("A,1,1\n,5,7\n", "'area' is blank in rows 3"),
        ("A,1,1\nB,2", "'claims' is blank in rows 3"),
        ("A,1e999,1\n", "infinite"),
        ('A,"1,1\nB,2,1\n', "never closed"),
        ("", "no rows"),
        ("A" * 201 + ",1,1\n", "limit of 200 characters"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(saved, body, message):
    with pytest.raises(InputError, match=message):
        rows_of(saved("area,exposure,claims\n" + body))


def test_two_unclosed_quotes_do_not_hide_the_rows_between_them(saved):
    with pytest.raises(InputError, match="never closed"):
        rows_of(saved('area,exposure,claims,note\nA,1,1,"5 in\nB,2,1,\nC,3,1,"6 in\nD,4,1,\n'))


def test_an_area_that_is_spelt_like_its_header_is_kept(saved):
    assert rows_of(saved("area,exposure,claims\nArea,1,1\n")) == [("Area", 1, 1)]


def test_a_first_row_of_data_is_not_shown_as_if_it_were_the_header(saved):
    with pytest.raises(InputError, match="no header row") as refusal:
        rows_of(saved("POL-77,BN1 1AA,0.5,1\nPOL-78,BN1 1AB,0.5,0\n"))
    assert "POL" not in str(refusal.value)


@pytest.mark.parametrize("name", ["#row", "^a.*$", "*"])
def test_a_column_whose_name_is_a_pattern_is_refused(name):
    with pytest.raises(InputError, match="reserved"):
        read_table(pl.DataFrame({name: ["A"], "b": [1]})).frame(ids=[name])


def test_files_past_a_limit_are_refused(saved, monkeypatch):
    with pytest.raises(InputError, match="1,000,000 characters in a line"):
        rows_of(saved("x" * 1_000_001))
    with pytest.raises(InputError, match="2,000 columns"):
        rows_of(saved("area,claims" + ",c" * 2000))
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        rows_of(saved(CLEAN))


@pytest.mark.parametrize("reference", [b'"XFD999999"', b"'C99999999'"])
def test_a_small_workbook_with_one_far_cell_is_refused_before_it_is_unpacked(workbook, tmp_path, reference):
    path = workbook(Data=[["area", "exposure", "claims"], ["A", 1, 1]])
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as far:
        for part in whole.namelist():
            far.writestr(part, whole.read(part).replace(b'r="C2"', b"r=" + reference))
    with pytest.raises(InputError, match="used range"):
        rows_of(tmp_path / "far.xlsx")
