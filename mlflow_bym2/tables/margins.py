"""Rows of a spreadsheet that are not data: totals, footnotes and repeated headers."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from mlflow_bym2.tables.cells import ROW

_TOTAL = (
    r"(?i)^((grand|overall|sub)[- ]?)?(totals?|totaal|totale|totaux|sum|summe|gesamt|gesamtergebnis)"
    r"( ?[:(].*| (for|of|all|général)\b.*)?$|\s(sub)?total:?$"
)
_PROSE = r"^[#*(`]|:|\S+\s+\S+\s+\S+"
_FOOTNOTE_ROWS = 20
_CODE_OR_TOTAL = "SUM"  # Among codes of three letters it is one more, unless it adds up the rows above it.


def is_margin(raw: pl.DataFrame, keys: pl.DataFrame, first: str, header: Sequence[str]) -> pl.Series:
    """`keys` holds the ids of these rows, and `first` names the table's first column in `raw`."""
    margin = pl.repeat(False, raw.height, eager=True)
    for ids in keys:
        total = ids.str.contains(_TOTAL).fill_null(False)
        if total.any() and ids.str.contains("^[A-Z]{3}$").sum() > len(ids) / 2:
            total &= ids != _CODE_OR_TOTAL
        margin |= total
    margin |= raw.select(
        pl.all_horizontal(pl.col(c).eq_missing(header[int(c)]) for c in raw.columns if c.isdigit())
    ).to_series()
    # Elsewhere than among the ids, "Total" may be data, such as a level of cover.
    if any(ids.has_nulls() for ids in keys):
        keyless = keys.select(pl.any_horizontal(pl.all().is_null())).to_series()
        margin |= keyless & raw[first].str.strip_chars().str.contains(_TOTAL).fill_null(False)
    return margin | raw[ROW].is_in(_footnotes(raw, first))


def is_unlabelled_total(batch: pl.DataFrame, ids: Sequence[str], earlier: Mapping[str, float]) -> bool:
    """Whether the last row has no label, and holds the sums of the rows above it, which earlier batches began."""
    if not (ids and batch.height) or any(batch[column][-1] not in (None, _CODE_OR_TOTAL) for column in ids):
        return False
    pairs = [(batch[column][-1], total + float(batch[column].head(-1).sum())) for column, total in earlier.items()]
    agree = [math.isclose(last, above, rel_tol=1e-3) for last, above in pairs if last]
    return bool(agree) and all(agree)


def _footnotes(raw: pl.DataFrame, first: str) -> list[int]:
    """Prose alone in the first column, below the last row of data."""
    if not (others := [column for column in raw.columns if column != first and not column.startswith("#")]):
        return []
    alone = pl.all_horizontal(pl.col(others).fill_null("").str.strip_chars() == "")
    below = raw.tail(_FOOTNOTE_ROWS).filter(alone.cast(pl.Int8).cum_min(reverse=True) == 1)
    return below.filter(pl.col(first).str.strip_chars().str.contains(_PROSE))[ROW].to_list()
