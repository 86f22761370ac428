"""What the gates share: demanding evidence, and turning findings into one result."""

import math
from collections.abc import Iterable, Sized

import polars as pl

from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.verdict import GateResult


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


def fitted_kind(evidence: Evidence) -> str:
    """The kind of the version that made the indicated table."""
    record = evidence.record
    return record.parent.kind if record.kind == "selection" and record.parent else record.kind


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
