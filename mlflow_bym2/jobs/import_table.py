"""Day one: register the table that is charged today, so that the first refresh is compared with reality."""

from pathlib import Path
from typing import Any

from mlflow_bym2.errors import RefusedError
from mlflow_bym2.rating.incumbent import read_incumbent
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.selection import ImportSettings, SelectionSummary
from mlflow_bym2.schema.status import VersionStatus


def import_table(table: Source = None, *, config: str | Path | None = None, **options: Any) -> VersionStatus:
    """The version has no model evidence, and goes live through the same approval as any other."""
    settings = ImportSettings.gather(config, table=table, **options)
    factors, notes = read_incumbent(settings)
    registry = connect()
    registry.check_name(settings.name)
    if live := registry.baselines(settings.name).live:
        raise RefusedError(
            f"{settings.name} version {live.version} is live. A table without model evidence is taken only before any "
            "has been live: refresh from claims instead."
        )
    from mlflow_bym2.jobs.publish import new_record, publish
    from mlflow_bym2.jobs.runs import tracked_run

    record = new_record("imported", method="imported", selection=SelectionSummary(notes=notes) if notes else None)
    with tracked_run(settings.name):
        status = publish(Evidence(record, factors), settings.name)
    return status.model_copy(update={"notices": (*notes, *status.notices)})
