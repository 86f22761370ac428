"""Log a table with its evidence to the active run, and register it."""

import shutil
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow

from mlflow_bym2 import __version__, flavor
from mlflow_bym2.errors import Bym2Error, InputError, IntegrityError, UnavailableError, examples
from mlflow_bym2.files import sha256_of
from mlflow_bym2.jobs.run_contents import log_evidence, log_verdict, parameters_of
from mlflow_bym2.jobs.runs import UNSENT, tracked_run, workspace
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.registry.client import actor, connect
from mlflow_bym2.registry.interface import mlflow_errors
from mlflow_bym2.report.html import render_report
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from mlflow_bym2.schema.record import Kind, Record
from mlflow_bym2.schema.status import VersionStatus

ARTIFACTS = "artifacts"
"""The subfolder of a run's workspace whose files `publish` logs with the run."""

_LIBRARIES = (
    *("mlflow", "pymc", "pytensor", "nutpie", "numba", "numpy", "scipy", "qdldl", "arviz", "polars"),
    *("libpysal", "esda", "glum", "great-expectations", "evidently"),
)


def new_record(kind: Kind, **fields: Any) -> Record:
    libraries = {"mlflow-bym2": __version__} | {name: version(name) for name in _LIBRARIES}
    return Record(kind=kind, created_at=datetime.now(UTC), author=actor().name, libraries=libraries, **fields)


def with_drift(evidence: Evidence, baselines: Baselines) -> Evidence:
    """Against the live version or, with none, the one before. Evidently's page goes with the run."""
    if (baseline := baselines.live or baselines.previous) is None:
        return evidence
    with stage("drift", f"Comparing with version {baseline.version}"):
        from mlflow_bym2.evidence.drift import drift_report

        inputs, page = drift_report(evidence, baseline.evidence)
        (workspace() / ARTIFACTS).mkdir(exist_ok=True)
        (workspace() / ARTIFACTS / "drift.html").write_text(page, encoding="utf-8")
        drift = measure_drift(evidence, baseline, "live" if baselines.live else "previous")
    return evidence.noting(drift=drift.model_copy(update={"inputs": inputs}))


def publish(evidence: Evidence, name: str, folder: Path | None = None) -> VersionStatus:
    """Registration is one transaction, and comes after the model is whole, so no version is ever half made."""
    folder, registry = folder or workspace(), connect()
    with stage("log", "Logging to MLflow"):
        if evidence.record.posteriors and not (folder / UNSENT).exists():
            evidence.write(scratch := folder / f"{UNSENT}.part")
            scratch.rename(folder / UNSENT)
        log_evidence(evidence)
        if (folder / ARTIFACTS).exists():
            mlflow.log_artifacts(folder / ARTIFACTS)
        model = flavor.log_model(evidence)
    with stage("register", "Registering"):
        status = registry.register(model.model_uri, name)
        shutil.rmtree(folder / UNSENT, ignore_errors=True)
    try:
        with stage("report", "Writing the report"), mlflow_errors():
            against = status.compared_with
            live = Baseline(against, registry.evidence(name, against)) if against else None
            mlflow.log_text(render_report(evidence, status, live), "report.html")
            log_verdict(status)
    except (Bym2Error, OSError) as error:
        raise UnavailableError(f"Version {status.version} is registered, but its run has no report: {error}") from error
    return status


def resume(folder: str | Path) -> VersionStatus:
    """Register a finished fit whose upload failed. The error of that refresh names the folder."""
    folder = Path(folder)
    if not (folder / UNSENT).is_dir():
        raise InputError(f"{folder} holds no fit that waits to be registered.")
    evidence = Evidence.read(folder / UNSENT)
    record, kept = evidence.record, folder / ARTIFACTS
    if damaged := [file for file, digest in record.posteriors.items() if sha256_of(kept / file) != digest]:
        raise IntegrityError(f"These files have changed since the fit: {examples(damaged)}. Refresh again.")
    assert record.settings is not None
    with tracked_run(record.settings.name, parameters=parameters_of(record.settings)):
        status = publish(evidence, record.settings.name, folder)
    shutil.rmtree(kept, ignore_errors=True)
    return status
