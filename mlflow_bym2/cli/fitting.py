"""`refresh`, `resume` and `reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlflow_bym2.cli.checking import Book
from mlflow_bym2.cli.command import Model, Version, command
from mlflow_bym2.cli.status import render_status
from mlflow_bym2.errors import printable
from mlflow_bym2.schema.record import RefreshSettings
from mlflow_bym2.schema.reproduction import Reproduced
from mlflow_bym2.schema.status import VersionStatus

if TYPE_CHECKING:
    from rich.console import Console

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


def render_reproduced(result: Reproduced, console: "Console") -> None:
    verdict = "agrees with" if result.agrees else "does not agree with"
    console.print(
        f"{result.name} version {result.version} {verdict} its refit.", style="green" if result.agrees else "red"
    )
    for line in (*result.differences, f"The largest difference in a log factor is {result.largest_gap:.2g}."):
        console.print(printable(line))


@command(app, render_reproduced)
def reproduce(model: Model, version: Version) -> Reproduced:
    """Refit a version from its own evidence, and record whether its table and diagnostics agree."""
    from mlflow_bym2.jobs.reproduce import reproduce

    return reproduce(model, version)
