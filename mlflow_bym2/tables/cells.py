"""What each file format hands to the reader, and how the header is found among title rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

ROW = "#row"
"""The column that holds each row's number, as a spreadsheet shows it."""

BATCH_ROWS = 500_000
HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


@dataclass(frozen=True)
class Cells:
    """A table's header, and its rows in batches.

    `read(positions)` yields frames with `ROW` and a column `str(position)` for each position. A worksheet, in which
    one column may mix text with numbers, adds `stored_number(position)`.
    """

    header: tuple[str, ...]
    read: Callable[[Sequence[int]], Iterator[pl.DataFrame]]
    typed_by_hand: bool = False
    """Whether people edit this format, so that it may hold totals and footnotes."""
    usual_decimal: str | None = "point"
    """How 1.234 is read when nothing else in the table tells."""


def stored_number(position: int) -> str:
    return f"#{position}"


def folded(name: str) -> str:
    """A header without its case, spacing and underscores."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def row_naming(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int | None:
    """The first row that holds all of these headers."""
    wanted = set(map(folded, names))
    return next((at for at, row in enumerate(rows) if wanted and wanted <= set(map(folded, row))), None)


def header_row(rows: Sequence[Sequence[str]], expecting: Sequence[str]) -> int:
    """The row that names the expected columns or, failing that, the first that is as full as the table's body."""
    if (named := row_naming(rows, expecting)) is not None:
        return named
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widths = Counter(len(row) for row in filled if len(row) > 1)
    body = max(widths, key=lambda width: (widths[width], width), default=1)
    first = next((at for at, row in enumerate(filled) if len(row) >= body), 0)
    # A header is narrower than its body where a column has no name, as pandas and R leave their index.
    if first and len(above := filled[first - 1]) > 1 and not any(map(is_number, above)):
        unnamed_index = not rows[first - 1][0].strip() and len(above) == len(filled[first]) - 1
        if unnamed_index or any(map(is_number, filled[first])):
            return first - 1
    return first
