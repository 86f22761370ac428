"""What the gates share: demanding evidence, and turning findings into one result."""

import math
from collections.abc import Iterable, Sized
from dataclasses import replace

import polars as pl

from mlflow_bym2.rating.table import indicated_table
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.verdict import GateResult

MAD_TO_SD = 1.4826
NOTHING_LIVE = GateResult(status="not_applicable", message="No table is live.")


class MissingEvidenceError(Exception):
    """Its text names what a gate needs and did not find."""


def need[T](value: T | None, what: str) -> T:
    """`value`, unless it is None, not finite or empty."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        raise MissingEvidenceError(what)
    if isinstance(value, Sized) and len(value) == 0:
        raise MissingEvidenceError(what)
    return value


def holds(condition: pl.Expr, *columns: str) -> pl.Expr:
    """True only where `columns` are finite and `condition` is met. Polars orders NaN above every number."""
    return pl.all_horizontal(condition, *(pl.col(name).is_finite() for name in columns)).fill_null(False)


def checked_inputs(evidence: Evidence) -> pl.DataFrame:
    inputs = need(evidence.inputs, "the aggregated inputs")
    amounts = "claims", "exposure", "expected"
    if not inputs.select(holds(pl.min_horizontal(amounts) >= 0, *amounts).all()).item():
        raise MissingEvidenceError("usable claims, exposure and expected claims in every row of the inputs")
    return inputs


def reweighed(evidence: Evidence) -> Evidence:
    """The evidence with its table's exposure and weights worked out again from the inputs."""
    if not evidence.table.select(holds(pl.lit(True), "relativity", "indicated").all()).item():
        raise MissingEvidenceError("a finite factor for every area")
    afresh = indicated_table(evidence.table, checked_inputs(evidence)).select("area", "exposure", "weight")
    return replace(evidence, table=evidence.table.update(afresh, on="area"))


def regions(evidence: Evidence) -> pl.DataFrame:
    areas = need(evidence.areas, "the areas of the map")
    if "region" not in areas.columns or areas["region"].has_nulls():
        raise MissingEvidenceError("the region of each area")
    return areas.select("area", "region")


def robust_z(values: pl.Expr) -> pl.Expr:
    """Distance from the median, in standard deviations as the median absolute deviation estimates them."""
    distance = (values - values.median()).abs()
    return distance / (MAD_TO_SD * distance.median() + 1e-9)


def judge(
    found: str,
    *,
    value: float | None = None,
    threshold: float | None = None,
    failures: Iterable[str] = (),
    warnings: Iterable[str] = (),
) -> GateResult:
    """Fail on any failure, else warn on any warning, else pass. `found` opens the message."""
    failed, warned = list(failures), list(warnings)
    return GateResult(
        status="fail" if failed else "warn" if warned else "pass",
        value=None if value is None else need(float(value), "a finite value for this gate"),
        threshold=threshold,
        message=" ".join(filter(None, [found, *failed, *warned])),
    )


def when(condition: bool, message: str) -> list[str]:
    return [message] if condition else []
