"""Make a new version from an existing fit, under other rules and with no sampling."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.assessment import Outcomes
from mlflow_bym2.schema.book import BookSettings, SuiteResult
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.record import Parent
from mlflow_bym2.schema.selection import SelectionRules, SelectSettings
from mlflow_bym2.schema.status import VersionStatus


def select(name: str, version: int | None = None, *, config: str | Path | None = None, **options: Any) -> VersionStatus:
    """Start from the indicated factors of this version, by default the latest. Its own rules are not inherited."""
    settings, registry = SelectSettings.gather(config, **options), connect()
    registry.check_name(name)
    origin, baselines = registry.status(name, version), registry.baselines(name)
    fit = registry.evidence(name, origin.version)
    if fit.record.settings is None:
        raise InputError(f"{name} version {origin.version} was imported, and has no fit to select from. Refresh first.")
    with stage("select", "Selecting and validating the table"):
        evidence = deploy(replace(fit, overrides=None), settings, baselines.live, settings)
        validation = _validation(evidence, settings)
    from mlflow_bym2.jobs.publish import new_record, publish
    from mlflow_bym2.jobs.runs import tracked_run

    made = new_record("selection")
    evidence = _remeasured(evidence, baselines).noting(
        **made.model_dump(include={"kind", "created_at", "author"}),
        parent=Parent(version=origin.version, kind=fit.record.fitted_kind, digest=origin.evidence_digest),
        settings=fit.record.settings.model_copy(update=settings.model_dump(include=set(SelectionRules.model_fields))),
        validation=validation,
        posteriors={},  # They stay with the parent's run.
        seconds={},
    )
    with tracked_run(name):
        status = publish(evidence, name)
    notes = evidence.record.selection.notes if evidence.record.selection else ()
    return status.model_copy(update={"notices": (*notes, *status.notices)})


def _validation(evidence: Evidence, settings: SelectSettings) -> tuple[SuiteResult, ...]:
    """The parent's results stand for the book and the map. Those for its table say nothing of this one."""
    from mlflow_bym2.inputs.validation import table_suites

    fresh, inherited = table_suites(evidence.table, BookSettings(suite=settings.suite)), evidence.record.validation
    names = {suite.name for suite in fresh}
    if unrun := [suite.name for suite in inherited if suite.target == "table" and suite.name not in names]:
        raise InputError(f"The parent's table was checked with the suites {examples(unrun)}. Give them with --suite.")
    return (*(suite for suite in inherited if suite.name not in names), *fresh)


def _remeasured(evidence: Evidence, baselines: Baselines) -> Evidence:
    """With each figure that depends on the deployed factors worked out again."""
    record, drift = evidence.record, None
    if baselines.live:
        drift = measure_drift(evidence, baselines.live, "live")
        if record.drift and record.drift.against == drift.against:
            drift = drift.model_copy(update={"inputs": record.drift.inputs})
    if not record.assessment or evidence.profile is None:
        return evidence.noting(drift=drift)
    outcomes = tuple(_by_group(each, evidence.table, evidence.profile) for each in record.assessment.outcomes)
    return evidence.noting(drift=drift, assessment=record.assessment.model_copy(update={"outcomes": outcomes}))


def _by_group(outcomes: Outcomes, table: pl.DataFrame, profile: pl.DataFrame) -> Outcomes:
    areas = table.join(pl.DataFrame({"area": profile["area"], "value": profile[outcomes.column]}), on="area")
    mean = pl.col("relativity").dot("exposure") / pl.sum("exposure")
    fifths = [(q, areas.filter(pl.col("value").is_between(q.lowest, q.highest))) for q in outcomes.quintiles]
    quintiles = tuple(q.model_copy(update={"deployed": inside.select(mean).item()}) for q, inside in fifths)
    return outcomes.model_copy(update={"quintiles": quintiles})
