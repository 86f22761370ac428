"""The one reader of every table that users bring, as a file or a frame."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from mlflow_bym2.areas import sector_of
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.tables import limits, numbers
from mlflow_bym2.tables.cells import HEAD_ROWS, ROW, Cells, folded, is_number, stored_number
from mlflow_bym2.tables.columnar import pandas_cells, parquet_cells, polars_cells
from mlflow_bym2.tables.delimited import delimited_cells
from mlflow_bym2.tables.ids import as_ids, as_text
from mlflow_bym2.tables.margins import is_margin, is_unlabelled_total


def read_table(
    source: Source, file_format: FileFormat | None = None, *, what: str = "book", expecting: Sequence[str] = ()
) -> "Table":
    """Open a CSV, Parquet or XLSX file, or a Polars or pandas frame, and find its header. No row is read yet.

    `expecting` names columns that the table should have, which tells its sheet and its header row from the others.
    """
    file_format = file_format or FileFormat()
    name = f"the {what}"
    if isinstance(source, str | os.PathLike):
        name = f"the {what} {source}"
        cells = _file_cells(Path(source), name, file_format, expecting)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        cells = polars_cells(source.lazy(), name)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        cells = pandas_cells(source)
    else:
        raise InputError(f"{name} must be a path or a Polars or pandas frame, not {type(source).__name__}.")
    if not any(header.strip() for header in cells.header):
        raise InputError(f"{name} is empty.")
    return Table(name, cells, file_format)


def _file_cells(path: Path, name: str, file_format: FileFormat, expecting: Sequence[str]) -> Cells:
    if path.is_dir():
        return parquet_cells(path, name)
    if not path.is_file():
        raise InputError(f"{name} {'is not a regular file' if path.exists() else 'does not exist'}.")
    limits.hold(path.stat().st_size, limits.FILE_BYTES, name, "bytes", "Sum it by area and period first.")
    with path.open("rb") as stream:
        signature = stream.read(4)
    if signature == b"PAR1":
        return parquet_cells(path, name)
    if signature == b"PK\x03\x04":
        from mlflow_bym2.tables.workbook import workbook_cells

        return workbook_cells(path, name, file_format.sheet, expecting)
    if signature == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name} is an old XLS workbook or has a password. Save it as XLSX without one.")
    return delimited_cells(path, name, file_format.encoding, expecting)


@dataclass(frozen=True)
class Table:
    name: str
    """As messages name it: 'the book claims.csv'."""
    _cells: Cells
    _format: FileFormat
    _decimals: dict[int, str] = field(default_factory=dict)
    _skipped: set[int] = field(default_factory=set)

    @property
    def columns(self) -> list[str]:
        return [header.strip() for header in self._cells.header if header.strip()]

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out of the rows read so far."""
        rows = examples(sorted(self._skipped))
        return (f"Rows that are totals, footnotes or repeated headers were left out: {rows}.",) if rows else ()

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and spacing."""
        matches = [column for column in self.columns if column == name]
        matches = matches or [column for column in self.columns if folded(column) == folded(name)]
        if len(matches) > 1:
            raise InputError(f"{self.name} has {len(matches)} columns named {name!r}. Rename or remove all but one.")
        return matches[0] if matches else None

    def frame(
        self,
        *,
        ids: Sequence[str] = (),
        numbers: Sequence[str] = (),
        text: Sequence[str] = (),
        optional: Sequence[str] = (),
    ) -> pl.DataFrame:
        """These columns, named as asked: ids and text trimmed, and numbers as finite Float64.

        A blank cell is null in `text` and in the columns named in `optional`, and an error elsewhere.
        """
        batches, rows = [], 0
        for batch in self.batches(ids=ids, numbers=numbers, text=text, optional=optional):
            limits.hold(rows := rows + batch.height, limits.ROWS_IN_MEMORY, self.name, "rows", "Split it.")
            batches.append(batch.drop(ROW))
        return pl.concat(batches, rechunk=True)

    def batches(
        self,
        *,
        ids: Sequence[str] = (),
        numbers: Sequence[str] = (),
        text: Sequence[str] = (),
        optional: Sequence[str] = (),
        verbatim: Sequence[str] = (),
    ) -> Iterator[pl.DataFrame]:
        """The rows of `frame`, a batch at a time, with each row's number in the column `cells.ROW`.

        `verbatim` columns come as they are stored, even one that is among the `ids`.
        """
        at = {column: self._position(column) for column in (*ids, *numbers, *text, *verbatim)}
        first = self._position_of_first() if self._cells.typed_by_hand else None
        sums, rows = dict.fromkeys(numbers, 0.0), 0
        for raw in self._cells.read(sorted({place for place in (*at.values(), first) if place is not None})):
            limits.hold(rows + raw.height, limits.ROWS, self.name, "rows", "Sum it by area and period first.")
            self._refuse_nested(raw, {column: at[column] for column in (*ids, *numbers, *text)})
            keys = raw.select(ROW, **{column: as_ids(raw[str(at[column])]) for column in ids})
            if first is not None:
                margin = is_margin(raw, keys.drop(ROW), str(first), self._cells.header)
                self._skipped.update(raw.filter(margin & ~_is_empty(raw))[ROW] if margin.any() else ())
                raw, keys = raw.filter(~margin), keys.filter(~margin)
            batch = keys.with_columns(
                **{column: self._numbers(raw, at[column], column) for column in numbers},
                **{column: as_text(raw[str(at[column])]) for column in text},
                **{column: raw[str(at[column])] for column in verbatim},
            )
            batch = batch.filter(~_is_empty(raw)) if batch.null_count().sum_horizontal().item() else batch
            if first is not None and is_unlabelled_total(batch, ids, sums):
                self._skipped.add(batch[ROW][-1])
                batch = batch.head(-1)
            self._refuse_blanks(batch, [column for column in (*ids, *numbers) if column not in optional])
            self._refuse_long(keys, ids, limits.ID_CHARACTERS)
            self._refuse_long(batch, text, limits.TEXT_CHARACTERS)
            sums = {column: total + float(batch[column].sum()) for column, total in sums.items()}
            rows += batch.height
            if batch.height:
                yield batch
        if not rows:
            raise InputError(f"{self.name} has a header but no rows.")

    def require(self, columns: Sequence[str]) -> None:
        for column in columns:
            self._position(column)

    def numbers_of(self, column: str, cells: pl.Series, rows: pl.Series) -> pl.Series:
        """Cells of a column that was read as text, as numbers."""
        return self._finite(self._parse(cells, rows, self._position(column), column), cells, rows, column)

    def fault(
        self, column: str, cells: pl.Series, rows: pl.Series, problem: str, cure: str, areas: pl.Series | None = None
    ) -> InputError:
        """The error for these cells of a column, which stand in these rows and belong to these areas."""
        values, where = examples(cells.unique(maintain_order=True)), f"rows {examples(rows)}"
        if areas is not None:
            # A full postcode would point to a household.
            where += f"; areas {examples(sector_of(areas).fill_null(areas).unique(maintain_order=True))}"
        return InputError(f"In {self.name}, column {column!r} {problem}: {values} ({where}). {cure}")

    def _position(self, name: str) -> int:
        if (column := self.find(name)) is not None:
            if name in (ROW, "*") or (name.startswith("^") and name.endswith("$")):  # Polars reads these as patterns.
                raise InputError(f"{self.name} has a column called {name!r}, a name that is reserved. Rename it.")
            return [header.strip() for header in self._cells.header].index(column)
        # What is taken for a header may be a policy's row, which must not reach a log.
        if any(map(is_number, self.columns)):
            raise InputError(f"{self.name} has no column {name!r}, and seems to have no header row. Add one.")
        raise InputError(f"{self.name} has no column {name!r}. Its columns are {examples(self.columns, 30)}.")

    def _position_of_first(self) -> int:
        return next(at for at, header in enumerate(self._cells.header) if header.strip())

    def _numbers(self, raw: pl.DataFrame, at: int, column: str) -> pl.Series:
        cells = raw[str(at)]
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values = cells.cast(pl.Float64).fill_nan(None)
        elif stored_number(at) in raw.columns:
            stored = raw[stored_number(at)]
            values = stored.fill_null(self._parse(cells.set(stored.is_not_null(), None), raw[ROW], at, column))
        else:
            values = self._parse(cells.cast(pl.String), raw[ROW], at, column)
        return self._finite(values, cells, raw[ROW], column)

    def _finite(self, values: pl.Series, cells: pl.Series, rows: pl.Series, column: str) -> pl.Series:
        if (infinite := values.is_infinite()).any():
            raise self.fault(column, cells.filter(infinite), rows.filter(infinite), "is infinite", "Correct it.")
        return values

    def _parse(self, cells: pl.Series, rows: pl.Series, at: int, column: str) -> pl.Series:
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            if at not in self._decimals and cells.str.contains(numbers.PLAINLY_A_POINT).any():
                self._decimals[at] = "point"
            if self._decimals.get(at) == "point" or not cells.str.contains(".", literal=True).any():
                return plain.fill_nan(None)
        tidy = numbers.tidied(cells)
        if at not in self._decimals:
            self._settle_decimal(tidy, rows, at, column)
        values = numbers.parsed(tidy, decimal := self._decimals.get(at, "point"))
        if (bad := values.is_null() & tidy.is_not_null()).any():
            cure = "Correct them."
            if numbers.telling(tidy.filter(bad)):
                cure = f"Its other cells have a decimal {decimal}: use one decimal mark throughout."
            raise self.fault(column, cells.filter(bad), rows.filter(bad), "has cells that are not numbers", cure)
        return values

    def _settle_decimal(self, tidy: pl.Series, rows: pl.Series, at: int, column: str) -> None:
        """By the column's own cells, else the option, else the other columns. Whole numbers settle nothing."""
        if own := numbers.telling(tidy.unique()):
            self._decimals[at] = max(own, key=own.__getitem__)
        elif (unclear := numbers.ambiguous(tidy)).any():
            if (decimal := self._format.decimal or self._decimal_elsewhere(tidy.filter(unclear))) is None:
                problem = "has numbers whose mark may be for decimals or for thousands"
                cure = "Give --decimal point or --decimal comma."
                raise self.fault(column, tidy.filter(unclear), rows.filter(unclear), problem, cure)
            self._decimals[at] = decimal

    def _decimal_elsewhere(self, unclear: pl.Series) -> str | None:
        head = next(self._cells.read(range(len(self._cells.header)))).head(HEAD_ROWS)
        marks = set(self._decimals.values())
        for at in range(len(self._cells.header)):
            if head[str(at)].dtype == pl.String:
                typed = head.filter(pl.col(stored_number(at)).is_null()) if stored_number(at) in head else head
                marks |= set(numbers.telling(numbers.tidied(typed[str(at)])))
        if self._cells.usual_decimal and not unclear.str.contains(",").any():
            marks.add(self._cells.usual_decimal)
        return marks.pop() if len(marks) == 1 else None

    def _refuse_nested(self, raw: pl.DataFrame, at: dict[str, int]) -> None:
        for column, position in at.items():
            if (kind := raw[str(position)].dtype).is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
                raise InputError(f"In {self.name}, column {column!r} holds {kind}. Give text, numbers or dates.")

    def _refuse_blanks(self, batch: pl.DataFrame, columns: Sequence[str]) -> None:
        for column in columns:
            if batch[column].has_nulls():
                rows = examples(batch.filter(pl.col(column).is_null())[ROW])
                raise InputError(
                    f"In {self.name}, column {column!r} is blank in rows {rows}. Fill them in or remove the rows."
                )

    def _refuse_long(self, batch: pl.DataFrame, columns: Sequence[str], limit: int) -> None:
        for column in columns:
            if (long := batch[ROW].filter(batch[column].str.len_chars() > limit)).len():
                raise InputError(
                    f"In {self.name}, column {column!r} is over the limit of {limit:,} characters in rows "
                    f"{examples(long)}. Shorten them."
                )


def _is_empty(raw: pl.DataFrame) -> pl.Series:
    blank = ((as_text(cells) if cells.dtype in (pl.String, pl.Float64) else cells).is_null() for cells in raw.drop(ROW))
    return raw.select(pl.all_horizontal(blank)).to_series()
