"""Writing a table as CSV, XLSX, Parquet or JSON, a batch at a time, so that its text stays text."""

import json
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from mlflow_bym2.errors import InputError, examples

_EXCEL_ROWS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 2**20 - 1, 32_767, 15
_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^\s*[-+][\d\s.,%]*([eE][-+]?\d+)?$"

Writer = Callable[[Iterable[pl.DataFrame], Path, int | None], None]
"""Takes the batches, the path, and the decimal places to show of numbers that are already rounded to them."""


def writer_for(path: Path) -> Writer:
    if path.is_dir() or path.suffix.lower() not in _WRITERS:
        raise InputError(f"--to {path} must name a file that ends in one of {examples(_WRITERS)}.")
    return _WRITERS[path.suffix.lower()]


def _csv(batches: Iterable[pl.DataFrame], path: Path, precision: int | None) -> None:
    with path.open("wb") as stream:
        for number, batch in enumerate(batches):
            columns = map(_defused, _flat(batch, ()))
            headings = _defused(pl.Series(batch.columns))
            frame = pl.DataFrame(dict(zip(headings, columns, strict=True)))
            frame.write_csv(stream, include_header=not number, float_precision=precision)


def _defused(cells: pl.Series) -> pl.Series:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if cells.dtype != pl.String or not (risky := cells.str.contains(_FORMULA)).any():
        return cells
    return pl.select(pl.when(risky & ~cells.str.contains(_HARMLESS)).then("'" + cells).otherwise(cells)).to_series()


def _flat(batch: pl.DataFrame, also_text: Collection[str]) -> pl.DataFrame:
    if nested := [name for name, kind in batch.schema.items() if kind.is_nested() or kind in (pl.Binary, pl.Duration)]:
        raise InputError(f"The columns {examples(nested)} do not fit in a cell. Write Parquet instead.")
    return batch.with_columns(
        (pl.selectors.categorical() | pl.selectors.enum() | pl.selectors.by_name(also_text)).cast(pl.String)
    )


def _xlsx(batches: Iterable[pl.DataFrame], path: Path, precision: int | None) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with path.open("wb") as stream, Workbook(stream, options | {"default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet, rows = workbook.add_worksheet("Table"), 0
        # Left to itself, xlsxwriter turns text into formulas and links.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        places = workbook.add_format({"num_format": "0." + "0" * precision}) if precision else None
        for batch in batches:
            longest = batch.select(pl.max_horizontal(0, pl.col(pl.String).str.len_chars().max())).item()
            if rows + batch.height > _EXCEL_ROWS or longest > _EXCEL_CHARACTERS:
                raise InputError(
                    f"A worksheet holds {_EXCEL_ROWS:,} rows, and {_EXCEL_CHARACTERS:,} characters in a cell. "
                    "Write CSV or Parquet instead."
                )
            if not rows:
                for at, column in enumerate(batch):
                    sheet.set_column(at, at, 14, places if column.dtype.is_float() else None)
                sheet.write_row(0, 0, batch.columns, workbook.add_format({"bold": True}))
            long = [c.name for c in batch if c.dtype.is_integer() and (c.cast(float).abs() >= 10**_EXCEL_DIGITS).any()]
            for row in _flat(batch, long).iter_rows():
                sheet.write_row(rows := rows + 1, 0, row)


def _parquet(batches: Iterable[pl.DataFrame], path: Path, _precision: int | None) -> None:
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        writer = None
        for table in (batch.to_arrow() for batch in batches):
            writer = writer or stack.enter_context(ParquetWriter(path, table.schema))
            writer.write_table(table)


def _json(batches: Iterable[pl.DataFrame], path: Path, _precision: int | None) -> None:
    with path.open("w", encoding="utf-8") as stream:
        for number, batch in enumerate(batches):
            rows = _flat(batch, ()).write_ndjson().rstrip("\n").replace("\n", ",\n")
            stream.write((",\n" if number else "[\n") + rows)
        stream.write("\n]\n")


def read_json_rows(path: Path) -> pl.DataFrame:
    """The rows of a JSON file as it is exported, with each value as text or a number."""
    try:
        return pl.from_dicts(json.loads(path.read_bytes()), infer_schema_length=None, strict=False)
    except (OSError, ValueError, TypeError, RecursionError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read as a JSON list of rows: {error}") from None


_WRITERS: dict[str, Writer] = {".csv": _csv, ".xlsx": _xlsx, ".parquet": _parquet, ".json": _json}
