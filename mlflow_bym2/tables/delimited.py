"""CSV and its kin, read a block at a time so that memory does not grow with the file."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.tables import limits
from mlflow_bym2.tables.cells import HEAD_ROWS, ROW, Cells, header_row, row_naming

# A tie goes to the earlier one, since commas also stand in numbers and prose.
_SEPARATORS = "\t;|,"
_BLOCK_CHARACTERS = 2**25
_OVERFLOW = "#overflow"


def delimited_cells(path: Path, name: str, encoding: str, expecting: Sequence[str]) -> Cells:
    with _text(path, name, encoding) as stream:
        lines = [_line(stream, name) for _ in range(HEAD_ROWS)]
    if any("\0" in line for line in lines):
        raise InputError(f"{name} is not {encoding} text. Give CSV, Parquet or XLSX, or name its --encoding.")
    lines[0] = re.sub(r'^\ufeff?("?sep=."?[,;]*$)?', "", lines[0])
    try:
        splits = {separator: _split(lines, separator) for separator in _SEPARATORS}
    except csv.Error:
        raise _unclosed(name) from None
    separator = max(splits, key=lambda each: _regularity(splits[each][0], expecting))
    rows, ends = splits[separator]
    at = header_row(rows, expecting)
    limits.hold(len(rows[at]), limits.COLUMNS, name, "columns", "Leave out the columns that are not needed.")
    read = partial(_blocks, path, name, encoding, separator, len(rows[at]), ends[at])
    return Cells(tuple(rows[at]), read, typed_by_hand=True, usual_decimal="point" if separator == "," else None)


@contextmanager
def _text(path: Path, name: str, encoding: str) -> Iterator[TextIO]:
    try:
        with gzip.open(path, "rt", encoding=encoding) if path.suffix == ".gz" else path.open(encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"{name} is not {encoding} text. Save it as CSV UTF-8, or name its --encoding: cp1252 for Excel's plain "
            "CSV, utf-16 for its Unicode text."
        ) from None
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not known. Try utf-8, cp1252 or utf-16.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {error}") from None


def _line(stream: TextIO, name: str) -> str:
    line = stream.readline(limits.LINE_CHARACTERS + 1)
    limits.hold(len(line), limits.LINE_CHARACTERS, name, "characters in a line", "Is it a table?")
    return line


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in reader]
    return [row for row, _ in numbered], [end for _, end in numbered]


def _regularity(rows: list[list[str]], expecting: Sequence[str]) -> tuple[bool, int]:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return row_naming(rows, expecting) is not None, max(widths.values(), default=0)


def _blocks(
    path: Path, name: str, encoding: str, separator: str, width: int, skip: int, positions: Sequence[int]
) -> Iterator[pl.DataFrame]:
    # Polars does not look at cells past the last one asked for, so a spare column catches rows that are too long.
    columns = [*map(str, range(width)), _OVERFLOW]
    with _text(path, name, encoding) as stream:
        for _ in islice(stream, skip):
            pass
        row = skip + 1
        while block := _block(stream, name):
            content = io.BytesIO(f"{separator.join(columns)}\n{block}".encode())
            rows = pl.scan_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=True)
            try:
                batch = rows.select(*map(str, positions), _OVERFLOW).collect().with_row_index(ROW, row)
            except pl.exceptions.PolarsError:
                raise _unclosed(name) from None
            if '"' in block and batch.height < block.count("\n") and not _well_quoted(block, separator):
                raise _unclosed(name)
            if (long := batch.filter(pl.col(_OVERFLOW).str.strip_chars() != "")).height:
                raise InputError(
                    f"{name} has more cells than its {width} headers in rows {examples(long[ROW])}. Put double quotes "
                    f"round any cell that holds {separator!r}."
                )
            row += batch.height
            yield batch.drop(_OVERFLOW)


def _block(stream: TextIO, name: str) -> str:
    """Whole rows: the block ends at a line end that is outside quotes."""
    parts = [stream.read(_BLOCK_CHARACTERS), _line(stream, name)]
    quotes, extra = sum(part.count('"') for part in parts), 0
    while quotes % 2:
        parts.append(line := _line(stream, name))
        quotes, extra = quotes + line.count('"'), extra + len(line)
        if not line or extra > limits.LINE_CHARACTERS:
            raise _unclosed(name)
    # Old Windows programs end a file with Ctrl-Z.
    return "".join(parts).removesuffix("\x1a")


def _well_quoted(block: str, separator: str) -> bool:
    """Whether each quoted cell ends where a cell ends. Two quotes that are never closed would hide the rows between."""
    cell = rf'(?:[ =]?"(?:[^"]|"")*" *|[^"\n\x{ord(separator):02x}]*)'
    return pl.Series([block]).str.contains(rf"\A{cell}(?:[\n\x{ord(separator):02x}]{cell})*\z").item()


def _unclosed(name: str) -> InputError:
    return InputError(
        f'{name} has a double quote that is stray or never closed. Remove it, or write the cell as "a ""b"" c".'
    )
