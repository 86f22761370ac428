"""The gate that cannot be waived. `Evidence.from_files` has already checked the hashes."""

from collections.abc import Iterator

import polars as pl

from mlflow_bym2.errors import examples
from mlflow_bym2.governance.gates.finding import holds, judge, need
from mlflow_bym2.schema.columns import PUBLIC
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.verdict import GateResult


def integrity(evidence: Evidence, _policy: GatePolicy, baselines: Baselines) -> GateResult:
    faults = [*_kind_faults(evidence, baselines), *_table_faults(need(evidence.table, "a table"))]
    found = "" if faults else "Hashes match, keys are unique, and every factor is finite and positive."
    return judge(found, value=len(faults), threshold=0, failures=faults)


def _kind_faults(evidence: Evidence, baselines: Baselines) -> Iterator[str]:
    record, kind = evidence.record, evidence.record.fitted_kind
    if kind == "preview" or (record.settings is not None and record.settings.preview):
        yield "A preview is approximate and can never go live. Refresh without --preview."
    elif kind == "selection":
        yield "This selection does not name the version whose fit it inherits. Make it with `select`."
    elif kind == "challenger" and record.method in ("bym2", "imported"):
        yield f"A table made by {record.method!r} is not a challenger, and must face the gates of its own kind."
    elif kind == "imported":
        was_live = [earlier for earlier in (baselines.live, baselines.year_ago) if earlier is not None]
        if others := [earlier.version for earlier in was_live if earlier.evidence.record != record]:
            yield (
                f"An imported table has no model evidence, so it is allowed only before any table has been live, and "
                f"version {others[0]} has been. Refresh from claims, or roll back."
            )


def _table_faults(table: pl.DataFrame) -> Iterator[str]:
    if absent := [name for name in (*PUBLIC, "indicated") if name not in table.columns]:
        yield f"The table lacks the columns {examples(absent)}. Make the version again."
        return
    area, relativity, lower, upper = (pl.col(name) for name in PUBLIC[:4])
    no_interval = lower.is_null() & upper.is_null()
    rules = {
        "The key is blank or repeated": holds(area.is_unique() & (area.str.strip_chars() != "")),
        "The factor is not finite and positive": holds(
            (relativity > 0) & (pl.col("indicated") > 0), "relativity", "indicated"
        ),
        "ln_offset is not log(relativity)": holds((pl.col("ln_offset") - relativity.log()).abs() < 1e-9, "ln_offset"),
        "The interval is not finite, positive and in order": no_interval
        | holds((lower > 0) & (lower <= upper), "lower", "upper"),
    }
    for fault, sound in rules.items():
        if len(offending := table.filter(~sound)["area"]):
            yield f"{fault} for {examples(offending)}. Make the version again."
