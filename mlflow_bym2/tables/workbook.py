"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.tables import limits
from mlflow_bym2.tables.cells import HEAD_ROWS, ROW, Cells, folded, header_row, row_naming, stored_number

_EXCEL_ROWS = 2**20
_CURE = "Save the table as CSV or Parquet."


def workbook_cells(path: Path, name: str, sheet: str | None, expecting: Sequence[str]) -> Cells:
    with _reading(name):
        _hold_to_limits(path, name)
        workbook = fastexcel.read_excel(path.read_bytes())
        named = [title for title in workbook.sheet_names if sheet is not None and folded(title) == folded(sheet)]
        loaded = [_load(workbook, title, "string") for title in named or workbook.sheet_names]
        texts = {each.name: each.to_polars() for each in loaded if each.height and (named or each.visible == "visible")}
    heads = {title: text.head(HEAD_ROWS).fill_null("").rows() for title, text in texts.items()}
    if not heads:
        raise InputError(f"{name} is empty.")
    fitting = [title for title, head in heads.items() if row_naming(head, expecting) is not None]
    # One --sheet serves every file of a command, so it is no fault that a workbook with one sheet lacks it.
    if len(choices := (fitting if sheet is None else []) or list(heads)) > 1:
        lacks = "" if sheet is None else f" and none is {sheet!r}"
        raise InputError(f"{name} has the sheets {examples(choices, 20)}{lacks}. Choose one with --sheet.")
    title = choices[0]
    if texts[title].height >= _EXCEL_ROWS:
        raise InputError(f"{name} fills all {_EXCEL_ROWS:,} rows of a sheet, so Excel probably cut it short. {_CURE}")
    at = header_row(heads[title], expecting)
    read = partial(_rows, workbook, name, title, texts[title], at + 1)
    return Cells(heads[title][at], read, typed_by_hand=True, usual_decimal=None)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as an XLSX workbook ({reason}). {_CURE}") from None


def _hold_to_limits(path: Path, name: str) -> None:
    """The library unpacks a sheet into a full grid, so one far-off cell in a small file could exhaust memory."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        limits.hold(sum(part.file_size for part in parts), limits.WORKBOOK_BYTES, name, "bytes unpacked", _CURE)
        for part in parts:
            if "worksheets/" in part.filename:
                xml = archive.read(part)
                letters = {b"Z", *re.findall(rb"""\sr=["']([A-Z]{2,9})\d""", xml)}
                width = max(sum((code - 64) * 26**power for power, code in enumerate(each[::-1])) for each in letters)
                digits = len(str(limits.WORKBOOK_CELLS // width))  # No shorter row number can pass the limit.
                rows = max(map(int, re.findall(rb"""\sr=["'][A-Z]*(\d{%d,12})""" % digits, xml)), default=0)
                limits.hold(rows * width, limits.WORKBOOK_CELLS, name, "cells in a sheet's used range", _CURE)


def _load(workbook: fastexcel.ExcelReader, title: str, kind: fastexcel.DType) -> fastexcel.ExcelSheet:
    return workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes=kind)


def _rows(
    workbook: fastexcel.ExcelReader, name: str, title: str, text: pl.DataFrame, skip: int, positions: Sequence[int]
) -> Iterator[pl.DataFrame]:
    # As text, a number is rounded and loses its type. As a boolean, only a cell that is stored as a number has a value.
    with _reading(name):
        numbers, stored = _load(workbook, title, "float").to_polars(), _load(workbook, title, "boolean").to_polars()
    columns = {str(at): text.to_series(at) for at in positions}
    columns |= {stored_number(at): numbers.to_series(at).set(stored.to_series(at).is_null(), None) for at in positions}
    yield pl.DataFrame(columns).with_row_index(ROW, 1).slice(skip)
