"""Factors that an actuary sets by judgement, each with its reason."""

import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import refuse_any
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.reading import FileFormat


def read_overrides(source: Source, areas: pl.Series, file_format: FileFormat | None = None) -> pl.DataFrame:
    """`area`, `relativity` and `reason`, keyed as `areas` are."""
    from mlflow_bym2.tables.reader import read_table

    table = read_table(source, file_format, what="overrides file", expecting=["area", "relativity", "reason"])
    given = table.frame(ids=["area"], numbers=["relativity"], text=["reason"])
    # An override of one postcode must not reprice its whole sector.
    given = given.with_columns(key=match_keys(given["area"], areas, roll_up=False))
    faults = {
        "column 'area' has ids that are not areas of the table: {}. Give each as the table has it.": (
            pl.col("key").is_null()
        ),
        "column 'area' names an area more than once: {}. Keep one row for each.": pl.col("key").is_duplicated(),
        "column 'relativity' is not above zero for {}. Give the factor itself, such as 1.15.": (
            pl.col("relativity") <= 0
        ),
        "column 'reason' is blank for {}. Say why each factor is overridden.": pl.col("reason").is_null(),
    }
    for fault, faulty in faults.items():
        refuse_any(given.filter(faulty)["area"], fault, table.name)
    return given.select(pl.col("key").alias("area"), "relativity", "reason").sort("area")
