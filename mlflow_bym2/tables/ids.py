"""Cells as text, and ids without the wrapping that spreadsheets give them."""

import polars as pl

_NEEDS_TIDYING = r"""[^ -~]|["']|^ | $|^$"""


def as_text(cells: pl.Series) -> pl.Series:
    """Trimmed, and null where blank. A whole number that is stored as a float loses its '.0'."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    return text.str.strip_chars().replace("", None) if not cells.dtype.is_numeric() else text


def as_ids(cells: pl.Series) -> pl.Series:
    """Also without invisible characters, and without the ="001" or '001 that keeps an id from becoming a number."""
    if cells.dtype.is_integer() or cells.dtype == pl.Date:
        return cells.cast(pl.String)
    if cells.dtype == pl.String and not cells.str.contains(_NEEDS_TIDYING).any():
        return cells
    distinct = cells.unique()
    ids = as_text(
        as_text(distinct)
        .str.normalize("NFC")
        .str.replace_all(r"[\u200b-\u200f\u2060\ufeff]", "")
        .str.replace_all(r"\s", " ")
        .str.replace(r"""^=?"(.*)"$|^'([-+=@\d].*)$""", "${1}${2}")
    )
    if cells.dtype == pl.String and ids.equals(distinct):
        return cells
    return cells.to_frame("cell").join(
        pl.DataFrame({"cell": distinct, "id": ids}), on="cell", how="left", maintain_order="left"
    )["id"]
