"""Comparing what a rating engine holds with the table that it should hold."""

from pathlib import Path

import numpy as np
import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.rating.balance import TOLERANCE
from mlflow_bym2.rating.layouts import LAYOUTS, headings
from mlflow_bym2.rating.lookup import Lookup
from mlflow_bym2.rating.writing import read_json_rows
from mlflow_bym2.schema.delivery import Difference, ExportSettings, ReadBack
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.tables.reader import read_table

_FACTORS = ("relativity", "ln_offset")
_SINGLE_PRECISION = 2e-7


def read_engine(path: Path, settings: ExportSettings) -> pl.DataFrame:
    """`area`, and `relativity` or `ln_offset` or both. Unless columns are named, any layout's headings will do."""
    if settings.by_band:
        raise InputError("--verify needs each area's factor: bands alone do not show what an area is charged.")
    layouts = [headings(settings), *([] if settings.column else LAYOUTS.values())]
    source = read_json_rows(path) if path.suffix.lower() == ".json" else path
    table = read_table(source, settings, what="engine's table", expecting=[layouts[0].get("area", "area")])
    for layout in layouts:
        found = {name: layout[name] for name in ("area", *_FACTORS) if name in layout and table.find(layout[name])}
        if "area" in found and len(found) > 1:
            area, *factors = found.values()
            rows = table.frame(ids=[area], numbers=factors, optional=factors)
            return pl.DataFrame({name: rows[heading] for name, heading in found.items()})
    raise InputError(
        f"{table.name} has the columns {examples(table.columns, 30)}. Say which hold the ids and the factors, as in "
        "--column area=Sector --column relativity=Rate (or ln_offset=Estimate)."
    )


def read_back(evidence: Evidence, engine: pl.DataFrame, settings: ExportSettings) -> ReadBack:
    """Every area must be there once. Any other row must be one of scoring's fallbacks, or the declared default."""
    approved = Lookup(evidence).rows.select(key="rated_as", approved="relativity", needed=pl.col("match") == "area")
    if settings.default_row:
        default = pl.DataFrame({"key": settings.default_row, "approved": settings.default_factor, "needed": True})
        approved = pl.concat([approved, default])
    approved = approved.unique("key", keep="first")
    keys = match_keys(engine["area"], approved["key"], roll_up=False)
    rows = engine.with_columns(key=keys).join(approved, on="key", how="full", coalesce=True)
    rows = rows.filter(pl.col("area").is_not_null() | pl.col("needed"))
    rows = pl.concat(_judged(rows.with_row_index(), column) for column in _FACTORS if column in engine)
    rows = rows.sort("wrong", "gap", descending=True).unique("index", keep="first")
    rows = rows.with_columns(
        kind=pl.coalesce(
            pl.when(pl.col("approved").is_null()).then(pl.lit("extra")),
            pl.when(pl.col("engine").is_null()).then(pl.lit("missing")),
            pl.when("wrong").then(pl.lit("differs")),
            pl.when(pl.col("key").is_duplicated()).then(pl.lit("repeated")),
        ),
        area=pl.coalesce("key", "area"),
    )
    faults = rows.drop_nulls("kind").sort(-pl.col("gap"), "area", "index", nulls_last=True)
    return ReadBack(
        agrees=faults.is_empty(),
        matched=rows.filter(pl.col("kind").is_null(), pl.col("area").is_in(evidence.table["area"].implode())).height,
        counts=dict(faults["kind"].value_counts().sort("kind").rows()),
        largest_gap=rows["gap"].fill_null(0.0).to_numpy().max(),
        differences=tuple(Difference(**row) for row in faults.select(list(Difference.model_fields)).to_dicts()),
    )


def _judged(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """An engine may round to its own number of places, so long as that moves no factor by more than `TOLERANCE`."""
    held = rows[column].drop_nulls().to_numpy()
    places = next((places for places in range(12) if np.allclose(held, held.round(places), rtol=1e-14, atol=0)), 12)
    engine, rounding = pl.col(column), pl.lit(0.5 * 10.0**-places)
    if column == "ln_offset":
        engine, rounding = engine.clip(-700, 700).exp(), rounding.exp() - 1
    else:
        rounding = rounding / pl.col("approved")
    gap = (engine / pl.col("approved") - 1).abs()
    wrong = gap > rounding.clip(upper_bound=TOLERANCE) + _SINGLE_PRECISION
    return rows.select("index", "area", "key", "approved", engine=engine, gap=gap, wrong=wrong.fill_null(True))
