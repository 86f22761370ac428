"""`explain` and `diff`: what was charged when, and how two versions differ."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlflow_bym2.cli.command import Model, command
from mlflow_bym2.cli.status import plain_table
from mlflow_bym2.errors import examples, printable
from mlflow_bym2.schema.history import Charge, Diff, Explanation

if TYPE_CHECKING:
    from rich.console import Console

    from mlflow_bym2.schema.selection import Dislocation

app = typer.Typer()

_INSTANT = "%Y-%m-%d %H:%M:%S UTC"
_MOVERS = 10


def _render_explanation(result: Explanation, console: "Console") -> None:
    when = f"on {result.on:%Y-%m-%d}" if result.on else "now"
    console.print(f"{printable(result.area)} in {result.name}, {when}: {_spell(result)}", style="bold")
    for charge in reversed(result.earlier_that_day):
        console.print(f"Earlier that day: {_spell(charge)}", style="yellow")
    steps = plain_table("Step", "")
    for step, text in _steps(result):
        steps.add_row(step, printable(text))
    signed = plain_table("When", "What", "Who", "Reason")
    for each in result.signatures:
        what = each.action.replace("_", " ") + (f" ({', '.join(each.gates)})" if each.gates else "")
        who = each.by + ("" if each.authenticated else " (not authenticated)")
        signed.add_row(f"{each.at:{_INSTANT}}", what, printable(who), printable(each.reason))
    console.print("", steps, "", signed, "")
    for check in result.engine_checks:
        found = f"{'agreed' if check.agrees else 'did not agree'} with version {check.version}"
        console.print(f"The engine's copy {found} at {check.at:{_INSTANT}}, checked by {printable(check.by)}.")
    if result.confirmed_at is None:
        console.print("The table was not confirmed in the rating engine in this time.", style="yellow")


def _spell(charge: Charge) -> str:
    factor = "no factor" if charge.relativity is None else f"{charge.relativity:.6g}"
    until = f" until {charge.live_until:{_INSTANT}}" if charge.live_until else ""
    return f"{factor}, from version {charge.version}, live from {charge.live_from:{_INSTANT}}{until}."


def _steps(charge: Charge) -> Iterator[tuple[str, str]]:
    origin = {"imported": "imported, with no model evidence", "selection": f"selected from version {charge.parent}"}
    yield "Version", f"{charge.version}: {origin.get(charge.kind, charge.kind)}. Evidence {charge.evidence_digest}"
    mean_of = {"district": "a district: the mean of its sectors", "successor": "retired: the mean of its successors"}
    if charge.rated_as:
        yield "Rated as", ", ".join(filter(None, [charge.rated_as, mean_of.get(charge.match)]))
    if (row := charge.derivation) is None or charge.kind == "imported":
        return
    if row.claims is not None:
        own = "" if row.own_share is None else f"; they carry {row.own_share:.0%} of the weight"
        yield "Claims", f"{row.claims:,.6g} against {row.expected:,.1f} expected, on {row.exposure:,.1f} exposure{own}"
    if len(charge.parts) > 1:
        yield "Parts", ", ".join(f"{part} {factor:.4f}" for part, factor in charge.parts.items())
    bounds = "" if row.lower is None else f", 95% interval {row.lower:.4f} to {row.upper:.4f}"
    yield "Indicated", f"{row.indicated:.4f}{bounds}"
    if row.live is not None:
        yield "Live before", f"{row.live:.4f}"
    yield "Selected", f"{row.selected:.4f}; the table's scale is {charge.scale:.4f}"
    band = "" if row.band is None else f", band {row.band}"
    yield "Deployed", f"{row.relativity:.6g}{band}: {row.reason or 'as indicated'}"


@command(app, _render_explanation)
def explain(
    model: Model,
    area: Annotated[str, typer.Argument(metavar="AREA", help="An area's id, or a postcode.")],
    on: Annotated[str | None, typer.Option(metavar="DATE", help="A day in UTC, or an instant. Default: now.")] = None,
) -> Explanation:
    """Say which factor applied to an area, how it was reached, who signed, and when the engine held it."""
    from mlflow_bym2.jobs.explain import explain

    return explain(model, area, on=on)


def _render_diff(result: Diff, console: "Console") -> None:
    title = f"{result.name}, from version {result.before} to {result.after}"
    console.print(f"{title}: the factor changes in {result.changed:,} areas.", style="bold")
    for word, areas in ("added", result.added), ("removed", result.removed):
        if areas:
            console.print(f"{len(areas):,} {word}: {examples(areas)}")
    if (drift := result.drift).indicated.areas:
        indicated, deployed = drift.indicated.weighted, drift.deployed.weighted
        console.print(f"Drift, weighted by exposure: {indicated:.4f} indicated, {deployed:.4f} deployed.")
    if differing := result.settings | result.parameters:
        table = plain_table("What differs", f"Version {result.before}", f"Version {result.after}")
        for key, change in differing.items():
            table.add_row(printable(key), _shown(change.before), _shown(change.after))
        console.print("", table)
    if result.dislocation and result.changed:
        _render_dislocation(result.dislocation, console)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else printable(str(value))


def _render_dislocation(moves: "Dislocation", console: "Console") -> None:
    bands = plain_table("Change", ">Areas", ">Exposure", ">Premium")
    for band in filter(lambda band: band.areas, moves.bands):
        bands.add_row(band.label, f"{band.areas:,}", f"{band.exposure:.1%}", f"{band.premium:.1%}")
    movers = plain_table("Largest movers", ">Before", ">After", ">Change", ">Own claims", ">Neighbours", ">Selection")
    for m in moves.movers[:_MOVERS]:
        parts = ("" if part is None else f"{part:+.1%}" for part in (m.change, m.own, m.neighbours, m.selection))
        movers.add_row(printable(m.area), f"{m.live:.4f}", f"{m.relativity:.4f}", *parts)
    console.print("", bands, f"Overall, premium changes by {moves.overall:+.2%}.", "", movers)


@command(app, _render_diff)
def diff(
    model: Model,
    before: Annotated[int, typer.Argument(metavar="BEFORE", min=1, help="The version to compare from.")],
    after: Annotated[int, typer.Argument(metavar="AFTER", min=1, help="The version to compare to.")],
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write every area's change here.")] = None,
) -> Diff:
    """Compare two versions: settings, drift, dislocation and the largest movers."""
    from mlflow_bym2.jobs.diff import diff

    return diff(model, before, after, to=to)
