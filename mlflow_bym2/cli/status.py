"""A version's standing, as the terminal shows it."""

from typing import TYPE_CHECKING

from mlflow_bym2.errors import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from mlflow_bym2.schema.status import VersionStatus

TONES = {
    "pass": "green", "warn": "yellow", "fail": "bold red", "waived": "magenta", "not_applicable": "dim",
    "live": "bold green", "approved": "green", "rejected": "red", "refused": "red",
}  # fmt: skip


def plain_table(*headings: str, wrap_last: bool = False) -> "Table":
    """A heading that starts with '>' is of a column of numbers. With `wrap_last`, only the last column wraps."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        right = heading.startswith(">")
        table.add_column(heading.lstrip(">"), justify="right" if right else "left", overflow="fold", no_wrap=wrap_last)
    table.columns[-1].no_wrap = False
    return table


def render_status(status: "VersionStatus", console: "Console") -> None:
    render_headline(status, console)
    console.print(f"A {status.kind} version by {', '.join(status.authors)}, at {status.model_uri}")
    if status.parameters:
        table = plain_table("Parameter", ">Mean", ">SD", ">R-hat", ">Bulk ESS")
        for name, p in status.parameters.items():
            table.add_row(
                name, _figure(p.mean, ".3f"), _figure(p.sd, ".3f"), _figure(p.r_hat, ".3f"), _figure(p.ess_bulk, ",.0f")
            )
        console.print("", table)
    console.print("", _gates(status), "")
    for approval in status.approvals:
        console.print(f"Approved by {approval.by} on {approval.at:%Y-%m-%d}: {printable(approval.reason)}")
    for waiver in status.waivers:
        console.print(f"{waiver.gate} waived by {waiver.by} until {waiver.until:%Y-%m-%d}: {printable(waiver.reason)}")
    for attempt in status.reproductions:
        console.print(
            f"Reproduction by {attempt.by} on {attempt.at:%Y-%m-%d} {'agrees' if attempt.agrees else 'disagrees'}."
        )
    if status.deployed_at:
        console.print(f"The rating engine's copy agreed on {status.deployed_at:%Y-%m-%d}.")
    render_needs(status, console)


def render_decision(status: "VersionStatus", console: "Console") -> None:
    render_headline(status, console)
    render_needs(status, console)


def render_headline(status: "VersionStatus", console: "Console") -> None:
    blocked = ", and blocked" if status.blocked and status.state in ("draft", "submitted", "approved") else ""
    if status.live_since and status.review_due:
        live = f" since {status.live_since:%Y-%m-%d %H:%M} UTC. Review is due on {status.review_due:%Y-%m-%d}."
    else:
        live = f". Version {status.live_version} is live." if status.live_version else ". Nothing is live."
    state = "a draft" if status.state == "draft" else status.state
    style = TONES["fail"] if blocked else TONES.get(status.state, "bold")
    console.print(f"{status.name} version {status.version} is {state}{blocked}{live}", style=style)


def render_needs(status: "VersionStatus", console: "Console") -> None:
    for notice in status.notices:
        console.print(f"Note: {notice}", style="dim")
    for need in status.needs:
        console.print(f"Needs: {printable(need.text)}", style="bold")


def _gates(status: "VersionStatus") -> "Table":
    from rich.text import Text

    table = plain_table("Gate", "Status", ">Value", ">Threshold", "Basis", "Finding", wrap_last=True)
    for gate, result in status.gates.items():
        applies = result.status != "not_applicable"
        shown = Text(result.status if applies else "n/a", style=TONES[result.status])
        figures = _figure(result.value, ",.4g"), _figure(result.threshold, ",.4g")
        table.add_row(gate, shown, *figures, result.basis if applies else "", printable(result.message))
    return table


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, ",.0f" if abs(value) >= 1000 else form)
