"""The workflow's commands: seeing where things stand, deciding, and the policy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mlflow_bym2 as jobs
from mlflow_bym2.cli.command import Model, OptionalVersion, Version, command
from mlflow_bym2.cli.status import plain_table, render_decision, render_status
from mlflow_bym2.errors import printable

if TYPE_CHECKING:
    from rich.console import Console

    from mlflow_bym2.schema.policy import PolicyStatus
    from mlflow_bym2.schema.status import Queue, VersionStatus

app = typer.Typer()
policy = typer.Typer(help="Who may decide on a model, and what its versions must pass.", no_args_is_help=True)
app.add_typer(policy, name="policy")

Reason = Annotated[str, typer.Option(help="Why. It is kept in the ledger.", show_default=False)]
ModelOrDefault = Annotated[
    str | None, typer.Argument(metavar="[MODEL]", help="Without one, the default that new models take.")
]


def _render_queue(queue: "Queue", console: "Console") -> None:
    for mine, title in ((True, f"Waiting for {queue.actor}"), (False, "Waiting for others")):
        table = plain_table("Model", ">Version", "State", "Since", "Needs")
        for item in (item for item in queue.waiting if item.need.mine == mine):
            what = str(item.version or "policy"), item.state or "proposed"
            table.add_row(item.name, *what, f"{item.since:%Y-%m-%d}", printable(item.need.text))
        if table.row_count:
            console.print(title, style="bold")
            console.print(table, "")
        elif mine:
            console.print(f"Nothing waits for {queue.actor}.\n")
    table = plain_table("Model", ">Latest", ">Live", "Live since", "Review due")
    for model in queue.models:
        dates = [f"{day:%Y-%m-%d}" if day else "" for day in (model.live_since, model.review_due)]
        table.add_row(
            model.name, str(model.latest), str(model.live or ""), dates[0], dates[1] + " overdue" * model.overdue
        )
    console.print(table if queue.models else "There is no governed model yet. `mlflow-bym2 refresh` makes one.")


def _render_change(status: "PolicyStatus", console: "Console", prefix: str = "") -> None:
    from mlflow_bym2.schema.ledger import REGISTRY

    whose = "The default policy" if status.name == REGISTRY else f"The policy of {status.name}"
    lines = [f"{whose} has the digest {status.digest[:12]}."]
    if proposal := status.proposal:
        lines += [
            f"{proposal.by} proposed this change on {proposal.at:%Y-%m-%d}, not yet in force: {proposal.reason}",
            *(f"  {change}" for change in proposal.changes),
            f"A second person puts it into force with `policy confirm` and --digest {proposal.digest[:12]}",
        ]
    console.print("\n".join(prefix + printable(line) for line in lines), soft_wrap=True)


def _render_policy(status: "PolicyStatus", console: "Console") -> None:
    import tomli_w

    _render_change(status, console, prefix="# ")
    console.print(
        "\n" + tomli_w.dumps(status.policy.model_dump(mode="json", exclude_none=True)), end="", soft_wrap=True
    )


@command(app, render_status)
def show(model: Model, version: OptionalVersion = None) -> "VersionStatus":
    """Show a version's gates, and what it needs from whom. Default: the latest."""
    return jobs.show(model, version)


@command(app, _render_queue, name="list")
def queue() -> "Queue":
    """List what waits for you, and what is live."""
    return jobs.queue()


@command(app, render_decision)
def submit(model: Model, version: Version, reason: Reason) -> "VersionStatus":
    """Put a version forward for review."""
    return jobs.submit(model, version, reason)


@command(app, render_decision)
def approve(
    model: Model,
    version: Version,
    reason: Reason,
    acknowledge: Annotated[
        list[str] | None, typer.Option(metavar="GATE", help="A gate whose warning you accept. Repeatable.")
    ] = None,
    not_before: Annotated[str | None, typer.Option(metavar="DATE", help="The earliest promotion, in UTC.")] = None,
) -> "VersionStatus":
    """Approve someone else's version, or ratify a rollback."""
    return jobs.approve(model, version, reason, acknowledge=acknowledge or (), not_before=not_before)


@command(app, render_decision)
def reject(model: Model, version: Version, reason: Reason) -> "VersionStatus":
    """Turn a version down, for good."""
    return jobs.reject(model, version, reason)


@command(app, render_decision)
def revoke(model: Model, version: Version, reason: Reason) -> "VersionStatus":
    """Withdraw the approvals of a version that is not yet live."""
    return jobs.revoke(model, version, reason)


@command(app, render_decision)
def waive(
    model: Model,
    version: Version,
    gate: Annotated[str, typer.Option("--gate", metavar="GATE", help="The gate.", show_default=False)],
    reason: Reason,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Its last day, in UTC. Default: the life of an approval.")
    ] = None,
) -> "VersionStatus":
    """Set one gate of one version aside."""
    return jobs.waive(model, version, reason, gate=gate, until=until)


@command(app, render_decision)
def promote(model: Model, version: Version, reason: Reason) -> "VersionStatus":
    """Make an approved version the live one."""
    return jobs.promote(model, version, reason)


@command(app, render_decision)
def rollback(model: Model, reason: Reason) -> "VersionStatus":
    """Restore the previous live version at once."""
    return jobs.rollback(model, reason)


@command(app, render_decision)
def comment(model: Model, version: Version, reason: Reason) -> "VersionStatus":
    """Add a remark to a version's record."""
    return jobs.comment(model, version, reason)


@command(policy, _render_policy, name="show")
def show_policy(model: ModelOrDefault = None) -> "PolicyStatus":
    """Print the policy as TOML, ready to edit, with any change that waits."""
    return jobs.get_policy(model)


@command(policy, _render_change, name="set")
def set_policy(
    model: ModelOrDefault = None,
    *,
    file: Annotated[Path, typer.Option(help="The whole new policy, as TOML.", show_default=False)],
    reason: Reason,
) -> "PolicyStatus":
    """Propose a policy. A second person must confirm it."""
    return jobs.set_policy(model, file, reason)


@command(policy, _render_change)
def confirm(
    model: ModelOrDefault = None,
    *,
    digest: Annotated[str, typer.Option(help="Of the proposal, as `policy show` prints it.", show_default=False)],
    reason: Reason,
) -> "PolicyStatus":
    """Put someone else's proposal into force."""
    return jobs.confirm_policy(model, digest, reason)


@command(policy, _render_change)
def owner(model: Model, user: Annotated[str, typer.Argument(metavar="USER")], reason: Reason) -> "PolicyStatus":
    """As an administrator, name a model's first owner."""
    return jobs.name_owner(model, user, reason)
