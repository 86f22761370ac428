"""From the indicated table to the deployed one."""

from dataclasses import replace

import polars as pl

from mlflow_bym2.rating.drift import earlier
from mlflow_bym2.rating.table import holds
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.schema.selection import SelectionRules


def deploy(
    evidence: Evidence, rules: SelectionRules, live: Baseline | None, file_format: FileFormat | None = None
) -> Evidence:
    if live is None:
        return evidence
    table = evidence.table.with_columns(live=earlier(evidence, live.evidence)["relativity"])
    return replace(evidence, table=table.with_columns(holds_live=holds(pl.col("live"))))
