"""What a run shows in MLflow's UI, so that refreshes compare well there. The registry trusts none of it."""

import math
import re
from collections.abc import Iterator

import mlflow

from mlflow_bym2.schema.base import Settings
from mlflow_bym2.schema.evidence import Evidence, sha256
from mlflow_bym2.schema.fit import Part
from mlflow_bym2.schema.status import VersionStatus

Metrics = Iterator[tuple[str, float | None]]


def parameters_of(settings: Settings) -> dict[str, str]:
    given = {key: value for key, value in settings.model_dump().items() if value not in (None, ())}
    shown = {
        key: ", ".join(map(str, value)) if isinstance(value, tuple) else str(value) for key, value in given.items()
    }
    return {key: text[:500] for key, text in shown.items()}


def log_evidence(evidence: Evidence) -> None:
    record = evidence.record
    logged = mlflow.get_run(mlflow.active_run().info.run_id).data.params
    parameters = {"kind": record.kind, "method": record.method} | (
        parameters_of(record.settings) if record.settings else {}
    )
    mlflow.log_params({key: value for key, value in parameters.items() if key not in logged})
    _log_metrics(_metrics(evidence))
    if evidence.inputs is not None:
        # MLflow's own digest reads only the first 10,000 rows.
        digest = sha256(evidence.inputs.write_csv().encode())[:32]
        mlflow.log_input(mlflow.data.from_polars(evidence.inputs, name="book by area", digest=digest), "training")
    mlflow.log_table(evidence.table.to_pandas(), "tables/intervals.json")
    if evidence.effects is not None:
        mlflow.log_table(evidence.effects.to_pandas(), "tables/diagnostics.json")
    if record.validation:
        mlflow.log_dict(record.model_dump(mode="json", include={"validation"}), "validation.json")


def log_verdict(status: VersionStatus) -> None:
    gates = {f"bym2.gate.{gate}": result.status for gate, result in status.gates.items()}
    mlflow.set_tags({"mlflow.runName": f"{status.name} v{status.version}", "bym2.version": status.version} | gates)
    _log_metrics((f"gate/{gate}", result.value) for gate, result in status.gates.items())


def _log_metrics(metrics: Metrics) -> None:
    mlflow.log_metrics({name: value for name, value in metrics if value is not None and math.isfinite(value)})


def _metrics(evidence: Evidence) -> Metrics:
    record, table = evidence.record, evidence.table
    yield "areas", table.height
    yield from (
        ("lowest_factor", table["relativity"].to_numpy().min()),
        ("highest_factor", table["relativity"].to_numpy().max()),
    )
    yield "share_holding_one", table.select(table["holds_one"].cast(float)).mean().item()
    if book := record.book:
        yield from (("claims", book.claims), ("exposure", book.exposure), ("unmapped_exposure", book.unmapped_exposure))
    if drift := record.drift:
        yield from (("drift", drift.indicated.weighted), ("drift_deployed", drift.deployed.weighted))
    for part in record.parts:
        prefix = f"{metric_word(part.name)}/" if len(record.parts) > 1 else ""
        yield from ((prefix + name, value) for name, value in _of_part(part, evidence))
    yield from ((f"seconds/{stage}", seconds) for stage, seconds in record.seconds.items())


def _of_part(part: Part, evidence: Evidence) -> Metrics:
    for name, parameter in part.parameters.items():
        yield metric_word(name), parameter.mean
        yield from (
            (f"{metric_word(name)}_{key}", getattr(parameter, key)) for key in ("sd", "r_hat", "ess_bulk", "ess_tail")
        )
    if part.rungs and evidence.effects is not None:
        own = evidence.effects.filter(part=part.name)
        yield from (("divergences", part.rungs[-1].divergences), ("bfmi", part.rungs[-1].bfmi))
        yield from (("worst_area_r_hat", own.max()["r_hat"][0]), ("worst_area_ess_bulk", own.min()["ess_bulk"][0]))
    yield from (("moran_i", part.moran.i if part.moran else None), ("decay", part.decay))
    yield "residual_moran_i", part.residual_moran.i if part.residual_moran else None


def metric_word(name: str) -> str:
    """A user's name for a column, in the characters that MLflow allows in a metric's."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:80] or "part"
