"""The main job: from a book and a map to a registered version with its evidence."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow_bym2.evidence.assess import assess
from mlflow_bym2.evidence.fairness import read_profile
from mlflow_bym2.files import sha256_of
from mlflow_bym2.inputs.book import Book, read_book
from mlflow_bym2.inputs.validation import table_suites
from mlflow_bym2.jobs.estimate import Estimated, Estimator
from mlflow_bym2.jobs.publish import ARTIFACTS, new_record, publish, with_drift
from mlflow_bym2.jobs.run_contents import parameters_of
from mlflow_bym2.jobs.runs import tracked_run, workspace
from mlflow_bym2.progress import stage, stopwatch
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.record import Kind, RefreshSettings
from mlflow_bym2.schema.selection import SelectionRules
from mlflow_bym2.schema.status import VersionStatus

if TYPE_CHECKING:
    from mlflow_bym2.models.sampler import Fit


def refresh(book: Source = None, *, config: str | Path | None = None, **options: Any) -> VersionStatus:
    """Fit the book and register the table as a draft. A version that fails a gate is registered too, as blocked."""
    settings = RefreshSettings.gather(config, book=book, **options)
    registry = connect()
    registry.check_name(settings.name)
    with stopwatch() as seconds, tracked_run(settings.name, parameters=parameters_of(settings)):
        evidence = _evidence(settings, registry.baselines(settings.name))
        status = publish(evidence.noting(seconds=dict(seconds)), settings.name)
    notices = *(evidence.record.selection.notes if evidence.record.selection else ()), *status.notices
    # A preview is always blocked, and that is what was asked for.
    made = {"seconds": {"sample": 0.0} | seconds, "notices": notices, "just_made": not settings.preview}
    return status.model_copy(update=made)


def _evidence(settings: RefreshSettings, baselines: Baselines) -> Evidence:
    book = read_book(settings)
    settings = settings.model_copy(update={"exposure": book.exposure})
    profile = read_profile(settings, book.graph)
    if not settings.preview and settings.model_fields_set & set(SelectionRules.model_fields):
        # Rules that no table can meet should be refused in seconds, and not after the sampling.
        _selected(book, settings.model_copy(update={"preview": True, "decay": 1.0}), baselines)
    evidence, estimated = _selected(book, settings, baselines)
    with stage("validate", "Validating the table"):
        evidence = evidence.noting(validation=(*book.validation, *table_suites(evidence.table, settings)))
    if settings.preview:
        return evidence
    with stage("assess", "Back-testing"):
        evidence = replace(evidence, profile=profile)
        evidence = assess(evidence, book.graph, baselines, fits=estimated.fits, draws=estimated.draws)
    return _with_posteriors(with_drift(evidence, baselines), estimated.fits)


def _selected(book: Book, settings: RefreshSettings, baselines: Baselines) -> tuple[Evidence, Estimated]:
    estimated = Estimator(book.graph, book.inputs, book.covariates, book.summary, settings).estimate()
    kind: Kind = "preview" if settings.preview else "bym2"
    record = new_record(kind, settings=settings, book=book.summary, map=book.graph.summary, parts=estimated.parts)
    evidence = Evidence(record, estimated.table, effects=estimated.effects, traces=estimated.traces, **book.frames())
    return deploy(evidence, settings, baselines.live, settings), estimated


def _with_posteriors(evidence: Evidence, fits: "Mapping[str, Fit]") -> Evidence:
    with stage("log", "Writing the posterior"):
        from mlflow_bym2.evidence.posterior import write_posterior

        hashes = {}
        for number, part in enumerate(evidence.record.parts, 1):
            file = f"posterior/{number}-{part.measure}.nc"
            write_posterior(fits[part.name], path := workspace() / ARTIFACTS / file)
            hashes[file] = sha256_of(path)
    return evidence.noting(posteriors=hashes)
