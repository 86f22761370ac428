"""Small tables whose factors are given, for tests of selection, lookup and delivery."""

from datetime import UTC, datetime

import polars as pl

from mlflow_bym2.rating.table import indicated_table
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.record import Record


def table_of(factors, weights=None, width=0.1, successors=None):
    """`factors` maps areas to factors, or lists them. Each interval runs from factor / (1 + width) to its mirror."""
    if not isinstance(factors, dict):
        factors = {f"area {place:04}": factor for place, factor in enumerate(factors)}
    weights = [1.0] * len(factors) if weights is None else list(map(float, weights))
    given = pl.DataFrame({"area": list(factors), "indicated": list(map(float, factors.values())), "weight": weights})
    indicated = pl.col("indicated")
    table = indicated_table(given.with_columns(lower=indicated / (1 + width), upper=indicated * (1 + width)), None)
    table = table.update(given.select("area", "weight", exposure="weight"), on="area")
    links = pl.DataFrame(successors, schema=["old", "new", "share"], orient="row") if successors else None
    return Evidence(Record(kind="bym2", created_at=datetime.now(UTC), author="actuary"), table, successors=links)


def live_of(factors, **options):
    return Baseline(1, factors if isinstance(factors, Evidence) else table_of(factors, **options))
