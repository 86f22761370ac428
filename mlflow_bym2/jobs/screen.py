"""Choose the area covariates that are worth giving to a refresh."""

import time
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Metric

from mlflow_bym2.inputs.panel import read_panels
from mlflow_bym2.jobs.run_contents import metric_word, parameters_of
from mlflow_bym2.jobs.runs import tracked_run
from mlflow_bym2.models.boosting_panel import screen_panel
from mlflow_bym2.progress import stage
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.record import RefreshSettings
from mlflow_bym2.schema.screening import Screen, Screening, ScreenSettings


class _Settings(ScreenSettings, RefreshSettings):
    """The config file of a refresh serves here too."""


def screen(book: Source = None, *, config: str | Path | None = None, **options: Any) -> Screening:
    """Boost each peril's claims, or `response`, on the candidates named by `covariate`, and log the result."""
    settings = _Settings.gather(config, book=book, **options)
    panels, notes = read_panels(settings)
    with stage("screen", "Screening the covariates"):
        screens = tuple(screen_panel(panel, settings) for panel in panels)
    used = {candidate.name for each in screens for candidate in each.candidates if candidate.verdict == "use"}
    covariates = tuple(name for name in settings.covariate if name in used)
    parameters = parameters_of(settings)
    own = {key: parameters[key] for key in ScreenSettings.model_fields if key in parameters}
    with tracked_run(settings.name, parameters=own | {"kind": "screen"}) as run_id:
        result = Screening(covariates=covariates, screens=screens, notes=notes, run_id=run_id)
        mlflow.set_tags({"mlflow.runName": "screen", "bym2.covariates": ", ".join(covariates)})
        mlflow.log_dict(result.model_dump(mode="json"), "screening.json")
        rows = [{"response": each.response} | c.model_dump() for each in screens for c in each.candidates]
        mlflow.log_table({key: [row[key] for row in rows] for key in rows[0]}, "tables/candidates.json")
        metrics = [metric for each in screens for metric in _metrics(each, several=len(screens) > 1)]
        mlflow.MlflowClient().log_batch(run_id, metrics=metrics)
    return result


def _metrics(each: Screen, *, several: bool) -> list[Metric]:
    prefix, now = f"{metric_word(each.response)}/" if several else "", round(1000 * time.time())
    figures = each.errors.model_dump(exclude_none=True) | {"steps": each.steps}
    curve = list(enumerate(each.held_out_error))
    return [
        *(Metric(prefix + name, value, now, 0) for name, value in figures.items()),
        *(Metric(prefix + "held_out_error", value, now, step) for step, value in curve[:: len(curve) // 100 or 1]),
    ]
