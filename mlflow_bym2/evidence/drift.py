"""Evidently's report on a refresh: the paired drift of the factors, beside its own tests of the inputs.

Evidently's tests compare distributions, so a table with its factors shuffled would score zero on them. The factors
therefore have a metric of their own, which pairs areas by key.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from evidently import DataDefinition, Dataset, Report
from evidently.core.metric_types import SingleValueCalculation, SingleValueMetric
from evidently.metrics import ValueDrift

from mlflow_bym2.rating.drift import paired
from mlflow_bym2.rating.table import usable
from mlflow_bym2.schema.drift import InputDrift
from mlflow_bym2.schema.evidence import Evidence

_METHOD, _THRESHOLD = "wasserstein", 0.1


class PairedDrift(SingleValueMetric):
    """The exposure-weighted mean absolute change in log factor."""


class PairedDriftCalculation(SingleValueCalculation[PairedDrift]):
    def calculate(self, context: Any, current_data: Dataset, reference_data: Dataset) -> Any:
        now, before = (data.as_dataframe().dropna(subset="factor") for data in (current_data, reference_data))
        pairs = now.merge(before, on="area", suffixes=("", "_before"))
        change = np.abs(np.log(pairs["factor"] / pairs["factor_before"]))
        return self.result(float(np.average(change, weights=usable(pl.Series(pairs["exposure_weight"])))))

    def display_name(self) -> str:
        return "Mean absolute change in log factor, paired by area and weighted by exposure"


def drift_report(evidence: Evidence, other: Evidence) -> tuple[tuple[InputDrift, ...], str]:
    """The drift of each input that both versions have, and the report as an offline page."""
    pairs = paired(evidence, other)
    now = pairs.select("area", factor="indicated", exposure_weight="exposure")
    before = pairs.select("area", factor="indicated_before")
    current, reference = [
        table.join(_inputs(e), on="area", how="full", coalesce=True) for table, e in ((now, evidence), (before, other))
    ]
    return input_drift(current, reference, leave_out=["factor"], extra=[PairedDrift()] if len(pairs) else [])


def input_drift(
    current: pl.DataFrame, reference: pl.DataFrame, leave_out: Sequence[str] = (), extra: Sequence[Any] = ()
) -> tuple[tuple[InputDrift, ...], str]:
    """Compare each numeric column that varies in both frames, which have a row for each area."""

    def varies(column: pl.Series) -> bool:
        # Evidently cannot draw a column that is constant but for rounding error.
        values = column.drop_nulls().to_numpy()
        return bool(len(values) and np.ptp(values) > 1e-9 * np.abs(values).max())

    numeric = [c for c in current.select(pl.selectors.numeric()).columns if c in reference and c not in leave_out]
    shared = [c for c in numeric if varies(current[c]) and varies(reference[c])]
    definition = DataDefinition(numerical_columns=shared)
    datasets = [Dataset.from_pandas(frame.to_pandas(), definition) for frame in (current, reference)]
    metrics = [ValueDrift(column=column, method=_METHOD, threshold=_THRESHOLD) for column in shared]
    with np.errstate(all="ignore"):
        snapshot = Report([*extra, *metrics]).run(*datasets)
    scores = [metric["value"] for metric in snapshot.dict()["metrics"][len(extra) :]]
    drifts = tuple(
        InputDrift(column=column, method=_METHOD, score=score, threshold=_THRESHOLD, drifted=score >= _THRESHOLD)
        for column, score in zip(shared, scores, strict=True)
    )
    return drifts, snapshot.get_html_str(as_iframe=False)


def _inputs(evidence: Evidence) -> pl.DataFrame:
    """Exposure is relative to the mean area's, so that a longer window is no drift."""
    exposure = pl.col("exposure")
    inputs = evidence.table.filter(exposure > 0).select(
        "area",
        (exposure / exposure.mean()).alias("relative exposure"),
        (pl.col("expected") / exposure).alias("expected frequency"),
        pl.col("raw_oe").alias("claims over expected"),
    )
    if evidence.covariates is None:
        return inputs
    named = evidence.covariates.select("area", pl.exclude("area").name.prefix("covariate "))
    return inputs.join(named, on="area", how="left")
