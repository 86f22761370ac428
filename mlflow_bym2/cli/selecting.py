"""`select` and `import`: versions that need no sampling."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mlflow_bym2.cli.command import Model, OptionalVersion, command
from mlflow_bym2.cli.status import render_status
from mlflow_bym2.schema.selection import ImportSettings, SelectSettings
from mlflow_bym2.schema.status import VersionStatus

app = typer.Typer()


@command(app, render_status, settings=SelectSettings)
def select(model: Model, version: OptionalVersion = None, **options: Any) -> VersionStatus:
    """Cap, override, band and round the fit of a version (by default the latest), as a new draft."""
    from mlflow_bym2.jobs.select import select

    return select(model, version, **options)


@command(app, render_status, name="import", settings=ImportSettings)
def import_table(
    table: Annotated[Path | None, typer.Argument(metavar="TABLE", help="CSV, Parquet or XLSX.")] = None, **options: Any
) -> VersionStatus:
    """Register the table that is charged today, as a draft with no model evidence."""
    from mlflow_bym2.jobs.import_table import import_table

    return import_table(table, **options)
