"""The `audit` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mlflow_bym2 as jobs
from mlflow_bym2.cli import packing
from mlflow_bym2.cli.command import Model, command
from mlflow_bym2.cli.deciding import Reason
from mlflow_bym2.cli.status import TONES, plain_table
from mlflow_bym2.errors import counted, printable
from mlflow_bym2.schema.ledger import Checkpoint, KeyPair, Log, Verification

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer()
audit = typer.Typer(help="Read, check and vouch for the ledger.", no_args_is_help=True)
app.add_typer(audit, name="audit")
audit.add_typer(packing.app)

_WRAPPED_ROWS = 500


class _Lines(Log):
    """A log to be printed as JSON Lines."""


def _render_verification(found: Verification, console: "Console") -> None:
    against = f", against {counted(found.checkpoints, 'checkpoint')}" if found.checkpoints else ""
    scope = f"{counted(found.events, 'event')} and {counted(found.versions, 'version')}{against}"
    verdict, tone = ("verifies", "pass") if found.ok else ("does NOT verify", "fail")
    console.print(f"{printable(found.name)} {verdict}: {scope}.", style=TONES[tone])
    for finding in found.findings:
        console.print(printable(f"  {finding.place}: {finding.problem}"), soft_wrap=True)
    if found.unauthenticated:
        console.print(
            f"Note: the actor was not authenticated in {counted(found.unauthenticated, 'event')}.", style="dim"
        )


def _render_log(log: Log, console: "Console") -> None:
    if isinstance(log, _Lines):
        console.file.writelines(f"{event.model_dump_json()}\n" for event in log.events)
        return
    headings = ">Event", "At (UTC)", "Actor", "Action", ">Version", "Reason"
    rows = [
        (
            str(e.seq),
            f"{e.at:%Y-%m-%d %H:%M:%S}",
            e.actor + "*" * (not e.authenticated),
            e.action,
            str(e.version or ""),
            e.reason,
        )
        for e in log.events
    ]
    if len(rows) > _WRAPPED_ROWS:
        # Wrapping takes a millisecond a row.
        console.file.writelines(printable("{:>7}  {}  {:<16}  {:<16}  {:>4}  {}".format(*row)) + "\n" for row in rows)
    else:
        table = plain_table(*headings, wrap_last=True)
        for row in rows:
            table.add_row(*map(printable, row), style=TONES["refused"] if row[3] == "refused" else None)
        console.print(table if rows else "No event matches.")
    if not all(event.authenticated for event in log.events):
        console.print("* not authenticated", style="dim")


def _render_checkpoint(checkpoint: Checkpoint, console: "Console") -> None:
    console.print(
        f"Signed the heads of {counted(len(checkpoint.heads), 'chain')}. Keep the file away from the registry."
    )


def _render_keys(keys: KeyPair, console: "Console") -> None:
    console.print(
        f"Keep {keys.private} off the registry's host. Give {keys.public} to whoever verifies.", soft_wrap=True
    )


@command(audit, _render_verification)
def verify(
    target: Annotated[str | None, typer.Argument(metavar="[MODEL | PACK]", help="Default: every model.")] = None,
    checkpoint: Annotated[list[Path] | None, typer.Option(help="A signed checkpoint. Repeatable.")] = None,
    key: Annotated[Path | None, typer.Option(help="The public key of the checkpoints, or of the pack.")] = None,
) -> Verification:
    """Check the chain, the alias and every file, or check an audit pack."""
    return jobs.audit_verify(target, checkpoint=checkpoint or (), key=key)


@command(audit, _render_log)
def log(
    model: Model,
    version: Annotated[int | None, typer.Option(help="Only this version's events.")] = None,
    action: Annotated[list[str] | None, typer.Option(help="Only this action, such as refused. Repeatable.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only this person's events.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="The first day, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day.")] = None,
    last: Annotated[int | None, typer.Option(help="Only this many, from the end.")] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each event whole, as a line of JSON.")] = False,
) -> Log:
    """List a model's events, refusals included."""
    found = jobs.audit_log(model, version=version, action=action, actor=actor, since=since, until=until, last=last)
    return _Lines(events=found.events) if jsonl else found


@command(audit, _render_checkpoint)
def checkpoint(
    key: Annotated[Path, typer.Option(help="The private key.", show_default=False)],
    to: Annotated[Path, typer.Option(help="The JSON file to write.", show_default=False)],
) -> Checkpoint:
    """Sign the ledger as it is now, so that a cut or rebuilt chain shows later."""
    return jobs.audit_checkpoint(key, to)


@command(audit, _render_keys)
def keygen(to: Annotated[Path, typer.Option(help="The private key's file.", show_default=False)]) -> KeyPair:
    """Make an Ed25519 key pair, for checkpoints and packs."""
    return jobs.audit_keygen(to)


@command(audit, _render_verification)
def repair(model: Model, reason: Reason) -> Verification:
    """Restore a model's alias, tags and files to what its ledger says."""
    return jobs.audit_repair(model, reason)
