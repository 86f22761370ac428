"""`demo`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlflow_bym2.cli.command import command
from mlflow_bym2.cli.status import render_status
from mlflow_bym2.schema.demo import Demo

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer()


def render_demo(result: Demo, console: "Console") -> None:
    name, live, rejected = result.name, result.live.version, result.rejected.version
    render_status(result.rejected, console)
    console.print("\nWhat happened, on a simulated book", style="bold")
    console.print(
        f"  Version {live} was submitted by actuary, approved by validator and promoted by owner. It is live."
    )
    console.print(f"  MLflow's own client tried to put version {rejected} live without approval, and was refused:")
    console.print(f"    {result.refusal}", style="yellow")
    console.print(f"  Version {rejected} was then rejected by validator.")
    console.print(f"  The book, the map and the exported table are in {result.folder}.")
    console.print("\nNext", style="bold")
    if os.environ.get("MLFLOW_TRACKING_URI", result.tracking_uri) != result.tracking_uri:
        console.print(f"  export MLFLOW_TRACKING_URI={shlex.quote(result.tracking_uri)}", soft_wrap=True)
    console.print(f"  mlflow-bym2 show {name} {live}")
    console.print(f"  mlflow-bym2 audit log {name}")
    console.print("  MLFLOW_AUTH_ADMIN_PASSWORD='12 or more characters of your own' mlflow-bym2 serve", soft_wrap=True)
    console.print("Then open the console at http://127.0.0.1:5000/bym2/ and sign in as admin.")


@command(app, render_demo)
def demo(folder: Annotated[Path, typer.Option(help="Where the book and its map go.")] = Path("bym2-demo")) -> Demo:
    """Take a simulated book through two refreshes and their review, on SQLite."""
    from mlflow_bym2.jobs.demo import demo

    return demo(folder)
