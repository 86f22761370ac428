"""The tables of an audit pack as a spreadsheet. Text is written as text, never as a formula, link or number."""

import io

import polars as pl
from xlsxwriter import Workbook

from mlflow_bym2.report.dossier import Dossier
from mlflow_bym2.schema.columns import TABLE

_AS_TEXT = {"strings_to_formulas": False, "strings_to_urls": False, "strings_to_numbers": False}


def render_workbook(dossier: Dossier) -> bytes:
    contents = dossier.contents
    about = {
        "Model": contents.name,
        "Period": dossier.period,
        "Made": f"{contents.made_at:%Y-%m-%d %H:%M} UTC by {contents.made_by}",
        "Signature": dossier.signing,
        **{f"Column {name}": meaning for name, meaning in TABLE.items()},
    }
    sheets = {
        "About": pl.DataFrame({"item": about.keys(), "meaning": about.values()}),
        f"Version {contents.version}": dossier.subject_of(contents.version).evidence.table,
        "Factors by version": _factors(dossier),
        "Versions": _versions(dossier),
        "Gates": _gates(dossier),
        "Ledger": _ledger(dossier),
    }
    with Workbook(buffer := io.BytesIO(), {"constant_memory": True, "nan_inf_to_errors": True}) as workbook:
        for name, frame in sheets.items():
            _write(workbook, name, frame)
    return buffer.getvalue()


def _write(workbook: Workbook, name: str, frame: pl.DataFrame) -> None:
    sheet, bold = workbook.add_worksheet(name), workbook.add_format({"bold": True, "bottom": 1})
    # Left to itself, xlsxwriter reads '{=...}' as an array formula even with strings_to_formulas off.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    sheet.freeze_panes(1, 1)
    for place, column in enumerate(frame):
        longest = column.str.len_chars().cast(pl.Int64).to_numpy() if column.dtype == pl.String else 0
        sheet.set_column(place, place, 12)
    sheet.write_row(0, 0, frame.columns, bold)
    for place, row in enumerate(frame.iter_rows(), 1):
        sheet.write_row(place, 0, row)
