"""`serve` and `doctor`."""

from typing import TYPE_CHECKING, Any

import typer

import mlflow_bym2 as jobs
from mlflow_bym2.cli.command import command
from mlflow_bym2.cli.status import TONES, plain_table
from mlflow_bym2.schema.health import Health
from mlflow_bym2.schema.serving import ServeSettings, Stopped

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer()


def _render_health(health: Health, console: "Console") -> None:
    from rich.text import Text

    table = plain_table("Check", "Status", "Finding", wrap_last=True)
    for found in health.checks:
        table.add_row(found.check, Text(found.status, style=TONES[found.status]), found.message)
    console.print(table)


@command(app, lambda stopped, console: console.print(f"Stopped serving {stopped.url}."), settings=ServeSettings)
def serve(**options: Any) -> Stopped:
    """Serve MLflow, the guard and the review console, behind a login.

    The first start needs MLFLOW_AUTH_ADMIN_PASSWORD. From then on the registry takes changes only through its server.
    """
    return jobs.serve(**options)


@command(app, _render_health)
def doctor() -> Health:
    """Check the guard, the database's triggers and the installed versions."""
    return jobs.doctor()
