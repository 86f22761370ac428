"""The table as a rating engine wants it. Emblem and Radar publish no format, so theirs are starting points."""

import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.rating.balance import TOLERANCE
from mlflow_bym2.rating.lookup import Lookup
from mlflow_bym2.schema.columns import TABLE
from mlflow_bym2.schema.delivery import Layout
from mlflow_bym2.schema.evidence import Evidence

LAYOUTS = {
    "full": {column: column for column in TABLE},
    "emblem": {"area": "Level", "band": "Group", "ln_offset": "Offset"},
    "radar": {"area": "Key", "band": "Band", "relativity": "Factor"},
}
MARK = "status"
"""The last column of any export that is not of the live table."""

_OF_A_BAND = ("band", "relativity", "ln_offset")


def headings(layout: Layout) -> dict[str, str]:
    """The heading of each column that the layout asks for, in order."""
    if not layout.column:
        return LAYOUTS[layout.layout]
    pairs = [(name.strip().lower(), heading.strip()) for name, _, heading in (c.partition("=") for c in layout.column)]
    chosen = {name: heading or name for name, heading in pairs}
    if unknown := [name for name in chosen if name not in TABLE]:
        raise InputError(f"--column {examples(unknown)} is not one of the table's: {examples(TABLE, len(TABLE))}.")
    if len({MARK, *(heading.lower() for heading in chosen.values())}) <= len(pairs):
        raise InputError(f"--column repeats a column or a heading, or takes the heading {MARK!r}. Give each once.")
    return chosen


def laid_out(evidence: Evidence, layout: Layout) -> tuple[pl.DataFrame, dict[str, str]]:
    """The rows to write, and the heading that each column of the table has in them."""
    rows, chosen = _rows(evidence, layout), headings(layout)
    banded = bool(evidence.table["band"].count())
    if not layout.column:
        absent = {"band"} if layout.layout != "full" and not banded else set()
        chosen = {name: heading for name, heading in chosen.items() if name in rows and name not in absent}
        if layout.by_band:
            chosen = {name: chosen[name] for name in _OF_A_BAND if name in chosen}
    elif lacking := [name for name in chosen if name not in rows]:
        raise InputError(f"A band has no {examples(lacking)}. With --by-band, choose among {examples(_OF_A_BAND)}.")
    if "band" in chosen and not {"relativity", "ln_offset"} & set(chosen):
        _refuse_unbanded(rows)
    if layout.precision:
        rows = _rounded(rows, layout.precision, chosen)
    return pl.DataFrame({heading: rows[name] for name, heading in chosen.items()}), chosen


def _rows(evidence: Evidence, layout: Layout) -> pl.DataFrame:
    table = evidence.table
    if layout.by_band:
        _refuse_unbanded(table)
        return table.select(_OF_A_BAND).unique().sort("band")
    parts = [table]
    if layout.fallbacks:
        stand_ins = Lookup(evidence).rows.filter(pl.col("match") != "area")
        reason = pl.format("{} fallback", pl.col("match").cast(pl.String))
        parts.append(stand_ins.select(pl.col("rated_as").alias("area"), "relativity", "ln_offset", reason=reason))
    if layout.default_row:
        default = pl.DataFrame({"area": layout.default_row, "relativity": layout.default_factor, "reason": "default"})
        if match_keys(default["area"], table["area"], roll_up=False).count():
            raise InputError(f"--default-row {layout.default_row!r} is an area of the table. Choose another id.")
        parts.append(default.with_columns(ln_offset=pl.col("relativity").log()))
    rows = pl.concat(parts, how="diagonal")
    if len(twice := rows.filter(~pl.col("area").is_first_distinct())["area"]):
        raise InputError(f"With --fallbacks, {examples(twice)} would be the id of two rows. Leave it out.")
    return rows


def _refuse_unbanded(rows: pl.DataFrame) -> None:
    if len(outside := rows.filter(pl.col("band").is_null())["area"]):
        raise InputError(
            f"These areas are in no band, so bands alone would not price them: {examples(outside)}. Export each area's "
            "factor, or `select` with --bands and no overrides."
        )


def _rounded(rows: pl.DataFrame, precision: int, chosen: dict[str, str]) -> pl.DataFrame:
    rounded = rows.with_columns(pl.col(pl.Float64).round(precision))
    charged = {"relativity": rounded["relativity"], "ln_offset": rounded["ln_offset"].exp()}
    for name in filter(chosen.__contains__, charged):
        if (gap := (charged[name] / rows["relativity"] - 1).abs().to_numpy().max()) > TOLERANCE:
            raise InputError(
                f"--precision {precision} would change a factor by {gap:.2%}, and that is not the table that is "
                f"approved. Raise it, or make a rounded version with `select --decimals {precision}`."
            )
    return rounded
