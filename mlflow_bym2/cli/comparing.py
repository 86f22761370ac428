"""`compare`."""

from typing import TYPE_CHECKING, Any

import typer

from mlflow_bym2.cli.checking import Book
from mlflow_bym2.cli.command import command
from mlflow_bym2.cli.status import plain_table, render_status
from mlflow_bym2.schema.assessment import SPLITS
from mlflow_bym2.schema.comparison import CompareSettings, Comparison
from mlflow_bym2.schema.league import METHODS

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer()


def render_comparison(comparison: Comparison, console: "Console") -> None:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    for ranking in comparison.rankings:
        console.print(f"{ranking.peril}: {SPLITS[ranking.split].lower()} ({ranking.claims:,.0f} claims)", style="bold")
        figures = ["Deviance", "Less BYM2's", "Std error", "Gini", "Lift", *["Drift"] * bool(ranking.windows), "CPU s"]
        table = plain_table("Method", *(f">{name}" for name in figures))
        for e in ranking.entries:
            paired = ["", ""] if e.method == "bym2" else [f"{e.excess:+.4f}", shown(e.excess_se, ".4f")]
            rest = [f"{e.gini:z.3f}", shown(e.lift, ".2f"), *[shown(e.drift, ".3f")] * bool(ranking.windows)]
            table.add_row(METHODS[e.method], f"{e.deviance:.4f}", *paired, *rest, f"{e.seconds:.1f}")
        console.print(table)
        if ranking.windows:
            earlier, later = (":".join(dict.fromkeys([window[0], window[-1]])) for window in ranking.windows)
            console.print(f"Drift is from the window {earlier} to {later}.", style="dim")
        console.print(f"\n{ranking.advice}\n", style="green" if ranking.justified else "yellow")
    for note in comparison.notes:
        console.print(f"Note: {note}")
    console.print(f"Logged as the MLflow run {comparison.run_id}.")
    if comparison.adopted:
        console.print()
        render_status(comparison.adopted, console)


@command(app, render_comparison, settings=CompareSettings)
def compare(book: Book = None, **options: Any) -> Comparison:
    """Rank BYM2 and its challengers on held-out claims and on drift, and say whether BYM2 is justified."""
    from mlflow_bym2.jobs.compare import compare

    return compare(book, **options)
