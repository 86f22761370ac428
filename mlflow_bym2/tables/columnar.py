"""Sources whose columns have types: Parquet, and Polars or pandas frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from mlflow_bym2.errors import InputError
from mlflow_bym2.tables.cells import BATCH_ROWS, ROW, Cells


def parquet_cells(path: Path, name: str) -> Cells:
    """A file, or a folder of them as Spark writes it."""
    if not (files := sorted(path.rglob("*.parquet")) if path.is_dir() else [path]):
        raise InputError(f"{name} is a folder with no Parquet file in it.")
    return polars_cells(pl.scan_parquet(files, glob=False, hive_partitioning=path.is_dir()), name)


def polars_cells(rows: pl.LazyFrame, name: str) -> Cells:
    def unreadable(error: BaseException) -> InputError:
        return InputError(f"{name} cannot be read: {str(error).partition('\n')[0]}")

    def read(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        chosen = rows.select(pl.nth(at).alias(str(at)) for at in positions).with_row_index(ROW, 1)
        try:
            yield from chosen.collect_batches(chunk_size=BATCH_ROWS)
        except _DAMAGE as error:
            raise unreadable(error) from None

    try:
        return Cells(tuple(rows.collect_schema()), read)
    except _DAMAGE as error:
        raise unreadable(error) from None


def pandas_cells(frame: Any) -> Cells:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def series(at: int) -> pl.Series:
        column = frame.iloc[:, at]
        plain = column.dtype.kind in "biufM"
        return pl.Series(str(at), column if plain else column.astype("string"), nan_to_null=True)

    def read(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        yield from pl.DataFrame([series(at) for at in positions]).with_row_index(ROW, 1).iter_slices(BATCH_ROWS)

    return Cells(tuple(map(str, frame.columns)), read)


_DAMAGE = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError
