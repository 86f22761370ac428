"""Which column of a map holds the ids of its areas."""

import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.schema.geography import MapSettings
from mlflow_bym2.tables.reader import Table


def hinted_id(settings: MapSettings) -> str:
    """The name to try first: --map-id or, where the settings are a book's too, the book's area column."""
    return settings.map_id or getattr(settings, "area", "area")


def id_column(table: Table, settings: MapSettings, besides: tuple[str, ...] = ()) -> str:
    """The column named by --map-id; else the one named like the book's; else the only one that could hold ids."""
    if settings.map_id:
        return settings.map_id
    hinted = table.find(hinted_id(settings))
    # GIS files often have a column AREA that holds the surface.
    if hinted and not _is_measurement(_cells(table, hinted)):
        return hinted
    columns = [column for column in table.columns if column not in besides]
    candidates = columns if len(columns) == 1 else [c for c in columns if _could_be_ids(_cells(table, c))]
    if len(candidates) != 1:
        raise InputError(
            f"It is not clear which column of {table.name} holds the ids. "
            f"Give --map-id, one of {examples(candidates or table.columns, 30)}."
        )
    return candidates[0]


def _cells(table: Table, column: str) -> pl.Series:
    try:
        return table.frame(text=[column]).to_series().drop_nulls()
    except InputError:  # Lists, long text and empty columns are no ids.
        return pl.Series(dtype=pl.String)


def _is_measurement(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^-?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?$").sum() > len(cells) / 2)


def _could_be_ids(cells: pl.Series) -> bool:
    """Some repeats are allowed, or a duplicate area would hand the choice to a column of row numbers."""
    return 0 < len(cells) <= 2 * cells.n_unique() and not _is_measurement(cells)
