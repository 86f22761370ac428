"""`export` and `score`: the table on its way to prices."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlflow_bym2.cli.command import Model, OptionalVersion, command
from mlflow_bym2.cli.status import plain_table
from mlflow_bym2.errors import printable
from mlflow_bym2.schema.delivery import Exported, ExportSettings, Scored, ScoreSettings, Verified

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer()

_SHOWN = 20
_FORMATS = "The .csv, .xlsx, .parquet or .json file to write."


def _render_export(result: Exported | Verified, console: "Console") -> None:
    title = f"{result.name} version {result.version}"
    if isinstance(result, Exported):
        console.print(f"Wrote {result.rows:,} rows of {title} to {result.file}, with {result.sidecar}.", soft_wrap=True)
    elif result.agrees:
        gap = f"The largest gap is {result.largest_gap:.1e}."
        console.print(f"The engine's copy agrees with {title} in all {result.matched:,} areas. {gap}", style="green")
    else:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in result.counts.items())
        console.print(f"The engine's copy does not agree with {title}: {counts}.", style="bold red")
        table = plain_table("Area", "Difference", ">Table", ">Engine")
        for each in result.differences[:_SHOWN]:
            factors = ("" if factor is None else f"{factor:.8g}" for factor in (each.approved, each.engine))
            table.add_row(printable(each.area), each.kind, *factors)
        console.print(table, *["--json lists them all."] * (len(result.differences) > _SHOWN))
    if isinstance(result, Verified):
        console.print(f"Recorded in the ledger as event {result.event}.")
    if not result.live:
        console.print(f"Version {result.version} is {result.state}, not live: do not quote with it.", style="yellow")


@command(app, _render_export, settings=ExportSettings)
def export(
    model: Model,
    version: OptionalVersion = None,
    to: Annotated[Path | None, typer.Option(metavar="FILE", help=_FORMATS)] = None,
    verify: Annotated[Path | None, typer.Option(metavar="FILE", help="The engine's copy, to check and record.")] = None,
    **options: Any,
) -> Exported | Verified:
    """Write a table, by default the live one, for a rating engine; or check what the engine holds."""
    from mlflow_bym2.jobs.export import export

    return export(model, version, to=to, verify=verify, **options)


def _render_score(result: Scored, console: "Console") -> None:
    by = f"{result.model} version {result.version}" if result.version else result.model
    console.print(f"Scored {result.rows:,} rows with {by}, to {result.file}.", *result.notes, sep="\n", soft_wrap=True)
    stand_ins = {"successor": "the factor of their successors", "district": "their district's", "unknown": "no factor"}
    for match, given in stand_ins.items():
        if count := result.matches.get(match):
            console.print(f"{count:,} got {given} (match = {match}).", style="yellow")
    if result.live is False:
        console.print(f"Version {result.version} is not live: do not quote with it.", style="yellow")


@command(app, _render_score, settings=ScoreSettings)
def score(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A registered name, an MLflow URI or ./folder.")],
    book: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, Parquet or XLSX, with a column of areas.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help=_FORMATS, show_default=False)],
    **options: Any,
) -> Scored:
    """Add the territory factor to each row of a file."""
    from mlflow_bym2.jobs.score import score

    return score(model, book, to=to, **options)
