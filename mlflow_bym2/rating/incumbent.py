"""The table that an insurer charges today, read from a file."""

import polars as pl

from mlflow_bym2.areas import spelt_alike
from mlflow_bym2.errors import InputError, refuse_any
from mlflow_bym2.rating.table import indicated_table
from mlflow_bym2.schema.selection import ImportSettings
from mlflow_bym2.tables.reader import read_table

_MEDIAN_FACTORS = (0.1, 10)
_CATCH_ALL = r"(?i)^[(<]?(\*|default|other|all other|unknown)s?[)>]?$"


def read_incumbent(settings: ImportSettings) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The factors exactly as they are charged, not rebased; and notes on rows that were left out."""
    if settings.table is None:
        raise InputError("Name the file that holds the table.")
    area, column = settings.area, settings.ln_offset or settings.relativity
    table = read_table(settings.table, settings, what="table", expecting=[area, column])
    rows = table.frame(ids=[area], numbers=[column])
    factor = rows[column].exp() if settings.ln_offset else rows[column]
    rows, notes = pl.DataFrame({"area": spelt_alike(rows[area]), "indicated": factor}), table.notes
    if settings.default_row:
        default = rows["area"].str.to_lowercase() == settings.default_row.lower()
        if not default.any() or default.all():
            raise InputError(f"{table.name} does not have a row {settings.default_row!r} beside its areas.")
        notes += (f"The catch-all row, with the factor {rows.filter(default)['indicated'][0]:g}, was left out.",)
        rows = rows.filter(~default)
    rows, indicated = rows.unique(maintain_order=True), pl.col("indicated")
    faults = {
        "{} looks like a catch-all row, not an area. Name it with --default-row.": pl.col("area").str.contains(
            _CATCH_ALL
        ),
        "{} has more than one factor. Keep one row for each area.": pl.col("area").is_duplicated(),
        "the factor of {} is not finite and above zero. A column of logs is named with --ln-offset.": (
            (indicated <= 0) | indicated.is_infinite()
        ),
    }
    for fault, faulty in faults.items():
        refuse_any(rows.filter(faulty)["area"], fault, table.name)
    if not _MEDIAN_FACTORS[0] <= (median := rows.select(indicated.median()).item()) <= _MEDIAN_FACTORS[1]:
        raise InputError(
            f"In {table.name}, column {column!r} gives a median factor of {median:.4g}. Give factors that multiply "
            "the premium, such as 1.15: not an index on 100, a loading or a rate."
        )
    return indicated_table(rows, None), notes
