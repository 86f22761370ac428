"""`refresh`, `resume` and `reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlflow_bym2.cli.checking import Book
from mlflow_bym2.cli.command import command
from mlflow_bym2.cli.status import render_status
from mlflow_bym2.schema.record import RefreshSettings
from mlflow_bym2.schema.status import VersionStatus

if TYPE_CHECKING:
    pass

app = typer.Typer()


@command(app, render_status, settings=RefreshSettings)
def refresh(book: Book = None, **options: Any) -> VersionStatus:
    """Fit BYM2 to a book, and register the table with its evidence and gate results."""
    from mlflow_bym2.jobs.refresh import refresh

    return refresh(book, **options)


@command(app, render_status)
def resume(folder: Annotated[Path, typer.Argument(help="The folder that the failed refresh named.")]) -> VersionStatus:
    """Register a finished fit whose upload failed, without sampling again."""
    from mlflow_bym2.jobs.publish import resume

    return resume(folder)
