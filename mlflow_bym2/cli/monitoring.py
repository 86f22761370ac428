"""`monitor`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlflow_bym2.cli.command import Model, command
from mlflow_bym2.cli.status import plain_table
from mlflow_bym2.errors import printable
from mlflow_bym2.schema.monitoring import Monitored, MonitorSettings, PerilExperience, Watched

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

app = typer.Typer()

_SHOWN = 5
_LEVELS = {"expected": "the expected column", "last_period": "the last fitted period's frequency"}


def render_monitored(found: Monitored, console: "Console") -> None:
    periods = "new claims" if found.periods == ("all",) else ", ".join(found.periods)
    console.print(f"{found.name} version {found.version} on {periods}", style="bold")
    for peril in found.perils:
        console.print("", _experience(peril))
        if peril.level_from:
            console.print(f"The overall level is set by {_LEVELS[peril.level_from]}; the others are relative to it.")
        if peril.moran.i is not None:
            console.print(f"Moran's I of the residuals is {peril.moran.i:.3f} (p = {peril.moran.p:.3f}).")
    if found.mix:
        scores = "; ".join(f"{printable(each.column)} {each.score:.3f}" for each in found.mix if each.score is not None)
        console.print(
            "", f"Drift of the mix, in standard deviations (alert at {found.mix[0].threshold}): {scores}", sep="\n"
        )
    for note in found.notes:
        console.print(f"Note: {note}", style="dim")
    for alert in found.alerts:
        console.print(f"Alert: {alert}", style="bold red")
    if not found.alerts:
        console.print("No alert.", style="green")


def _experience(peril: PerilExperience) -> "Table":
    """Every band, and the regions and clusters that are furthest out."""

    def furthest(groups: Sequence[Watched]) -> list[Watched]:
        return sorted(groups, key=lambda g: (not g.alert, -abs(g.claims - g.expected) / g.expected**0.5))[:_SHOWN]

    table = plain_table(printable(peril.peril), ">Claims", ">Expected", ">A/E", ">95% interval", "")
    families = {"Overall": [peril.overall] if peril.overall else [], "Band": list(peril.bands)}
    for family, groups in (families | {"Region": furthest(peril.regions), "Cluster": furthest(peril.clusters)}).items():
        for group in groups:
            ratio, label = group.ratio, family if family == "Overall" else f"{family} {printable(group.label)}"
            figures = f"{group.claims:,.0f}", f"{group.expected:,.0f}", f"{ratio.value:.2f}"
            bounds = f"{ratio.lower:.2f} to {ratio.upper:.2f}"
            table.add_row(label, *figures, bounds, "alert" * group.alert, style="red" if group.alert else None)
    return table


@command(app, render_monitored, settings=MonitorSettings)
def monitor(
    name: Model,
    book: Annotated[Path, typer.Argument(metavar="BOOK", help="New claims and exposure.", show_default=False)],
    version: Annotated[int | None, typer.Option(min=1, help="Default: the live version.")] = None,
    **options: Any,
) -> Monitored:
    """Set new claims against the live table, and record the result in the ledger. Exits with 1 on any alert."""
    from mlflow_bym2.jobs.monitor import monitor

    return monitor(name, book, version=version, **options)
