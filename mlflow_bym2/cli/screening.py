"""`screen`."""

import shlex
from typing import TYPE_CHECKING, Any

import typer

from mlflow_bym2.cli.checking import Book
from mlflow_bym2.cli.command import command
from mlflow_bym2.cli.status import plain_table
from mlflow_bym2.schema.screening import MOST_STEPS, Screen, Screening, ScreenSettings

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

app = typer.Typer()


def render_screening(screening: Screening, console: "Console") -> None:
    for each in screening.screens:
        errors = ", ".join(f"{name} {value:.4f}" for name, value in each.errors if value is not None)
        steps = f"{each.steps} steps" + " (the most that are tried)" * (each.steps == MOST_STEPS)
        periods = f"{each.periods} period{'s' * (each.periods > 1)}"
        console.print(f"{each.response}: {each.areas:,} areas, {periods}, {steps}; {errors}", style="bold")
        console.print(_candidates(each), "")
    for note in screening.notes:
        console.print(f"Note: {note}")
    options = " ".join(f"--covariate {shlex.quote(name)}" for name in screening.covariates)
    advice = f"Give to refresh: {options}" if options else "No candidate helps on held-out areas. Refresh without them."
    console.print(advice, soft_wrap=True)
    console.print(f"Logged as run {screening.run_id}.")


def _candidates(screen: Screen) -> "Table":
    table = plain_table("Covariate", ">Coefficient", ">Of neighbours", ">Share", ">Held-out gain", "Verdict")
    for each in screen.candidates:
        table.add_row(
            each.name,
            *(f"{value:.3f}" if value else "-" for value in (each.coefficient, each.lag_coefficient)),
            f"{each.share:.1%}",
            "" if each.gain is None else f"{each.gain:.3%} (se {each.gain_se:.3%})",
            each.verdict,
            style="green" if each.verdict == "use" else None,
        )
    return table


@command(app, render_screening, settings=ScreenSettings)
def screen(book: Book = None, **options: Any) -> Screening:
    """Choose, by spatial panel boosting, which of the candidates named by --covariate are worth giving to refresh."""
    from mlflow_bym2.jobs.screen import screen

    return screen(book, **options)
