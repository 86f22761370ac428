"""`check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlflow_bym2.cli.command import command
from mlflow_bym2.cli.status import plain_table
from mlflow_bym2.errors import counted
from mlflow_bym2.schema.book import BookSettings, Checked

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer()

Book = Annotated[
    Path | None, typer.Argument(metavar="BOOK", help=BookSettings.model_fields["book"].description, show_default=False)
]


def render_checked(checked: Checked, console: "Console") -> None:
    book, graph = checked.book, checked.map
    console.print(f"Book  {book.rows:,} rows, {checked.claims:,} claims, exposure {checked.exposure:,.1f}")
    console.print(
        f"Map   {graph.areas:,} areas ({book.areas_with_exposure:,} with exposure, {len(graph.lone_areas):,} without "
        f"neighbours), {graph.edges:,} edges, {counted(graph.components, 'component')}"
    )
    if book.unmapped_areas:
        console.print(f"      {book.unmapped_exposure:.2%} of exposure is not on the map", style="yellow")
    figures = ["Exposure", "Claims", "Frequency", *["Cost"] * (checked.totals[0].amount is not None)]
    totals = plain_table("Peril", "Period", *(f">{name}" for name in figures))
    for row in checked.totals:
        cost = [] if row.amount is None else [f"{row.amount:,.0f}"]
        frequency = f"{row.claims / row.exposure:.4g}"
        totals.add_row(row.peril, row.period, f"{row.exposure:,.1f}", f"{row.claims:,.0f}", frequency, *cost)
    console.print("", totals, "")
    for suite in checked.validation:
        unmet = [check for check in suite.checks if not check.success]
        console.print(f"Suite {suite.name}: {len(suite.checks) - len(unmet)} of {len(suite.checks)} checks passed")
        for check in unmet:
            style = "red" if check.severity == "critical" else "yellow"
            console.print(f"  {check.severity}: {check.name}: {check.detail}", style=style)
    for note in (*book.notes, *graph.notes):
        console.print(f"Note: {note}")


@command(app, render_checked, settings=BookSettings)
def check(book: Book = None, **options: Any) -> Checked:
    """Read and validate a book and its map, and print their totals. Nothing is fitted or logged."""
    from mlflow_bym2.jobs.check import check

    return check(book, **options)
