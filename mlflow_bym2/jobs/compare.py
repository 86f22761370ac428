"""Rank BYM2 against its challengers, and perhaps register one of them in its place."""

from pathlib import Path
from typing import Any

import mlflow
import polars as pl
from polars.testing import assert_frame_equal

from mlflow_bym2.errors import InputError
from mlflow_bym2.evidence.assess import assess
from mlflow_bym2.evidence.league import challenger_table, league_of
from mlflow_bym2.inputs.book import Book, read_book
from mlflow_bym2.inputs.validation import table_suites
from mlflow_bym2.jobs.publish import new_record, publish, with_drift
from mlflow_bym2.jobs.run_contents import parameters_of
from mlflow_bym2.jobs.runs import tracked_run
from mlflow_bym2.models.challengers import challenger
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.comparison import CompareSettings, Comparison
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.fit import Priors
from mlflow_bym2.schema.league import League
from mlflow_bym2.schema.record import RefreshSettings
from mlflow_bym2.schema.status import VersionStatus

_METRICS = {"deviance", "excess", "excess_se", "gini", "lift", "drift", "seconds"}


class _Settings(CompareSettings, RefreshSettings):  # type: ignore[misc]
    """The config file of a refresh serves here too."""


def compare(book: Source = None, *, config: str | Path | None = None, **options: Any) -> Comparison:
    """A league table for each peril, logged as one run with a child run for each method."""
    settings = _Settings.gather(config, book=book, **options)
    registry, experiment = connect(), settings.name or "compare"
    if settings.adopt:
        registry.check_name(settings.name)
    parameters = {key: value for key, value in parameters_of(settings).items() if key in CompareSettings.model_fields}
    with tracked_run(experiment, parameters=parameters) as run_id:
        read = read_book(settings)
        if settings.attach:
            _refuse_other_inputs(registry.evidence(settings.name, settings.attach), read, settings)
        league = league_of(read, settings)
        with stage("log", "Logging to MLflow"):
            _log(league, experiment)
        if settings.attach:
            details = {"league": league.model_dump(mode="json"), "run_id": run_id}
            registry.record(settings.name, settings.attach, "compared", league.rankings[0].advice, details)
        adopted = _adopt(settings.adopt, read, league, settings) if settings.adopt else None
    return Comparison(rankings=league.rankings, notes=league.notes, run_id=run_id, adopted=adopted)


def _refuse_other_inputs(version: Evidence, book: Book, settings: CompareSettings) -> None:
    """A league table is evidence about a version only if it ranks that version's model on that version's data."""
    made_with, options = version.record.settings, (*Priors.model_fields, "decay")
    same = {
        # The league table is of frequency, so it does not depend on the severity.
        "book": version.inputs is not None and _alike(version.inputs.drop("severity"), book.inputs.drop("severity")),
        "map": version.record.map and version.record.map.digest == book.graph.summary.digest,
        "covariates": _alike(version.covariates, book.covariates),
        "priors or decay": all(getattr(made_with, key, None) == getattr(settings, key) for key in options),
    }
    if differing := [what for what, alike in same.items() if not alike]:
        raise InputError(
            f"Version {settings.attach} of {settings.name!r} differs in its {' and its '.join(differing)}. Give "
            "`compare` the files and options that the version was made with."
        )


def _alike(stored: pl.DataFrame | None, read: pl.DataFrame | None) -> bool:
    if stored is None or read is None:
        return stored is read
    try:
        assert_frame_equal(stored, read)
    except AssertionError:
        return False
    return True


def _log(league: League, experiment: str) -> None:
    mlflow.log_dict(league.model_dump(mode="json"), "league.json")
    advice = "\n\n".join(ranking.advice for ranking in league.rankings)
    mlflow.set_tags({"mlflow.runName": "compare", "mlflow.note.content": advice})
    for ranking in league.rankings:
        for place, entry in enumerate(ranking.entries, 1):
            parameters = {"method": entry.method, "peril": ranking.peril, "split": ranking.split}
            with tracked_run(experiment, nested=True, parameters=parameters):
                name = entry.method + f" ({ranking.peril})" * (len(league.rankings) > 1)
                mlflow.set_tag("mlflow.runName", name)
                mlflow.log_metrics({"rank": place} | entry.model_dump(include=_METRICS, exclude_none=True))


def _adopt(method: str, book: Book, league: League, given: CompareSettings) -> VersionStatus:
    """The challenger, refitted to every period, takes the same road as a refresh from its indicated table on."""
    decay = league.rankings[0].decay
    found = {"decay": decay, "exposure": book.exposure}
    settings = RefreshSettings(**{key: getattr(given, key) for key in RefreshSettings.model_fields} | found)
    smoother, baselines = challenger(method, decay=decay, seed=settings.seed), connect().baselines(settings.name)
    with tracked_run(settings.name, nested=True):
        with stage("fit", "Fitting the challenger to every period"):
            table = challenger_table(smoother, book.graph, book.inputs, book.covariates, book.summary)
        record = new_record(
            "challenger", method=method, settings=settings, book=book.summary, map=book.graph.summary, league=league
        )
        with stage("assess", "Back-testing"):
            evidence = deploy(Evidence(record, table, **book.frames()), settings, baselines.live, settings)
            evidence = evidence.noting(validation=(*book.validation, *table_suites(evidence.table, settings)))
            evidence = assess(evidence, book.graph, baselines, smoother=smoother)
        return publish(with_drift(evidence, baselines), settings.name)
